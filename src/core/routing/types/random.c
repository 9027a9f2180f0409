/* One binding gets the message, by chance. The draw is a hash of the message's id, because a message may be
 * routed twice, to see whether it fits and then for good, and must go the same way both times. */
#include "base/hash.h"
#include "core/routing/exchange_type.h"

static bool add_binding(struct binding *binding, struct error *error)
{
    struct slice key = binding_key(binding);
    return !key.length ||
           error_set(error, ERROR_CONFLICT, "the binding key must be empty, not '%.*s'", SLICE_ARGS(key));
}

static void route(struct exchange *exchange, UNUSED struct slice key, struct router *router)
{
    uint64_t draw = hash_bytes(exchange->name, router->subject.message->serial);
    uint64_t candidates = 0;
    struct binding *winner = NULL;
    list_each (binding, &exchange->bindings, struct binding, in_source) {
        if (!router_selects(router, binding))
            continue;
        candidates++;
        if (hash_integer(draw + candidates) % candidates == 0)
            winner = binding;
    }
    if (winner)
        router_follow(router, winner);
}

const struct exchange_type random_exchange_type = {
    .name = "x-local-random", .bind = add_binding, .route = route};
