/* Where a message would go. The router itself is asked, and nothing is sent. */
#include "api/exchanges.h"
#include "api/topology.h"
#include "core/routing/exchange_type.h"

enum { SHOWN = 200 };

static json_t *describe(const struct vhost *vhost, const struct router *router)
{
    json_t *queues = json_array(), *exchanges = json_array(), *bindings = json_array();
    for (size_t i = 0; i < min_u64(router->queues.count, SHOWN); i++)
        json_array_append_new(queues, json_of_slice(router->queues.items[i]->name));
    for (size_t i = 0; i < min_u64(router->exchanges.count, SHOWN); i++)
        json_array_append_new(exchanges, json_of_slice(router->exchanges.items[i]->name));
    for (size_t i = 0; i < min_u64(router->trail.count, SHOWN); i++) {
        struct binding_declaration binding = topology_declaration_of(router->trail.items[i]);
        binding.arguments = (struct slice){0}; /* they may be long */
        json_t *row = topology_of_binding(vhost, &binding);
        json_object_del(row, "arguments");
        json_array_append_new(bindings, row);
    }
    return json_pack("{sI so so so}", "queue_count", (json_int_t)router->queues.count, "queues", queues,
                     "exchanges", exchanges, "bindings", bindings);
}

static bool trace(struct call *call, struct error *error)
{
    struct exchange *exchange = exchanges_require(call, "name", error);
    struct message *message = exchange ? exchanges_read_message(call, error) : NULL;
    if (!message)
        return false;
    router_trace(call->broker->router, exchange, message);
    message_release(message);
    call_await(call, 0);
    return call_answer_json(call, 200, describe(call->vhost, call->broker->router));
}

const struct route trace_routes[] = {
    {"POST", "/api/exchanges/{vhost}/{name}/trace", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, trace},
    {0},
};
