#include "api/cluster.h"

#include <stdio.h>

#include "cluster/node/report.h"

bool api_is_ready(const struct api *api, struct error *reason)
{
    if (api->cluster ? api->loop->stopping : api->broker->stopping)
        return error_set(reason, ERROR_LOCKED, "the broker is stopping");
    return !api->cluster || cluster_is_ready(api->cluster, reason);
}

void api_report_cluster(const struct api *api, struct node_status *status)
{
    struct error problem;
    if (!api->cluster) {
        *status = (struct node_status){.reports = {{api->name, STANDING_LEADER, true, 0}}, .report_count = 1};
        return;
    }
    report_cluster(&api->cluster->node, status);
    if (!cluster_is_ready(api->cluster, &problem))
        snprintf(status->problem, sizeof status->problem, "%.*s", (int)sizeof status->problem - 1,
                 problem.text);
}

/* Who answers */

static bool is_in_table(const struct route *route, const struct route *table)
{
    while (table->method && table != route)
        table++;
    return table == route;
}

static bool concerns_node(const struct route *route)
{
    return route && (is_in_table(route, health_routes) || is_in_table(route, metrics_routes) ||
                     (is_in_table(route, check_routes) && route->scope == ROUTE_BROKER));
}

/* The connection leads here for good, so the client must ask again on a new one. */
static enum http_diversion send_back(struct http_request *request)
{
    struct buffer target = {0};
    buffer_printf(&target, "%.*s%s%.*s", SLICE_ARGS(request->path), request->query.length ? "?" : "",
                  SLICE_ARGS(request->query));
    struct http_header location = {SLICE("Location"), buffer_slice(&target)};
    http_close_after(request);
    http_respond(request, &(struct http_response){307, .headers = &location, .header_count = 1});
    buffer_free(&target);
    return HTTP_ANSWERED;
}

static enum http_diversion pass_to_leader(struct api *api, struct http_request *request)
{
    struct error reason = {.text = "the leader has changed; connect again"};
    if (request->connection->transport.relay || !forward_has_leader(api->cluster)) {
        api_is_ready(api, &reason);
        http_close_after(request);
        http_refuse(request, 503, "%s", reason.text);
        return HTTP_ANSWERED;
    }
    struct buffer copy = {0};
    http_request_copy(request, &copy);
    forward_take_over(&api->door, request->connection, buffer_slice(&copy));
    buffer_free(&copy);
    return HTTP_HANDED_OVER;
}

/* A node that has yet to receive the users, or is shown no password, leaves the login to the leader. */
static bool can_report(const struct api *api, const struct http_request *request)
{
    return api->broker->access.users.count &&
           (http_request_header(request, "authorization").data || !forward_has_leader(api->cluster));
}

enum http_diversion api_divert(struct http_request *request)
{
    struct api *api = container_of(request->service, struct api, http);
    bool is_relayed = request->connection->transport.relay;
    bool serves = node_serves(&api->cluster->node);
    if (serves && !is_relayed)
        return HTTP_KEPT;
    struct route_parameters unused;
    const struct route *route = route_find(request->method, request->path, &unused);
    if (concerns_node(route))
        return is_relayed ? send_back(request) : HTTP_KEPT;
    if (serves || (route == cluster_routes && can_report(api, request)))
        return HTTP_KEPT;
    return pass_to_leader(api, request);
}

/* Routes */

static const char *version_of(const struct api *api, const struct node_name *name)
{
    if (node_name_equal(name, &api->name))
        return HEADRACE_VERSION;
    const struct peer *peer = node_find_peer(&api->cluster->node, name);
    const char *release = peer ? mesh_contact(api->cluster, peer)->hello.release : "";
    return *release ? release : NULL;
}

static json_t *describe_node(const struct api *api, const struct node_report *report)
{
    static const char *const roles[STANDINGS] = {"absent", "joining", "follower", "leader"};
    return json_pack("{s:s, s:s, s:b, s:o, s:s?}", "name", report->name.text, "role", roles[report->standing],
                     "in_sync", report->in_sync, "lag",
                     report->lag == LAG_UNKNOWN ? json_null() : json_integer((json_int_t)report->lag),
                     "version", version_of(api, &report->name));
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct node_report *)a)->name.text, ((const struct node_report *)b)->name.text);
}

static bool get_cluster(struct call *call, UNUSED struct error *error)
{
    const struct api *api = call->api;
    const struct relay *relay = call->request->connection->transport.relay;
    struct node_status status;
    api_report_cluster(api, &status);
    qsort(status.reports, status.report_count, sizeof *status.reports, by_name);
    json_t *nodes = json_array();
    json_t *in_sync = json_array();
    for (const struct node_report *report = status.reports; report < status.reports + status.report_count;
         report++) {
        json_array_append_new(nodes, describe_node(api, report));
        if (report->in_sync)
            json_array_append_new(in_sync, json_string(report->name.text));
    }
    return call_answer_json(
        call, 200,
        json_pack("{s:o, s:s?, s:o, s:o, s:o}", "node",
                  json_of_slice(relay ? relay->node : slice_of_string(api->name.text)), "leader",
                  api->cluster ? report_leader(&api->cluster->node) : api->name.text, "in_sync", in_sync,
                  "problem", *status.problem ? json_of_slice(slice_of_string(status.problem)) : json_null(),
                  "nodes", nodes));
}

static bool name_node(const struct call *call, struct node_name *name, struct error *error)
{
    if (!call->api->cluster)
        return error_set(error, ERROR_CONFLICT, "this broker is a single node, and in no cluster");
    return node_name_parse(name, call_parameter(call, "name"), error);
}

static bool promote(struct call *call, struct error *error)
{
    struct node_name name;
    if (!name_node(call, &name, error) || !node_hand_over(&call->api->cluster->node, &name, error))
        return false;
    call_log(call, "promotes node '%s'", name.text);
    call_await(call, 0);
    return call_answer(call, 202, NULL, (struct slice){0});
}

struct removal {
    struct call *call;
    struct call_waiter waiter;
    struct etcd_call etcd;
    struct node_name name;
};

static void abandon_removal(struct call_waiter *waiter)
{
    struct removal *removal = container_of(waiter, struct removal, waiter);
    etcd_cancel(&removal->etcd);
    free(removal);
}

static void finish_removal(struct etcd_call *etcd, UNUSED const json_t *answer, const struct error *failure)
{
    struct removal *removal = container_of(etcd, struct removal, etcd);
    struct call *call = removal->call;
    call_await(call, 0);
    if (failure) {
        call_refuse(call, 503, "%s", failure->text);
    } else {
        call_log(call, "removes node '%s'", removal->name.text);
        address_book_forget(call->api->cluster, &removal->name);
        call_done(call);
    }
    free(removal);
}

static bool remove_node(struct call *call, struct error *error)
{
    struct node_name name;
    if (!name_node(call, &name, error) || !address_book_check_removal(call->api->cluster, &name, error))
        return false;
    struct removal *removal = memory_alloc(sizeof *removal);
    *removal = (struct removal){call, {.abandoned = abandon_removal}, {.done = finish_removal}, name};
    address_book_remove(call->api->cluster, &name, &removal->etcd);
    return call_defer(call, &removal->waiter);
}

const struct route cluster_routes[] = {
    {"GET", "/api/cluster", ROUTE_MANAGEMENT, ROUTE_BROKER, get_cluster},
    {"POST", "/api/cluster/nodes/{name}/promote", ROUTE_ADMINISTRATOR, ROUTE_BROKER, promote},
    {"DELETE", "/api/cluster/nodes/{name}", ROUTE_ADMINISTRATOR, ROUTE_BROKER, remove_node},
    {0},
};
