/* What a type of exchange does, and what the router offers it. To add one, write a file in types/ and list it
 * in exchange_type.c. */
#pragma once

#include "core/queue/queue.h"
#include "core/routing/binding.h"
#include "core/selector/selector.h"

struct router {
    struct subject subject;     /* the message in hand */
    const struct queue *origin; /* see router_set_origin */
    struct topic_search topic_search;
    uint64_t stamp; /* marks the queues and exchanges that this message has reached */
    bool matched;   /* the exchange in hand has a destination for it */
    bool is_trial;  /* see router_try */
    ARRAY_OF(struct queue *) queues;
    ARRAY_OF(struct exchange *) exchanges;
    ARRAY_OF(const struct binding *) trail; /* those that the latest trial followed */
};

struct exchange_type {
    const char *name;
    bool follows_copies; /* `route` is called for the keys in CC and BCC too */
    /* Optional: reads the arguments of a new exchange. Takes no memory. */
    bool (*configure)(struct exchange *exchange, struct error *error);
    /* Optional: checks a new binding and files it, and takes it out again. */
    bool (*bind)(struct binding *binding, struct error *error);
    void (*unbind)(struct binding *binding);
    /* Calls router_offer with each binding that matches. */
    void (*route)(struct exchange *exchange, struct slice key, struct router *router);
};

extern const struct exchange_type default_exchange_type, direct_exchange_type, fanout_exchange_type,
    topic_exchange_type, headers_exchange_type, consistent_hash_exchange_type, delayed_exchange_type,
    random_exchange_type, federation_exchange_type;

/* Those that clients may declare, and then NULL. */
extern const struct exchange_type *const exchange_types[];

/* One that clients may declare, or NULL with ERROR_CONFLICT. */
const struct exchange_type *exchange_type_require(struct slice name, struct error *error);

/* Sets `*text` to an argument that must be text if it is given. Its data is NULL if it is not given. */
bool exchange_text_argument(struct slice arguments, const char *name, struct slice *text,
                            struct error *error);

/* As router_try, for one who reads the router's `queues`, `exchanges` and `trail` afterwards. */
void router_trace(struct router *router, struct exchange *exchange, const struct message *message);

static inline void router_add_queue(struct router *router, struct queue *queue)
{
    router->matched = true;
    if (queue->route_stamp != router->stamp) {
        queue->route_stamp = router->stamp;
        array_push(&router->queues, queue);
    }
}

static inline void router_add_exchange(struct router *router, struct exchange *exchange)
{
    router->matched = true;
    if (exchange->route_stamp != router->stamp) {
        exchange->route_stamp = router->stamp;
        array_push(&router->exchanges, exchange);
    }
}

static inline bool router_selects(struct router *router, const struct binding *binding)
{
    if (unlikely(binding->no_local) && binding->destination.queue == router->origin)
        return false;
    return likely(!binding->selector) || selector_matches_subject(binding->selector, &router->subject);
}

void router_add_to_trail(struct router *router, const struct binding *binding);

static inline void router_follow(struct router *router, struct binding *binding)
{
    if (unlikely(router->is_trial))
        router_add_to_trail(router, binding);
    else
        binding->followed++;
    if (unlikely(binding->to_exchange))
        router_add_exchange(router, binding->destination.exchange);
    else
        router_add_queue(router, binding->destination.queue);
}

static inline void router_offer(struct router *router, struct binding *binding)
{
    if (router_selects(router, binding))
        router_follow(router, binding);
}
