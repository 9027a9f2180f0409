/* POST /v1/...: the request's body becomes a message. */
#include <inttypes.h>

#include "api/messaging/message_json.h"
#include "api/messaging/parameters.h"
#include "core/message/json_fields.h"
#include "core/publish.h"
#include "core/queue/queue.h"
#include "core/reply.h"

/* The message is queued by then, so an alarm that begins meanwhile must not keep that from its publisher. */
enum { SLOW_DOWN_MAX_MS = 1000 };

enum { DELIVERY_TRANSIENT = 1, DELIVERY_PERSISTENT = 2 };

#define PUBLISH_PARAMETERS                                                                                   \
    "message_id", "content_type", "content_encoding", "correlation_id", "reply_to", "type", "user_id",       \
        "app_id", "cluster_id", "priority", "timestamp", "expiration", "persistent", "delay", "group",       \
        "headers", "header."

static const char *const plain_parameters[] = {PUBLISH_PARAMETERS, NULL};
static const char *const keyed_parameters[] = {"key", PUBLISH_PARAMETERS, NULL};

/* The properties, and room for the values that are not in the request as they stand. */
struct draft {
    struct properties properties;
    struct buffer headers, expiration, encoded;
    uint8_t delivery_mode, priority, timestamp[sizeof(uint64_t)];
};

static bool read_texts(struct call *call, struct properties *properties, struct error *error)
{
    static const struct {
        enum property property;
        const char *header;
    } texts[] = {
        {PROPERTY_MESSAGE_ID, "idempotency-key"},
        {PROPERTY_CONTENT_TYPE, "content-type"},
        {PROPERTY_CONTENT_ENCODING, "content-encoding"},
        {PROPERTY_CORRELATION_ID, NULL},
        {PROPERTY_REPLY_TO, NULL},
        {PROPERTY_TYPE, NULL},
        {PROPERTY_USER_ID, NULL},
        {PROPERTY_APP_ID, NULL},
        {PROPERTY_CLUSTER_ID, NULL},
    };
    for (size_t i = 0; i < count_of(texts); i++) {
        const char *name = json_property_name(texts[i].property);
        struct slice value = call_query(call, name);
        if (!value.data && texts[i].header) {
            name = texts[i].header;
            value = http_request_header(call->request, name);
        }
        if (value.length > PROPERTY_TEXT_MAX)
            return error_set(error, ERROR_LIMIT, "%s may have at most %d bytes", name, PROPERTY_TEXT_MAX);
        if (value.length)
            properties_set(properties, texts[i].property, value);
    }
    return true;
}

static bool read_numbers(struct call *call, struct draft *draft, struct error *error)
{
    static const struct duration_rule expiration_rule = {"expiration", "ms", 0,
                                                         (int64_t)3650 * 24 * 3600 * 1000, "up to ten years"};
    int64_t priority = -1, timestamp = -1, expiration = -1;
    if (!call_query_integer(call, "priority", 0, UINT8_MAX, &priority, error) ||
        !call_query_integer(call, "timestamp", 0, INT64_MAX, &timestamp, error) ||
        !parameters_duration(call, &expiration_rule, &expiration, error))
        return false;
    if (priority >= 0) {
        draft->priority = (uint8_t)priority;
        properties_set(&draft->properties, PROPERTY_PRIORITY, slice_of(&draft->priority, 1));
    }
    if (timestamp >= 0) {
        put_be64(draft->timestamp, (uint64_t)timestamp);
        properties_set(&draft->properties, PROPERTY_TIMESTAMP,
                       slice_of(draft->timestamp, sizeof draft->timestamp));
    }
    if (expiration >= 0) {
        buffer_printf(&draft->expiration, "%" PRId64, expiration);
        properties_set(&draft->properties, PROPERTY_EXPIRATION, buffer_slice(&draft->expiration));
    }
    return true;
}

static bool read_delivery_mode(struct call *call, struct draft *draft, struct error *error)
{
    struct slice value = call_query(call, "persistent");
    bool is_transient = slice_is_any_case(value, "false") || slice_is(value, "0");
    if (value.data && !is_transient && !call_query_flag(call, "persistent"))
        return error_set(error, ERROR_INVALID, "persistent must be true or false, not '%.*s'",
                         SLICE_ARGS(value));
    draft->delivery_mode = is_transient ? DELIVERY_TRANSIENT : DELIVERY_PERSISTENT;
    properties_set(&draft->properties, PROPERTY_DELIVERY_MODE, slice_of(&draft->delivery_mode, 1));
    return true;
}

static bool put_header(struct buffer *headers, struct slice name, struct slice text, struct error *error)
{
    if (!name.length || name.length > FIELD_NAME_MAX)
        return error_set(error, ERROR_INVALID, "header. must be followed by a name of 1 to %d bytes",
                         FIELD_NAME_MAX);
    fields_put_name(headers, name);
    fields_put_text(headers, text);
    return true;
}

static bool put_json_headers(struct buffer *headers, struct slice text, struct error *error)
{
    json_t *object = json_parse(text, error);
    bool sound = object && json_to_fields(object, headers, error);
    json_decref(object);
    return sound || error_prefix(error, "headers: ");
}

static bool read_headers(struct call *call, struct draft *draft, struct error *error)
{
    static const struct duration_rule delay_rule = {"delay", "s", 0, YEAR_MS, "up to a year"};
    static const struct slice prefix = SLICE_INIT("header.");
    struct buffer *headers = &draft->headers;
    int64_t delay = 0;
    if (!parameters_duration(call, &delay_rule, &delay, error))
        return false;
    if (delay)
        fields_add_integer(headers, "x-delay", delay);
    for (struct slice rest = call->request->query, name, value;
         parameters_next(call, &rest, &name, &value);) {
        if ((slice_is(name, "group") && !put_header(headers, SLICE("x-group-id"), value, error)) ||
            (slice_is(name, "headers") && !put_json_headers(headers, value, error)) ||
            (slice_starts_with(name, prefix) &&
             !put_header(headers, slice_after(name, prefix.length), value, error)))
            return false;
    }
    if (headers->length)
        properties_set(&draft->properties, PROPERTY_HEADERS, buffer_slice(headers));
    return true;
}

static struct message *make_message(struct call *call, struct message_parts parts, struct error *error)
{
    struct draft draft = {0};
    struct message *message = NULL;
    if (read_texts(call, &draft.properties, error) && read_numbers(call, &draft, error) &&
        read_delivery_mode(call, &draft, error) && read_headers(call, &draft, error)) {
        properties_encode(&draft.properties, &draft.encoded);
        parts.properties = buffer_slice(&draft.encoded);
        parts.body = call->request->body;
        message = message_create(&call->broker->pool, &parts, error);
    }
    buffer_free(&draft.headers);
    buffer_free(&draft.expiration);
    buffer_free(&draft.encoded);
    return message;
}

/* An answer that is held back, since a publisher that has no answer sends no more. */
struct slowed {
    struct call_waiter waiter;
    struct call *call;
    struct timer timer;
    json_t *answer;
};

static void free_slowed(struct call_waiter *waiter)
{
    struct slowed *slowed = container_of(waiter, struct slowed, waiter);
    timer_stop(&slowed->call->broker->timers, &slowed->timer);
    json_decref(slowed->answer);
    free(slowed);
}

static void answer_slowed(struct slowed *slowed)
{
    struct call *call = slowed->call;
    json_t *answer = json_incref(slowed->answer);
    free_slowed(&slowed->waiter);
    call_answer_json(call, 201, answer);
}

static void caught_up(struct client *client)
{
    answer_slowed(container_of(container_of(client, struct call, client)->waiter, struct slowed, waiter));
}

static void waited_enough(struct timer *timer)
{
    answer_slowed(container_of(timer, struct slowed, timer));
}

static bool confirm(struct call *call, const struct message *message, struct publish_result result)
{
    call_await(call, result.position);
    if (result.refused)
        return call_refuse(call, 429, "a queue is full and has refused the message; send it again later");
    json_t *answer = json_object();
    json_put(answer, "id", message_json_id(message));
    json_put_boolean(answer, "routed", result.routed);
    if (!result.slow_down)
        return call_answer_json(call, 201, answer);
    struct slowed *slowed = memory_alloc(sizeof *slowed);
    *slowed = (struct slowed){.waiter.abandoned = free_slowed, .call = call, .answer = answer};
    timer_start(&call->broker->timers, &slowed->timer, broker_now(call->broker) + SLOW_DOWN_MAX_MS,
                waited_enough);
    client_wait(&call->client, caught_up);
    return call_defer(call, &slowed->waiter);
}

static bool publish(struct call *call, const char *const parameters[], struct message_parts parts,
                    struct error *error)
{
    if (!parameters_check_query(call, parameters, error))
        return false;
    if (!publish_check_size(&call->client, call->request->body.length, error))
        return call_refuse(call, 413, "%s", error->text);
    const char *alarm = client_alarm(&call->client);
    if (alarm) {
        call_await(call, 0);
        call_add_header(call, "Retry-After", SLICE("1"));
        return call_refuse(call, 503, "publishing is blocked: %s; send it again later", alarm);
    }
    struct message *message = make_message(call, parts, error);
    if (!message)
        return false;
    struct publish_result result;
    bool published = publish_message(&call->client, message, (struct slice){0}, &result, error) &&
                     confirm(call, message, result);
    message_release(message);
    return published;
}

static bool publish_to_queue(struct call *call, struct error *error)
{
    struct slice name = call_parameter(call, "queue");
    if (!queue_find(call->vhost, name) && !reply_is_address(name))
        return rights_check_exchange(&call->client, RIGHT_WRITE, SLICE(""), error) &&
               error_set(error, ERROR_NOT_FOUND, "no queue '%.*s' in vhost '%.*s'", SLICE_ARGS(name),
                         SLICE_ARGS(call->vhost->name));
    return publish(call, plain_parameters, (struct message_parts){.key = name}, error);
}

static bool publish_to_exchange(struct call *call, struct error *error)
{
    struct message_parts parts = {.exchange = call_parameter(call, "exchange"),
                                  .key = call_query(call, "key")};
    if (slice_is(parts.exchange, "amq.default"))
        parts.exchange = SLICE("");
    return publish(call, keyed_parameters, parts, error);
}

static bool publish_to_topic(struct call *call, struct error *error)
{
    struct slice topic = call_parameter(call, "topic");
    if (memchr(topic.data, '+', topic.length) || memchr(topic.data, '#', topic.length))
        return error_set(error, ERROR_INVALID, "topic '%.*s' has + or #, which are for filters",
                         SLICE_ARGS(topic));
    struct message_parts parts = {.exchange = SLICE("amq.topic"), .key = topic, .slashed_key = true};
    return publish(call, plain_parameters, parts, error);
}

const struct route publishing_routes[] = {
    {"POST", "/v1/queues/{queue}/messages", ROUTE_USER, ROUTE_IN_VHOST, publish_to_queue},
    {"POST", "/v1/exchanges/{exchange}/messages", ROUTE_USER, ROUTE_IN_VHOST, publish_to_exchange},
    {"POST", "/v1/topics/{topic...}", ROUTE_USER, ROUTE_IN_VHOST, publish_to_topic},
    {0},
};
