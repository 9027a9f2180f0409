/* What the broker says about itself. */
#include <sys/resource.h>
#include <unistd.h>

#include "api/cluster.h"
#include "api/connections.h"
#include "api/listing.h"
#include "api/tally.h"
#include "core/parameter.h"
#include "core/routing/exchange_type.h"
#include "net/listener.h"

static json_t *cluster_name(const struct call *call)
{
    const struct parameter *parameter =
        parameter_find(call->broker, &(struct parameter_address){.name = SLICE("cluster_name")});
    struct error unused;
    return parameter ? json_parse(parameter->value, &unused)
                     : json_of_slice(slice_of_string(call->api->node));
}

static json_t *describe_exchange_types(void)
{
    json_t *types = json_array();
    for (const struct exchange_type *const *type = exchange_types; *type; type++)
        json_array_append_new(types, json_pack("{ss sb}", "name", (*type)->name, "enabled", true));
    return types;
}

static void add_listeners_of_others(struct cluster *cluster, json_t *listeners)
{
    node_each_peer (peer, &cluster->node) {
        const struct hello *hello = &mesh_contact(cluster, peer)->hello;
        for (size_t i = 0; peer->is_linked && i < hello->port_count; i++) {
            const struct open_port *port = &hello->ports[i];
            json_array_append_new(
                listeners, json_pack("{so ss ss si sb}", "node", json_sprintf("headrace@%s", peer->name.text),
                                     "protocol", port->name, "ip_address", hello->address.host, "port",
                                     port->number, "tls", port->has_tls));
        }
    }
}

static json_t *describe_listeners(const struct call *call)
{
    json_t *listeners = json_array();
    list_each (listener, &call->api->loop->listeners, struct listener, link) {
        char host[INET6_ADDRSTRLEN];
        int port = address_split(&listener->address, host);
        json_array_append_new(listeners, json_pack("{ss ss ss si sb}", "node", call->api->node, "protocol",
                                                   listener->options.name, "ip_address", host, "port", port,
                                                   "tls", listener->options.tls != NULL));
    }
    if (call->api->cluster)
        add_listeners_of_others(call->api->cluster, listeners);
    return listeners;
}

static json_t *count_objects(const struct call *call, const struct tally *tally)
{
    uint64_t exchanges = 0, connections = 0, channels = 0;
    struct slice *name;
    map_each (name, &call->broker->vhosts) {
        const struct vhost *vhost = container_of(name, struct vhost, name);
        exchanges += call_sees(call, vhost) ? vhost->exchanges.count : 0;
    }
    client_each_connection(client, call->broker)
    {
        if (connections_visible(call, client)) {
            connections++;
            channels += client->adapter->next_channel ? client_describe(client).channels : 0;
        }
    }
    json_t *totals = json_object();
    json_put_count(totals, "connections", connections);
    json_put_count(totals, "channels", channels);
    json_put_count(totals, "consumers", tally->consumers);
    json_put_count(totals, "exchanges", exchanges);
    json_put_count(totals, "queues", tally->queues);
    return totals;
}

static json_t *describe_overview(struct call *call, const struct tally *tally)
{
    json_t *overview =
        json_pack("{ss ss ss ss}", "product_name", "headrace", "product_version", HEADRACE_VERSION,
                  "rabbitmq_version", API_RABBITMQ_VERSION, "management_version", API_RABBITMQ_VERSION);
    json_put_string(overview, "node", call->api->node);
    json_put(overview, "cluster_name", cluster_name(call));
    json_put(overview, "exchange_types", describe_exchange_types());
    json_put(overview, "listeners",
             call_may(call, ROUTE_MONITORING) ? describe_listeners(call) : json_array());
    json_put(overview, "object_totals", count_objects(call, tally));
    json_t *depths = json_object();
    tally_put_depths(tally, depths);
    json_put(overview, "queue_totals", depths);
    tally_put_stats(tally, overview);
    return overview;
}

static bool get_overview(struct call *call, UNUSED struct error *error)
{
    return tally_answer(call, describe_overview);
}

static bool get_cluster_name(struct call *call, UNUSED struct error *error)
{
    return call_answer_json(call, 200, json_pack("{so}", "name", cluster_name(call)));
}

static json_t *describe_node(const struct call *call)
{
    const struct broker *broker = call->broker;
    size_t resident = 0;
    struct rlimit files = {0};
    uv_resident_set_memory(&resident);
    getrlimit(RLIMIT_NOFILE, &files);
    json_t *node = json_pack("{ss sb s[]}", "type", "disc", "running", true, "partitions");
    json_put_string(node, "name", call->api->node);
    json_put(node, "os_pid", json_sprintf("%d", getpid()));
    json_put(node, "uptime", json_integer(broker_now(broker) - call->api->started_at));
    json_put_count(node, "mem_used", resident);
    json_put_count(node, "mem_limit", broker->options.memory_limit);
    json_put_boolean(node, "mem_alarm", broker->memory_alarm);
    json_put_count(node, "disk_free", broker->store.space.latest.available);
    json_put_count(node, "disk_free_limit", broker->store.options.disk_reserve);
    json_put_boolean(node, "disk_free_alarm", broker->store.disk_alarm);
    json_put_count(node, "fd_total", files.rlim_cur);
    json_put_count(node, "sockets_used", call->api->loop->connection_count);
    json_put_count(node, "sockets_total", call->api->loop->options.max_connections);
    return node;
}

/* Of the others, only their own APIs know more than whether they run. */
static json_t *describe_nodes(const struct call *call)
{
    struct node_status status;
    json_t *nodes = json_pack("[o]", describe_node(call));
    api_report_cluster(call->api, &status);
    for (size_t i = 0; i < status.report_count; i++) {
        const struct node_report *report = &status.reports[i];
        if (!node_name_equal(&report->name, &call->api->name))
            json_array_append_new(nodes, json_pack("{ss sb s[] ss+}", "type", "disc", "running",
                                                   report->standing != STANDING_ABSENT, "partitions", "name",
                                                   "headrace@", report->name.text));
    }
    return nodes;
}

static bool list_nodes(struct call *call, struct error *error)
{
    return listing_answer_rows(call, describe_nodes(call), error);
}

static bool get_node(struct call *call, struct error *error)
{
    struct slice name = call_parameter(call, "name");
    json_t *nodes = describe_nodes(call);
    json_t *node, *found = NULL;
    size_t index;
    json_array_foreach (nodes, index, node) {
        if (slice_is(name, json_string_value(json_object_get(node, "name"))))
            found = json_incref(node);
    }
    json_decref(nodes);
    if (!found)
        return error_set(error, ERROR_NOT_FOUND, "no node '%.*s'; this one is '%s'", SLICE_ARGS(name),
                         call->api->node);
    return listing_answer_one(call, found);
}

static bool get_feature_flags(struct call *call, UNUSED struct error *error)
{
    /* What RabbitMQ calls these abilities. Tools look for them before they use one. */
    static const char *const names[] = {"quorum_queue", "stream_queue", "implicit_default_bindings",
                                        "virtual_host_metadata", "stream_single_active_consumer"};
    json_t *flags = json_array();
    for (size_t i = 0; i < count_of(names); i++)
        json_array_append_new(flags, json_pack("{ss ss ss ss ss ss}", "name", names[i], "desc", "", "doc_url",
                                               "", "state", "enabled", "stability", "required", "provided_by",
                                               "headrace"));
    return call_answer_json(call, 200, flags);
}

const struct route overview_routes[] = {
    {"GET", "/api/overview", ROUTE_MANAGEMENT, ROUTE_BROKER, get_overview},
    {"GET", "/api/cluster-name", ROUTE_MANAGEMENT, ROUTE_BROKER, get_cluster_name},
    {"GET", "/api/nodes", ROUTE_MONITORING, ROUTE_BROKER, list_nodes},
    {"GET", "/api/nodes/{name}", ROUTE_MONITORING, ROUTE_BROKER, get_node},
    {"GET", "/api/feature-flags", ROUTE_MANAGEMENT, ROUTE_BROKER, get_feature_flags},
    {0},
};
