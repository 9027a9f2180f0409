/* The exchange with no name: the key is the name of a queue. It has no bindings. */
#include "core/routing/exchange_type.h"

static void route(struct exchange *exchange, struct slice key, struct router *router)
{
    struct queue *queue = queue_find(exchange->vhost, key);
    if (!queue)
        return;
    queue->counters.addressed += !router->is_trial;
    router_add_queue(router, queue);
}

const struct exchange_type default_exchange_type = {.name = "direct", .follows_copies = true, .route = route};
