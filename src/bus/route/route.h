/* The kind "route": a definition whose instance is one flow. */
#pragma once

#include "bus/kind.h"

extern const struct bus_kind route_kind;
