/* What the routes under /api/queues share. */
#pragma once

#include "api/call.h"

/* The queue that the path's {name} names in the call's vhost, whoever owns it. Or ERROR_NOT_FOUND. */
struct queue *queues_require(const struct call *call, struct error *error);

/* The `vhost` of a listing whose items are queues. */
const struct vhost *queues_listed_in(const void *queue);
