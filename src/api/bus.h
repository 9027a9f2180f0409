/* The definitions of the message bus, for the routes that reach them as parameters. */
#pragma once

#include "api/call.h"
#include "bus/kind.h"

/* Each answers the call, whose path has the {vhost} and the {name}. `value` must be part of the call's body.
 */
bool bus_call_put(struct call *call, const struct bus_kind *kind, json_t *value, struct error *error);
bool bus_call_delete(struct call *call, const struct bus_kind *kind, struct error *error);

/* Changes a definition's value into what the call's user may see of it. */
void bus_call_hide_secrets(const struct call *call, const struct bus_kind *kind, json_t *value);
