#include "api/call.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "core/access/user.h"

static void destroy(struct call *call)
{
    client_close(&call->client);
    json_decref(call->body);
    for (size_t i = 0; i < call->kept.count; i++)
        buffer_free(&call->kept.items[i]);
    free(call->kept.items);
    free(call);
}

static void finish(struct call *call)
{
    assert(!call->answered);
    call->answered = true;
    call->waiter = NULL;
    if (!call->running)
        destroy(call);
}

static void dismiss_waiter(struct call *call)
{
    struct call_waiter *waiter = call->waiter;
    call->waiter = NULL;
    if (waiter)
        waiter->abandoned(waiter);
}

static void abandoned(struct http_waiter *http_waiter)
{
    struct call *call = container_of(http_waiter, struct call, http_waiter);
    dismiss_waiter(call);
    finish(call);
}

static void drained(struct http_waiter *http_waiter)
{
    struct call_waiter *waiter = container_of(http_waiter, struct call, http_waiter)->waiter;
    if (waiter->drained)
        waiter->drained(waiter);
}

/* A handler that withdraws its own user's access still gives its answer. */
static void evict(struct client *client, const char *reason)
{
    struct call *call = container_of(client, struct call, client);
    if (call->running) {
        client_close(client);
        return;
    }
    dismiss_waiter(call);
    if (call->streaming)
        call_stream_end(call);
    else
        call_refuse(call, 403, "%s", reason);
}

struct call *call_create(struct api *api, struct http_request *request)
{
    static const struct client_adapter adapter = {.evict = evict};
    struct call *call = memory_new(struct call);
    call->api = api;
    call->broker = api->broker;
    call->request = request;
    call->only_reads = slice_is(request->method, "GET");
    call->http_waiter = (struct http_waiter){abandoned, drained};
    client_init(&call->client, api->broker, &adapter);
    return call;
}

void call_run(struct call *call, route_handler *handler)
{
    struct error error;
    call->running = true;
    if (!handler(call, &error))
        call_fail(call, &error);
    call->running = false;
    call->vhost = NULL;
    if (call->answered)
        destroy(call);
}

struct slice call_keep(struct call *call, struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = 0;
    struct slice contents = buffer_slice(buffer);
    array_push(&call->kept, buffer_take(buffer));
    return contents;
}

bool call_decode_parameters(struct call *call)
{
    for (size_t i = 0; i < call->parameters.count; i++) {
        struct slice *value = &call->parameters.values[i];
        if (!memchr(value->data, '%', value->length))
            continue;
        struct buffer decoded = {0};
        bool sound = http_percent_decode(&decoded, *value, false);
        *value = call_keep(call, &decoded);
        if (!sound)
            return false;
    }
    return true;
}

struct slice call_parameter(const struct call *call, const char *name)
{
    for (size_t i = 0; i < call->parameters.count; i++) {
        if (slice_is(call->parameters.names[i], name))
            return call->parameters.values[i];
    }
    return (struct slice){0};
}

struct slice call_query(struct call *call, const char *name)
{
    struct buffer value = {0};
    if (http_query_find(call->request->query, name, &value))
        return call_keep(call, &value);
    buffer_free(&value);
    return (struct slice){0};
}

bool call_query_flag(struct call *call, const char *name)
{
    struct slice value = call_query(call, name);
    return value.data && (!value.length || slice_is_any_case(value, "true") || slice_is(value, "1"));
}

bool call_query_integer(struct call *call, const char *name, int64_t min, int64_t max, int64_t *value,
                        struct error *error)
{
    struct slice text = call_query(call, name);
    int64_t number;
    if (!text.data)
        return true;
    if (!slice_to_integer(text, &number) || number < min || number > max)
        return error_set(error, ERROR_INVALID,
                         "%s must be a whole number from %" PRId64 " to %" PRId64 ", not '%.*s'", name, min,
                         max, SLICE_ARGS(text));
    *value = number;
    return true;
}

json_t *call_body(struct call *call, struct error *error)
{
    struct slice text = call->request->body;
    if (text.length > CALL_JSON_MAX) {
        error_format(error, ERROR_LIMIT, "a body of JSON may take %zu MiB at most", CALL_JSON_MAX / MiB);
        return NULL;
    }
    if (!call->body)
        call->body = text.length ? json_parse(text, error) : json_object();
    if (call->body && !json_is_object(call->body))
        error_format(error, ERROR_INVALID, "the body must be a JSON object");
    return json_is_object(call->body) ? call->body : NULL;
}

bool call_may(const struct call *call, enum route_access access)
{
    static const enum role roles[] = {
        [ROUTE_MANAGEMENT] = ROLE_MANAGEMENT,
        [ROUTE_POLICYMAKER] = ROLE_POLICYMAKER,
        [ROUTE_MONITORING] = ROLE_MONITORING,
        [ROUTE_ADMINISTRATOR] = ROLE_ADMINISTRATOR,
    };
    return access <= ROUTE_USER || rights_has_role(&call->client, roles[access]);
}

bool call_sees(const struct call *call, const struct vhost *vhost)
{
    return call_may(call, ROUTE_MONITORING) || rights_may_enter(&call->client, vhost);
}

bool call_manages(const struct call *call, const struct vhost *vhost)
{
    return call_may(call, ROUTE_ADMINISTRATOR) || rights_may_enter(&call->client, vhost);
}

bool call_check_vhost(const struct call *call, struct error *error)
{
    return !call->vhost || call_manages(call, call->vhost) ||
           error_set(error, ERROR_DENIED, "user '%.*s' has no permissions in vhost '%.*s'",
                     SLICE_ARGS(call->client.user), SLICE_ARGS(call->vhost->name));
}

void call_add_header(struct call *call, const char *name, struct slice value)
{
    assert(call->header_count < CALL_HEADERS_MAX);
    struct buffer copy = {0};
    buffer_append(&copy, value);
    call->headers[call->header_count++] = (struct http_header){slice_of_string(name), call_keep(call, &copy)};
}

void call_await(struct call *call, uint64_t position)
{
    call->position = position;
    call->has_position = true;
}

static struct http_response response_of(struct call *call, int status, const char *content_type)
{
    if (!call->has_position && !call->only_reads)
        call->position = broker_barrier(call->broker);
    /* Followers check some logins themselves, so they must hear of a change to a user before its client does.
     */
    if (call->api->cluster && call->position && call->route && call->route->access == ROUTE_ADMINISTRATOR)
        call->api->cluster->node.urgent = call->position;
    return (struct http_response){status, content_type, call->headers, call->header_count,
                                  .position = call->position};
}

bool call_answer(struct call *call, int status, const char *content_type, struct slice body)
{
    struct http_response response = response_of(call, status, content_type);
    response.body = body;
    http_respond(call->request, &response);
    finish(call);
    return true;
}

bool call_answer_json(struct call *call, int status, json_t *value)
{
    struct buffer text = {0};
    json_write(&text, value);
    call_answer(call, status, JSON_CONTENT_TYPE, buffer_slice(&text));
    buffer_free(&text);
    return true;
}

bool call_done(struct call *call)
{
    return call_stored(call, false);
}

bool call_stored(struct call *call, bool created)
{
    return call_answer(call, created ? 201 : 204, NULL, (struct slice){0});
}

static const char *error_name(int status)
{
    static const struct {
        int status;
        const char *name;
    } names[] = {
        {401, "not_authorized"},       {403, "forbidden"},      {404, "not_found"},
        {405, "method_not_allowed"},   {409, "conflict"},       {413, "too_large"},
        {429, "too_many_requests"},    {500, "internal_error"}, {503, "unavailable"},
        {507, "insufficient_storage"},
    };
    for (size_t i = 0; i < count_of(names); i++) {
        if (names[i].status == status)
            return names[i].name;
    }
    return "bad_request";
}

bool call_refuse(struct call *call, int status, const char *format, ...)
{
    struct error error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.text, sizeof error.text, format, arguments);
    va_end(arguments);
    /* A browser would answer the challenge with a dialog of its own, over the page that asked. */
    if (status == 401 && !http_request_header(call->request, "x-requested-with").data)
        call_add_header(call, "WWW-Authenticate", SLICE("Basic realm=\"headrace\", charset=\"UTF-8\""));
    return call_answer_json(call, status,
                            json_pack("{ss so}", "error", error_name(status), "reason",
                                      json_of_slice(slice_of_string(error.text))));
}

bool call_fail(struct call *call, const struct error *error)
{
    static const int statuses[] = {
        [ERROR_NONE] = 500,    [ERROR_INVALID] = 400, [ERROR_CONFLICT] = 400, [ERROR_NOT_FOUND] = 404,
        [ERROR_DENIED] = 403,  [ERROR_LOCKED] = 409,  [ERROR_LIMIT] = 400,    [ERROR_DISK_FULL] = 507,
        [ERROR_DAMAGED] = 500, [ERROR_SYSTEM] = 500,
    };
    return call_refuse(call, statuses[error->kind], "%s", error->text);
}

bool call_defer(struct call *call, struct call_waiter *waiter)
{
    call->waiter = waiter;
    http_defer(call->request, &call->http_waiter);
    return true;
}

bool call_stream_begin(struct call *call, const char *content_type, struct call_waiter *waiter)
{
    struct http_response response = response_of(call, 200, content_type);
    if (!http_stream_begin(call->request, &response, &call->http_waiter)) {
        finish(call);
        return false;
    }
    call->waiter = waiter;
    call->streaming = true;
    return true;
}

void call_stream_end(struct call *call)
{
    http_stream_end(call->request);
    finish(call);
}

void call_log(const struct call *call, const char *format, ...)
{
    char deed[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(deed, sizeof deed, format, arguments);
    va_end(arguments);
    connection_log(call->request->connection, LOG_INFO, "user '%.*s' %s", SLICE_ARGS(call->client.user),
                   deed);
}
