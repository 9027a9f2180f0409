/* What a federation link from another broker declares here: a fanout for the messages that may go there. */
#include "core/routing/exchange_type.h"
#include "core/routing/trail.h"

static void route(struct exchange *exchange, struct slice key, struct router *router)
{
    struct slice headers = message_property(router->subject.message, PROPERTY_HEADERS);
    struct slice trail = trail_find(headers, TRAIL_OF_MESSAGE);
    struct stop downstream = {0};
    struct field limit;
    struct error unused;
    if (trail.length && fields_find(exchange->arguments, SLICE("x-max-hops"), &limit) &&
        limit.kind == FIELD_INTEGER) {
        exchange_text_argument(exchange->arguments, "x-downstream-name", &downstream.broker, &unused);
        exchange_text_argument(exchange->arguments, "x-downstream-vhost", &downstream.vhost, &unused);
        if (!trail_may_lead_to(trail, downstream, limit.integer))
            return;
    }
    fanout_exchange_type.route(exchange, key, router);
}

const struct exchange_type federation_exchange_type = {.name = "x-federation-upstream", .route = route};
