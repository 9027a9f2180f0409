#include "api/console/wiring.h"

#include "bus/route/flow.h"
#include "bus/route/route.h"
#include "bus/workflow/workflows.h"
#include "core/queue/queue.h"
#include "core/routing/exchange.h"

enum { WIRES_MAX = 4096 };

/* `end` is a queue's name, or an object that names a queue or an exchange. What is not there is left out. */
static void add_wire(struct wiring *wiring, const json_t *end, struct wire wire)
{
    struct slice queue = json_slice(json_is_string(end) ? end : json_member(end, "queue"));
    struct slice exchange = json_slice(json_member(end, "exchange"));
    if (!wire.outside && queue.data)
        wire.queue = queue_find(wire.definition->vhost, queue);
    else if (!wire.outside && exchange.data)
        wire.exchange = exchange_find(wire.definition->vhost, exchange);
    if (wire.queue || wire.exchange || wire.outside)
        array_push(&wiring->wires, wire);
}

static void add_sink(struct wiring *wiring, const json_t *sink, struct wire wire)
{
    struct error inside;
    const struct sink_type *type = sink_type_of(sink, &inside);
    struct slice condition = json_is_true(json_member(sink, "otherwise"))
                                 ? SLICE("otherwise")
                                 : json_slice(json_member(sink, "when"));
    wire.outside = type ? type->key : NULL;
    wire.label = condition.data ? condition : json_slice(json_member(sink, "routing_key"));
    wire.is_counted = !condition.data;
    add_wire(wiring, sink, wire);
}

static void add_route(struct wiring *wiring, const struct definition *route)
{
    struct flow_status status = flow_status(route->instance);
    const struct source_type *source = flow_source(route->instance)->type;
    add_wire(wiring, json_member(route->value, "from"),
             (struct wire){route, .is_source = true, .outside = source->queue ? NULL : source->key,
                           .is_counted = true, .messages = status.moved + status.filtered + status.failed});
    const json_t *to = json_member(route->value, "to");
    for (size_t i = 0; i < (json_is_array(to) ? json_array_size(to) : 1); i++)
        add_sink(wiring, json_is_array(to) ? json_array_get(to, i) : to,
                 (struct wire){route, .messages = status.moved});
}

static void add_workflow(struct wiring *wiring, const struct definition *definition)
{
    const struct workflow *workflow = definition->instance;
    const json_t *value = definition->value, *steps = json_member(value, "steps");
    add_wire(wiring, json_member(value, "from"),
             (struct wire){definition, .is_source = true, .is_counted = true,
                           .messages = workflow->totals.started});
    for (size_t i = 0; i < json_array_size(steps); i++) {
        const json_t *step = json_array_get(steps, i);
        struct slice name = json_slice(json_member(step, "name"));
        add_wire(wiring, json_member(step, "queue"), (struct wire){definition, .label = name});
        add_wire(wiring, json_member(step, "undo"), (struct wire){definition, .label = SLICE("undo")});
        add_wire(wiring, json_member(step, "await"),
                 (struct wire){definition, .is_source = true, .label = name});
    }
    add_wire(wiring, json_member(value, "done"),
             (struct wire){definition, .label = SLICE("done"), .is_counted = true,
                           .messages = workflow->totals.done});
    add_wire(wiring, json_member(value, "failed"),
             (struct wire){definition, .label = SLICE("failed"), .is_counted = true,
                           .messages = workflow->totals.failed});
}

struct wiring wiring_of(const struct vhost *vhost)
{
    struct wiring wiring = {0};
    list_each (definition, &bus_of(vhost->broker)->definitions.members, struct definition, listed) {
        if (wiring.wires.count >= WIRES_MAX)
            break;
        if (definition->vhost != vhost || !definition->instance)
            continue;
        if (definition->kind == &route_kind)
            add_route(&wiring, definition);
        else if (definition->kind == &workflow_kind)
            add_workflow(&wiring, definition);
    }
    return wiring;
}
