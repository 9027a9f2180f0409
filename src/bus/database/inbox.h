/* The sink {inbox: TABLE, uri: ...}: each message becomes a row, unless there is one with its id already. */
#pragma once

#include "bus/route/endpoint.h"

extern const struct sink_type inbox_sink_type;
