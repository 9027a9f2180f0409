/* A vhost's exchanges, queues, routes and workflows as a graph, with a count of messages on each edge: all of
 * a small vhost, or what lies upstream and downstream of one object. The work is bounded, as the answer is.
 */
#include "api/call.h"
#include "api/console/wiring.h"
#include "bus/kind.h"
#include "core/routing/exchange_type.h"

enum {
    WHOLE_OBJECTS_MAX = 60, /* a vhost with more queues and exchanges is shown around one of them */
    VERTICES_MAX = 80,
    EDGES_MAX = 240,
    BRANCHES_MAX = 12,     /* bindings that are followed each way from a node, around a focus */
    CANDIDATES_MAX = 1000, /* queues among which a focus is chosen */
    KEY_SHOWN = 255,
};

enum direction { UPSTREAM = 1, DOWNSTREAM = 2 };

struct vertex {
    /* It is one of these. */
    const struct queue *queue;
    const struct exchange *exchange;
    const struct definition *definition;
    const struct wire *outside;
    unsigned wanted, explored; /* directions */
    bool has_more;
};

struct graph {
    const struct vhost *vhost;
    size_t branches_max;
    struct vertex nodes[VERTICES_MAX];
    size_t node_count;
    const void *edge_owners[EDGES_MAX];
    json_t *edges;
    struct wiring wiring;
};

static bool is_same(const struct vertex *a, const struct vertex *b)
{
    return a->queue == b->queue && a->exchange == b->exchange && a->definition == b->definition &&
           a->outside == b->outside;
}

/* NULL if there is no room for it. */
static struct vertex *include(struct graph *graph, struct vertex new)
{
    struct vertex *node = graph->nodes, *end = graph->nodes + graph->node_count;
    while (node < end && !is_same(node, &new))
        node++;
    if (node == end) {
        if (graph->node_count == VERTICES_MAX)
            return NULL;
        graph->nodes[graph->node_count++] = new;
    }
    node->wanted |= new.wanted;
    return node;
}

struct edge {
    const void *owner; /* any address that stands for it, since it may be met from both ends */
    const char *kind;
    struct slice key;
    const uint64_t *messages; /* NULL if they are not counted */
};

/* Adds the edge between `near` and the node `far`, which is to be explored further in the same direction. */
static void connect_to(struct graph *graph, struct vertex *near, struct vertex far, const struct edge *edge)
{
    size_t count = json_array_size(graph->edges);
    const struct vertex *other = count < EDGES_MAX ? include(graph, far) : NULL;
    near->has_more |= !other;
    for (size_t i = 0; i < count && other; i++) {
        if (graph->edge_owners[i] == edge->owner)
            return;
    }
    if (!other)
        return;
    json_t *object = json_pack("{ss}", "kind", edge->kind);
    json_put_count(object, far.wanted == DOWNSTREAM ? "from" : "to", (uint64_t)(near - graph->nodes));
    json_put_count(object, far.wanted == DOWNSTREAM ? "to" : "from", (uint64_t)(other - graph->nodes));
    json_put_text(object, "key", slice_of(edge->key.data, min_u64(edge->key.length, KEY_SHOWN)));
    json_put(object, "messages", edge->messages ? json_integer((json_int_t)*edge->messages) : json_null());
    graph->edge_owners[count] = edge->owner;
    json_array_append_new(graph->edges, object);
}

static void follow_bindings(struct graph *graph, struct vertex *node, const struct list *bindings,
                            enum direction direction)
{
    size_t offset = direction == UPSTREAM ? offsetof(struct binding, in_destination)
                                          : offsetof(struct binding, in_source);
    const struct link *link = bindings->ring.next;
    for (size_t i = 0; i < graph->branches_max && link != &bindings->ring; i++, link = link->next) {
        const struct binding *binding = list_object(bindings, link, offset);
        struct vertex far = {.wanted = direction};
        if (direction == UPSTREAM)
            far.exchange = binding->source;
        else if (binding->to_exchange)
            far.exchange = binding->destination.exchange;
        else
            far.queue = binding->destination.queue;
        connect_to(graph, node, far,
                   &(struct edge){binding, "binding", binding_key(binding), &binding->followed});
    }
    node->has_more |= link != &bindings->ring;
}

static void follow_dead_letters(struct graph *graph, struct vertex *node)
{
    const struct queue_settings *settings = &node->queue->settings;
    struct vertex far = {.wanted = DOWNSTREAM};
    if (settings->dead_letter_queue.data)
        far.queue = queue_find(graph->vhost, settings->dead_letter_queue);
    else if (settings->dead_letter_exchange.length)
        far.exchange = exchange_find(graph->vhost, settings->dead_letter_exchange);
    else if (settings->dead_letter_exchange.data)
        far.queue = queue_find(graph->vhost, settings->dead_letter_key);
    uint64_t count = 0;
    for (enum death death = 0; death < DEATH_COUNT; death++)
        count += node->queue->counters.dead_lettered[death];
    if (far.queue || far.exchange)
        connect_to(graph, node, far, &(struct edge){settings, "dead_letter", .messages = &count});
}

static void follow_wires(struct graph *graph, struct vertex *node, unsigned directions)
{
    size_t followed = 0;
    for (size_t i = 0; i < graph->wiring.wires.count; i++) {
        const struct wire *wire = &graph->wiring.wires.items[i];
        struct vertex end = {wire->queue, wire->exchange, .outside = wire->outside ? wire : NULL};
        struct vertex middle = {.definition = wire->definition};
        bool is_middle = is_same(node, &middle);
        struct vertex far = is_middle ? end : middle;
        far.wanted = is_middle == wire->is_source ? UPSTREAM : DOWNSTREAM;
        if (!(directions & far.wanted) || !(is_middle || is_same(node, &end)))
            continue;
        if (followed++ == graph->branches_max) {
            node->has_more = true;
            return;
        }
        connect_to(graph, node, far,
                   &(struct edge){wire, wire->is_source ? "source" : "sink", wire->label,
                                  wire->is_counted ? &wire->messages : NULL});
    }
}

/* Dead letters and a route's messages are addressed to a queue by name too, but have edges of their own. */
static bool is_addressed_by_clients(const struct graph *graph, const struct queue *queue)
{
    for (size_t i = 0; i < graph->wiring.wires.count; i++) {
        if (graph->wiring.wires.items[i].queue == queue && !graph->wiring.wires.items[i].is_source)
            return false;
    }
    return queue->counters.addressed && !(queue->activity && queue->activity->dead_letter_at);
}

static void explore_queue(struct graph *graph, struct vertex *node, unsigned directions)
{
    const struct queue *queue = node->queue;
    if (directions & UPSTREAM)
        follow_bindings(graph, node, &queue->bindings, UPSTREAM);
    if (directions & UPSTREAM && is_addressed_by_clients(graph, queue))
        connect_to(graph, node,
                   (struct vertex){.exchange = exchange_find(graph->vhost, SLICE("")), .wanted = UPSTREAM},
                   &(struct edge){&queue->counters, "default", .messages = &queue->counters.addressed});
    if (directions & DOWNSTREAM)
        follow_dead_letters(graph, node);
}

static void explore_exchange(struct graph *graph, struct vertex *node, unsigned directions)
{
    const struct exchange *exchange = node->exchange;
    if (directions & UPSTREAM)
        follow_bindings(graph, node, &exchange->incoming, UPSTREAM);
    if (!(directions & DOWNSTREAM))
        return;
    follow_bindings(graph, node, &exchange->bindings, DOWNSTREAM);
    const struct exchange *alternate =
        exchange->has_alternate ? exchange_find(graph->vhost, exchange->alternate) : NULL;
    if (alternate)
        connect_to(graph, node, (struct vertex){.exchange = alternate, .wanted = DOWNSTREAM},
                   &(struct edge){&exchange->alternate, .kind = "alternate"});
}

/* Nearest first. A node is met again if a cycle leads to it from the other side. */
static void explore(struct graph *graph)
{
    for (size_t i = 0; i < graph->node_count;) {
        struct vertex *node = &graph->nodes[i];
        unsigned directions = node->wanted & ~node->explored;
        node->explored = node->wanted;
        if (directions && (node->queue || node->exchange))
            (node->queue ? explore_queue : explore_exchange)(graph, node, directions);
        if (directions)
            follow_wires(graph, node, directions);
        i = directions ? 0 : i + 1;
    }
}

/* The standard exchanges appear only once they are used. */
static void include_all(struct graph *graph)
{
    struct slice *name;
    map_each (name, &graph->vhost->exchanges) {
        const struct exchange *exchange = container_of(name, struct exchange, name);
        if (name->length && (exchange->published || !slice_starts_with(*name, SLICE("amq."))))
            include(graph, (struct vertex){.exchange = exchange, .wanted = UPSTREAM | DOWNSTREAM});
    }
    map_each (name, &graph->vhost->queues) {
        const struct queue *queue = container_of(name, struct queue, name);
        if (!queue_takes_direct_replies(queue))
            include(graph, (struct vertex){.queue = queue, .wanted = UPSTREAM | DOWNSTREAM});
    }
    for (size_t i = 0; i < graph->wiring.wires.count; i++)
        include(graph, (struct vertex){.definition = graph->wiring.wires.items[i].definition,
                                       .wanted = UPSTREAM | DOWNSTREAM});
}

/* One that is busy, if there is one. */
static struct vertex choose_focus(const struct vhost *vhost)
{
    const struct queue *best = NULL;
    struct slice *name;
    size_t index = 0;
    for (size_t i = 0; i < CANDIDATES_MAX && (name = map_next(&vhost->queues, &index)); i++) {
        const struct queue *queue = container_of(name, struct queue, name);
        if (!queue_takes_direct_replies(queue) &&
            (!best || queue->counters.published > best->counters.published))
            best = queue;
    }
    if (best)
        return (struct vertex){.queue = best};
    index = 0;
    return (struct vertex){.exchange =
                               container_of(map_next(&vhost->exchanges, &index), struct exchange, name)};
}

static bool find_focus(struct call *call, struct vertex *focus, struct error *error)
{
    struct slice queue = call_query(call, "queue"), exchange = call_query(call, "exchange");
    if (queue.data)
        focus->queue = queue_find(call->vhost, queue);
    else if (exchange.data)
        focus->exchange =
            exchange_find(call->vhost, slice_is(exchange, "amq.default") ? SLICE("") : exchange);
    else if (call->vhost->queues.count + call->vhost->exchanges.count > WHOLE_OBJECTS_MAX)
        *focus = choose_focus(call->vhost);
    else
        return true;
    return focus->queue || focus->exchange ||
           error_set(error, ERROR_NOT_FOUND, "no %s '%.*s' in vhost '%.*s'",
                     queue.data ? "queue" : "exchange", SLICE_ARGS(queue.data ? queue : exchange),
                     SLICE_ARGS(call->vhost->name));
}

static json_t *describe_wired(const struct vertex *node)
{
    const struct definition *definition = node->outside ? node->outside->definition : node->definition;
    json_t *object = json_pack("{ss sb}", "kind", node->outside ? "outside" : definition->kind->name,
                               "has_more", node->has_more);
    json_put_text(object, "name", definition->name);
    if (node->outside)
        json_put_string(object, "type", node->outside->outside);
    else
        json_put(object, "status", definition_status(definition));
    return object;
}

/* A route or a workflow is a consumer too, but is drawn as itself. */
static void put_clients(json_t *object, const struct graph *graph, const struct queue *queue)
{
    uint64_t consumers = queue->consumer_count, delivered = queue->counters.delivered;
    for (size_t i = 0; i < graph->wiring.wires.count; i++) {
        const struct wire *wire = &graph->wiring.wires.items[i];
        if (wire->queue == queue && wire->is_source) {
            consumers -= min_u64(consumers, 1);
            delivered -= min_u64(delivered, wire->messages);
        }
    }
    json_put_count(object, "consumers", consumers);
    json_put_count(object, "delivered", delivered);
}

static json_t *describe_node(const struct graph *graph, const struct vertex *node)
{
    if (!node->queue && !node->exchange)
        return describe_wired(node);
    const struct queue *queue = node->queue;
    json_t *object = json_pack("{ss sb}", "kind", queue ? "queue" : "exchange", "has_more", node->has_more);
    json_put_text(object, "name", queue ? queue->name : node->exchange->name);
    json_put_string(object, "type",
                    queue ? queue_type_name(queue->settings.type) : node->exchange->type->name);
    json_put_count(object, "published", queue ? queue->counters.published : node->exchange->published);
    if (queue) {
        json_put_count(object, "ready", queue_ready_count(queue));
        put_clients(object, graph, queue);
    }
    return object;
}

static bool get_flow(struct call *call, struct error *error)
{
    struct vertex focus = {0};
    if (!find_focus(call, &focus, error))
        return false;
    bool is_whole = !focus.queue && !focus.exchange;
    struct graph graph = {call->vhost, is_whole ? EDGES_MAX : BRANCHES_MAX, .edges = json_array(),
                          .wiring = wiring_of(call->vhost)};
    focus.wanted = UPSTREAM | DOWNSTREAM;
    if (is_whole)
        include_all(&graph);
    else
        include(&graph, focus);
    explore(&graph);
    json_t *nodes = json_array();
    for (size_t i = 0; i < graph.node_count; i++)
        json_array_append_new(nodes, describe_node(&graph, &graph.nodes[i]));
    free(graph.wiring.wires.items);
    return call_answer_json(call, 200,
                            json_pack("{sI sb so so}", "time", (json_int_t)broker_now(call->broker), "whole",
                                      is_whole, "nodes", nodes, "edges", graph.edges));
}

const struct route flow_routes[] = {
    {"GET", "/api/flow/{vhost}", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, get_flow},
    {0},
};
