#include "core/routing/router.h"

#include "core/routing/exchange_type.h"

struct router *router_create(void)
{
    return memory_new(struct router);
}

void router_free(struct router *router)
{
    if (!router)
        return;
    topic_search_free(&router->topic_search);
    free(router->queues.items);
    free(router->exchanges.items);
    free(router->trail.items);
    free(router);
}

APART void router_set_origin(struct router *router, const struct queue *origin)
{
    router->origin = origin;
}

APART void router_add_to_trail(struct router *router, const struct binding *binding)
{
    array_push(&router->trail, binding);
}

static void route_copies(struct router *router, struct exchange *exchange, struct slice header_name)
{
    struct field header;
    if (!subject_header(&router->subject, header_name, &header) || header.kind != FIELD_ARRAY)
        return;
    struct input keys = input_of(header.bytes);
    for (struct field key; fields_next_item(&keys, &key);) {
        if (key.kind == FIELD_TEXT)
            exchange->routes_as->route(exchange, key.bytes, router);
    }
}

static void visit(struct router *router, struct exchange *exchange)
{
    const struct message *message = router->subject.message;
    router->matched = false;
    exchange->routes_as->route(exchange, message_key(message), router);
    if (unlikely(message->flags & MESSAGE_COPIED) && exchange->routes_as->follows_copies) {
        route_copies(router, exchange, SLICE("CC"));
        route_copies(router, exchange, SLICE("BCC"));
    }
    if (!router->matched && exchange->has_alternate) {
        struct exchange *alternate = exchange_find(exchange->vhost, exchange->alternate);
        if (alternate)
            router_add_exchange(router, alternate);
    }
}

struct route router_route(struct router *router, struct exchange *exchange, const struct message *message)
{
    router->subject.message = message;
    router->queues.count = router->exchanges.count = 0;
    exchange->route_stamp = ++router->stamp;
    visit(router, exchange);
    for (size_t i = 0; i < router->exchanges.count; i++)
        visit(router, router->exchanges.items[i]);
    subject_free(&router->subject);
    return (struct route){router->queues.items, router->queues.count};
}

struct route router_route_around(struct router *router, struct exchange *exchange,
                                 const struct message *message, struct exchanges closed)
{
    /* To the next routing they look as if the message had been there already. */
    for (size_t i = 0; i < closed.count; i++)
        closed.items[i]->route_stamp = router->stamp + 1;
    return router_try(router, exchange, message);
}

struct exchanges router_passed(const struct router *router)
{
    return (struct exchanges){router->exchanges.items, router->exchanges.count};
}

APART void router_trace(struct router *router, struct exchange *exchange, const struct message *message)
{
    router->trail.count = 0;
    router->is_trial = true;
    router_route(router, exchange, message);
    router->is_trial = false;
}

struct route router_try(struct router *router, struct exchange *exchange, const struct message *message)
{
    router_trace(router, exchange, message);
    return (struct route){router->queues.items, router->queues.count};
}
