/* Schemas: what the JSON bodies that are published to an exchange or a queue must look like. */
#pragma once

#include "bus/kind.h"

extern const struct bus_kind schema_kind;
