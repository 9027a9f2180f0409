/* Finds the queues that a message goes to. It changes nothing but counters. */
#pragma once

#include "core/message/message.h"
#include "core/routing/exchange.h"

/* The router's own memory: valid until it routes again. */
struct route {
    struct queue *const *queues; /* no queue twice */
    size_t count;
};

/* A broker's scratch space for routing. */
struct router *router_create(void);
void router_free(struct router *router);

/* Until it is set to NULL again, messages are this queue's own, and skip its bindings that are `no_local`. */
void router_set_origin(struct router *router, const struct queue *origin);

/* Routes by the message's key and those in its CC and BCC headers, through bindings between exchanges and
 * through alternate exchanges. */
struct route router_route(struct router *router, struct exchange *exchange, const struct message *message);

/* The same for a message that is not being sent, or was routed before: no binding counts it. */
struct route router_try(struct router *router, struct exchange *exchange, const struct message *message);

struct exchanges {
    struct exchange *const *items;
    size_t count;
};

/* The same, but the message does not enter the `closed` exchanges. */
struct route router_route_around(struct router *router, struct exchange *exchange,
                                 const struct message *message, struct exchanges closed);

/* The exchanges that the last message went through after its first, the nearest first. */
struct exchanges router_passed(const struct router *router);
