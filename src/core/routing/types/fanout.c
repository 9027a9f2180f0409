/* Every binding matches. */
#include "core/routing/exchange_type.h"

static void route(struct exchange *exchange, UNUSED struct slice key, struct router *router)
{
    list_each (binding, &exchange->bindings, struct binding, in_source)
        router_offer(router, binding);
}

const struct exchange_type fanout_exchange_type = {.name = "fanout", .route = route};
