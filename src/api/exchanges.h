/* What the routes that name exchanges share. */
#pragma once

#include "api/call.h"

/* The path's parameter of this name. There, the default exchange is "amq.default". */
struct slice exchanges_name(const struct call *call, const char *parameter);

/* The exchange of that name in the call's vhost, or ERROR_NOT_FOUND. */
struct exchange *exchanges_require(const struct call *call, const char *parameter, struct error *error);

/* A new message for the path's exchange, from a body with routing_key, properties and payload. */
struct message *exchanges_read_message(struct call *call, struct error *error);
