#include "api/api.h"

#include <stdio.h>
#include <unistd.h>

#include "api/call.h"
#include "api/cluster.h"
#include "api/console/login_session.h"
#include "base/base64.h"
#include "protocol/peer.h"

static bool is_open(const struct call *call)
{
    return call->route->access == ROUTE_OPEN ||
           (call->route == metrics_routes && call->api->has_open_metrics);
}

static bool check_tag(const struct call *call, struct error *error)
{
    static const char *const tags[] = {
        [ROUTE_MANAGEMENT] = "management",
        [ROUTE_POLICYMAKER] = "policymaker",
        [ROUTE_MONITORING] = "monitoring",
        [ROUTE_ADMINISTRATOR] = "administrator",
    };
    return is_open(call) || call_may(call, call->route->access) ||
           error_set(error, ERROR_DENIED, "user '%.*s' needs the tag '%s' for this",
                     SLICE_ARGS(call->client.user), tags[call->route->access]);
}

static bool find_vhost(struct call *call, struct error *error)
{
    if (call->route->scope == ROUTE_BROKER)
        return true;
    struct slice name = call_parameter(call, "vhost");
    if (!name.data)
        name = call_query(call, "vhost");
    if (!name.data)
        name = SLICE("/");
    if (call->route->scope == ROUTE_IN_VHOST && !client_enter_vhost(&call->client, name, error))
        return false;
    call->vhost = vhost_find(call->broker, name);
    call->vhost_id = call->vhost ? call->vhost->object.id : 0;
    return (call->vhost && call_sees(call, call->vhost)) ||
           error_set(error, ERROR_NOT_FOUND, "vhost '%.*s' not found", SLICE_ARGS(name));
}

static bool check_and_handle(struct call *call, struct error *error)
{
    return check_tag(call, error) && find_vhost(call, error) && call->route->handle(call, error);
}

static void logged_in(struct client *client, const struct error *refusal)
{
    struct call *call = container_of(client, struct call, client);
    if (!refusal) {
        call_run(call, check_and_handle);
        return;
    }
    connection_log(call->request->connection, LOG_WARNING, "%s", refusal->text);
    call_refuse(call, 401, "%s", refusal->text);
}

static bool read_credentials(struct slice authorization, struct buffer *decoded,
                             struct credentials *credentials)
{
    struct slice scheme;
    if (!slice_cut(&authorization, ' ', &scheme) || !slice_is_any_case(scheme, "basic") ||
        !base64_decode(decoded, authorization))
        return false;
    credentials->password = buffer_slice(decoded);
    return slice_cut(&credentials->password, ':', &credentials->user);
}

static void log_in(struct call *call)
{
    struct http_request *request = call->request;
    struct credentials credentials =
        peer_credentials(request->connection, (struct slice){0}, (struct slice){0});
    credentials.from_loopback = http_request_is_local(request);
    struct buffer decoded = {0};
    struct error refusal;
    if (login_session_is_claimed(request))
        logged_in(&call->client, login_session_resume(call, &credentials, &refusal) ? NULL : &refusal);
    else if (!read_credentials(http_request_header(request, "authorization"), &decoded, &credentials))
        call_refuse(call, 401, "log in with HTTP Basic authentication, as in: curl -u USER:PASSWORD");
    else if (client_log_in(&call->client, &credentials, logged_in))
        logged_in(&call->client, NULL);
    else
        call_defer(call, NULL);
    buffer_free(&decoded);
}

static void refuse_path(struct call *call)
{
    struct buffer allowed = {0};
    route_list_methods(call->request->path, &allowed);
    if (allowed.length) {
        call_add_header(call, "Allow", buffer_slice(&allowed));
        call_refuse(call, 405, "this path takes only %.*s", SLICE_ARGS(buffer_slice(&allowed)));
    } else {
        call_refuse(call, 404, "there is nothing at %.*s; write a '/' within a name as %%2F",
                    SLICE_ARGS(call->request->path));
    }
    buffer_free(&allowed);
}

static void handle(struct http_request *request)
{
    struct call *call = call_create(container_of(request->service, struct api, http), request);
    call->route = route_find(request->method, request->path, &call->parameters);
    if (!call->route)
        refuse_path(call);
    else if (!call_decode_parameters(call))
        call_refuse(call, 400, "the path has a '%%' that begins no escape; write it as %%25");
    /* A browser sends a remembered login along with a form on any site. */
    else if (!call->only_reads && !http_request_is_same_origin(request))
        call_refuse(call, 403, "a page from another origin may not change anything here");
    else if (is_open(call))
        call_run(call, check_and_handle);
    else
        log_in(call);
}

void api_init(struct api *api, struct broker *broker, struct cluster *cluster, struct loop *loop)
{
    *api = (struct api){
        .http = {.handle = handle,
                 .divert = cluster ? api_divert : NULL,
                 .max_body_size = max_u64(broker->options.max_message_size, CALL_JSON_MAX)},
        .broker = broker,
        .cluster = cluster,
        .loop = loop,
        .started_at = broker_now(broker),
    };
    char host[256] = {0};
    gethostname(host, sizeof host - 1);
    snprintf(api->name.text, sizeof api->name.text, "%.*s", (int)strcspn(host, "."), host);
    if (cluster)
        api->name = cluster->node.options.name;
    snprintf(api->node, sizeof api->node, "headrace@%s", api->name.text);
}
