#include "api/exchanges.h"

#include "api/listing.h"
#include "api/topology.h"
#include "base/base64.h"
#include "core/message/json_fields.h"
#include "core/publish.h"

struct slice exchanges_name(const struct call *call, const char *parameter)
{
    struct slice name = call_parameter(call, parameter);
    return slice_is(name, "amq.default") ? SLICE("") : name;
}

struct exchange *exchanges_require(const struct call *call, const char *parameter, struct error *error)
{
    struct slice name = exchanges_name(call, parameter);
    struct exchange *exchange = exchange_find(call->vhost, name);
    if (!exchange)
        error_format(error, ERROR_NOT_FOUND, "no exchange '%.*s' in vhost '%.*s'", SLICE_ARGS(name),
                     SLICE_ARGS(call->vhost->name));
    return exchange;
}

static json_t *describe(const struct exchange *exchange)
{
    json_t *row = topology_of_exchange(exchange);
    if (exchange->policy)
        json_put_text(row, "policy", exchange->policy->declared.name);
    json_t *stats = json_object();
    json_put_count(stats, "publish_in", exchange->published);
    json_put_count(stats, "publish_out", exchange->routed);
    json_put(row, "message_stats", stats);
    return row;
}

static const struct vhost *vhost_of(const void *exchange)
{
    return ((const struct exchange *)exchange)->vhost;
}

static void describe_item(UNUSED struct call *call, void *exchange, json_t *rows)
{
    json_array_append_new(rows, describe(exchange));
}

static struct slice name_of(const void *exchange)
{
    return ((const struct exchange *)exchange)->name;
}

static void *find(const struct vhost *vhost, struct slice name)
{
    return exchange_find(vhost, name);
}

static bool list_exchanges(struct call *call, struct error *error)
{
    static const struct listing_kind kind = {
        offsetof(struct exchange, listed), vhost_of, describe_item, name_of, find, NULL};
    return listing_answer(call, &(struct listing_source){&kind, &call->broker->all_exchanges}, 1, error);
}

static bool get_exchange(struct call *call, struct error *error)
{
    const struct exchange *exchange = exchanges_require(call, "name", error);
    return exchange && listing_answer_one(call, describe(exchange));
}

static bool put_exchange(struct call *call, struct error *error)
{
    struct exchange_declaration declaration = {.name = exchanges_name(call, "name")};
    const json_t *body = call_body(call, error);
    bool is_new = !exchange_find(call->vhost, declaration.name);
    struct buffer store = {0};
    bool declared = body && topology_read_exchange(body, &declaration, &store, error) &&
                    exchange_declare(&call->client, &declaration, error);
    buffer_free(&store);
    return declared && call_stored(call, is_new);
}

static bool delete_exchange(struct call *call, struct error *error)
{
    return exchanges_require(call, "name", error) &&
           exchange_delete(&call->client, exchanges_name(call, "name"), call_query_flag(call, "if-unused"),
                           error) &&
           call_done(call);
}

static bool read_payload(struct call *call, const json_t *body, struct slice *payload, struct error *error)
{
    struct slice encoding = SLICE("string");
    if (!json_require_text(body, "payload", payload, error) ||
        !json_get_text(body, "payload_encoding", &encoding, error))
        return false;
    if (slice_is(encoding, "string"))
        return true;
    if (!slice_is(encoding, "base64"))
        return json_refuse("payload_encoding", json_member(body, "payload_encoding"), "string or base64",
                           error);
    struct buffer decoded = {0};
    bool sound = base64_decode(&decoded, *payload);
    *payload = call_keep(call, &decoded);
    return sound || error_set(error, ERROR_INVALID, "payload is not base64, as payload_encoding says it is");
}

struct message *exchanges_read_message(struct call *call, struct error *error)
{
    struct message_parts parts = {.exchange = exchanges_name(call, "name")};
    struct buffer properties = {0};
    const json_t *body = call_body(call, error);
    bool sound = body && json_get_text(body, "routing_key", &parts.key, error) &&
                 read_payload(call, body, &parts.body, error) &&
                 json_to_properties(json_member(body, "properties"), &properties, error);
    parts.properties = call_keep(call, &properties);
    return sound ? message_create(&call->broker->pool, &parts, error) : NULL;
}

static bool publish(struct call *call, struct error *error)
{
    const char *alarm = client_alarm(&call->client);
    if (alarm)
        return call_refuse(call, 503, "publishers are blocked: %s; try again later", alarm);
    struct message *message = exchanges_read_message(call, error);
    if (!message)
        return false;
    struct publish_result result;
    bool published = publish_message(&call->client, message, (struct slice){0}, &result, error);
    message_release(message);
    if (published && result.refused)
        return error_set(error, ERROR_LIMIT, "a queue refused the message, being at its length limit");
    return published && call_answer_json(call, 200, json_pack("{sb}", "routed", result.routed));
}

const struct route exchange_routes[] = {
    {"GET", "/api/exchanges", ROUTE_MANAGEMENT, ROUTE_BROKER, list_exchanges},
    {"GET", "/api/exchanges/{vhost}", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, list_exchanges},
    {"GET", "/api/exchanges/{vhost}/{name}", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, get_exchange},
    {"PUT", "/api/exchanges/{vhost}/{name}", ROUTE_MANAGEMENT, ROUTE_IN_VHOST, put_exchange},
    {"DELETE", "/api/exchanges/{vhost}/{name}", ROUTE_MANAGEMENT, ROUTE_IN_VHOST, delete_exchange},
    {"POST", "/api/exchanges/{vhost}/{name}/publish", ROUTE_MANAGEMENT, ROUTE_IN_VHOST, publish},
    {0},
};
