/* The source {outbox: TABLE, uri: ...}: each row of a table becomes a message, and is then deleted or marked.
 */
#pragma once

#include "bus/route/endpoint.h"

extern const struct source_type outbox_source_type;
