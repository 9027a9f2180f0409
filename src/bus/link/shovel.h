/* RabbitMQ's dynamic shovels: a parameter of the component "shovel" is a flow with no steps. */
#pragma once

#include "bus/kind.h"

extern const struct bus_kind shovel_kind;
