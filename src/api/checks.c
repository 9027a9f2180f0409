/* RabbitMQ's health checks: 200 if one passes, and 503 with a reason if it fails. */

#include "api/cluster.h"
#include "core/publish.h"
#include "core/queue/queue.h"
#include "net/listener.h"

/* `fault` is NULL if it passed. */
static bool conclude(struct call *call, const char *fault)
{
    if (!fault)
        return call_answer_json(call, 200, json_pack("{ss}", "status", "ok"));
    return call_answer_json(
        call, 503, json_pack("{ss so}", "status", "failed", "reason", json_of_slice(slice_of_string(fault))));
}

static bool check_alarms(struct call *call, UNUSED struct error *error)
{
    return conclude(call, broker_alarm(call->broker));
}

/* All vhosts are up for as long as any is. */
static bool check_serving(struct call *call, UNUSED struct error *error)
{
    struct error reason;
    return conclude(call, api_is_ready(call->api, &reason) ? NULL : reason.text);
}

/* Whether the cluster would go on confirming without this node. */
static bool check_dispensable(struct call *call, struct error *error)
{
    struct node_status status;
    size_t others = 0;
    api_report_cluster(call->api, &status);
    for (size_t i = 0; i < status.report_count; i++)
        others += status.reports[i].in_sync && !node_name_equal(&status.reports[i].name, &call->api->name);
    if (call->api->cluster && others < 2)
        return conclude(call, "fewer than two other nodes are in sync");
    return check_serving(call, error);
}

static bool check_port(struct call *call, struct error *error)
{
    int64_t port;
    if (!slice_to_integer(call_parameter(call, "port"), &port))
        return error_set(error, ERROR_INVALID, "the port must be a number");
    list_each (listener, &call->api->loop->listeners, struct listener, link) {
        char host[INET6_ADDRSTRLEN];
        if (address_split(&listener->address, host) == port)
            return conclude(call, NULL);
    }
    return conclude(call, "nothing listens on this port");
}

static bool is_served(const struct call *call, struct slice protocol)
{
    if (slice_is(protocol, "amqp091") || slice_is(protocol, "amqp0-9-1"))
        protocol = SLICE("amqp");
    list_each (listener, &call->api->loop->listeners, struct listener, link) {
        if (slice_is_any_case(protocol, listener->options.name))
            return true;
    }
    return false;
}

static bool check_protocols(struct call *call, UNUSED struct error *error)
{
    for (struct slice rest = call_parameter(call, "protocols"), protocol; rest.length;) {
        slice_cut(&rest, ',', &protocol);
        if (!is_served(call, protocol))
            return conclude(call, "nothing listens for this protocol");
    }
    return conclude(call, NULL);
}

/* Sends a message through a queue of the call's own, which goes with it. */
static bool test_aliveness(struct call *call, struct error *error)
{
    if (client_alarm(&call->client))
        return conclude(call, client_alarm(&call->client));
    struct client own;
    client_init_internal(&own, call->broker, NULL);
    struct queue *queue = client_enter_vhost(&own, call->vhost->name, error)
                              ? queue_declare(&own, &(struct queue_declaration){.exclusive = true}, error)
                              : NULL;
    struct message *message =
        queue
            ? message_create(&call->broker->pool,
                             &(struct message_parts){.key = queue->name, .properties = SLICE("\0\0")}, error)
            : NULL;
    struct publish_result result;
    bool is_alive = message && publish_message(&own, message, (struct slice){0}, &result, error) &&
                    (result.routed || error_set(error, ERROR_SYSTEM, "the message did not reach its queue"));
    if (message)
        message_release(message);
    client_close(&own);
    return conclude(call, is_alive ? NULL : error->text);
}

const struct route check_routes[] = {
    {"GET", "/api/health/checks/alarms", ROUTE_MANAGEMENT, ROUTE_BROKER, check_alarms},
    {"GET", "/api/health/checks/local-alarms", ROUTE_MANAGEMENT, ROUTE_BROKER, check_alarms},
    {"GET", "/api/health/checks/virtual-hosts", ROUTE_MANAGEMENT, ROUTE_BROKER, check_serving},
    {"GET", "/api/health/checks/node-is-quorum-critical", ROUTE_MANAGEMENT, ROUTE_BROKER, check_dispensable},
    {"GET", "/api/health/checks/is-in-service", ROUTE_MANAGEMENT, ROUTE_BROKER, check_serving},
    {"GET", "/api/health/checks/ready-to-serve-clients", ROUTE_MANAGEMENT, ROUTE_BROKER, check_serving},
    {"GET", "/api/healthchecks/node", ROUTE_MANAGEMENT, ROUTE_BROKER, check_alarms},
    {"GET", "/api/health/checks/port-listener/{port}", ROUTE_MANAGEMENT, ROUTE_BROKER, check_port},
    {"GET", "/api/health/checks/protocol-listener/{protocols}", ROUTE_MANAGEMENT, ROUTE_BROKER,
     check_protocols},
    {"GET", "/api/aliveness-test/{vhost}", ROUTE_MANAGEMENT, ROUTE_IN_VHOST, test_aliveness},
    {0},
};
