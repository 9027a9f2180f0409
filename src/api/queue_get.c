/* Getting messages as RabbitMQ's tools do. They are fetched one by one, and settled together at the end. */
#include "api/call.h"
#include "core/message/json_fields.h"
#include "core/queue/queue.h"

enum { COUNT_MAX = 100000, FETCHES_PER_TURN = 128 };

#define ANSWER_BYTES_MAX (64 * MiB)

struct getting {
    struct call *call;
    struct call_waiter waiter;
    struct consumer consumer;
    struct timer timer;
    struct queue *queue; /* good while `is_fetching` */
    bool is_fetching, is_waiting, found_none;
    int64_t count, truncate;
    bool wants_base64;
    enum outcome outcome;
    ARRAY_OF(struct lease *) leases;
    struct buffer answer;
};

static json_t *describe_properties(const struct delivery *delivery)
{
    struct buffer encoded = {0};
    if (delivery_adds_headers(delivery))
        delivery_properties(delivery, &encoded);
    json_t *properties =
        json_of_properties(encoded.length ? buffer_slice(&encoded) : message_properties(delivery->message));
    buffer_free(&encoded);
    return properties;
}

static void deliver(struct consumer *consumer, const struct delivery *delivery)
{
    struct getting *getting = container_of(consumer, struct getting, consumer);
    const struct message *message = delivery->message;
    struct slice payload = message_body(message);
    payload.length = min_u64(payload.length, (uint64_t)getting->truncate);
    bool is_text = !getting->wants_base64 && slice_is_utf8(payload);

    json_t *item = json_object();
    json_put_count(item, "payload_bytes", message->body_length);
    json_put_boolean(item, "redelivered", delivery->redelivered);
    json_put_text(item, "exchange", message_exchange(message));
    json_put_text(item, "routing_key", message_key(message));
    json_put_count(item, "message_count", queue_ready_count(getting->queue));
    json_put(item, "properties", describe_properties(delivery));
    json_put(item, "payload", is_text ? json_of_slice(payload) : json_of_base64(payload));
    json_put_string(item, "payload_encoding", is_text ? "string" : "base64");
    if (getting->leases.count)
        buffer_u8(&getting->answer, ',');
    json_write(&getting->answer, item);
    array_push(&getting->leases, delivery->lease);
    getting->found_none = false;
}

static void settle_and_free(struct getting *getting, enum outcome outcome)
{
    timer_stop(&getting->call->broker->timers, &getting->timer);
    consumer_stop(&getting->consumer);
    for (size_t i = 0; i < getting->leases.count; i++)
        lease_settle(getting->leases.items[i], outcome);
    free(getting->leases.items);
    buffer_free(&getting->answer);
    free(getting);
}

static void abandoned(struct call_waiter *waiter)
{
    settle_and_free(container_of(waiter, struct getting, waiter), OUTCOME_RETURN);
}

static void answer(struct getting *getting)
{
    struct call *call = getting->call;
    struct buffer text = buffer_take(&getting->answer);
    buffer_u8(&text, ']');
    settle_and_free(getting, getting->outcome);
    call_await(call, broker_barrier_with_acks(call->broker));
    call_answer(call, 200, JSON_CONTENT_TYPE, buffer_slice(&text));
    buffer_free(&text);
}

static void go_on(struct timer *timer);

static void go_on_soon(struct getting *getting)
{
    struct broker *broker = getting->call->broker;
    timer_start(&broker->timers, &getting->timer, broker_now(broker) + 1, go_on);
}

static void fetch_ended(struct consumer *consumer)
{
    struct getting *getting = container_of(consumer, struct getting, consumer);
    getting->is_fetching = false;
    if (getting->is_waiting)
        go_on_soon(getting);
}

static bool fetch(struct getting *getting, struct error *error)
{
    static const struct consumer_ops ops = {.deliver = deliver, .stopped = fetch_ended};
    struct call *call = getting->call;
    getting->queue = queue_require(&call->client, call_parameter(call, "name"), error);
    getting->is_fetching = getting->found_none = true;
    return getting->queue &&
           consumer_fetch(&getting->consumer, &call->client, getting->queue, &ops, false, error);
}

static void go_on(struct timer *timer)
{
    struct getting *getting = container_of(timer, struct getting, timer);
    struct call *call = getting->call;
    getting->is_waiting = false;
    for (int i = 0; i < FETCHES_PER_TURN && !getting->is_fetching; i++) {
        struct error error;
        if (getting->found_none || getting->leases.count == (size_t)getting->count ||
            getting->answer.length >= ANSWER_BYTES_MAX) {
            answer(getting);
            return;
        }
        if (!fetch(getting, &error)) {
            settle_and_free(getting, OUTCOME_RETURN);
            call_fail(call, &error);
            return;
        }
    }
    getting->is_waiting = true;
    if (!getting->is_fetching)
        go_on_soon(getting);
}

static bool read_outcome(const json_t *body, enum outcome *outcome, struct error *error)
{
    static const struct {
        const char *name;
        enum outcome outcome;
    } modes[] = {
        {"ack_requeue_true", OUTCOME_RETURN},
        {"reject_requeue_true", OUTCOME_FAIL},
        {"ack_requeue_false", OUTCOME_ACK},
        {"reject_requeue_false", OUTCOME_REJECT},
    };
    const json_t *mode = json_member(body, "ackmode");
    for (size_t i = 0; i < count_of(modes); i++) {
        if (slice_is(json_slice(mode), modes[i].name)) {
            *outcome = modes[i].outcome;
            return true;
        }
    }
    return json_refuse("ackmode", mode,
                       "ack_requeue_true, ack_requeue_false, reject_requeue_true or reject_requeue_false",
                       error);
}

static bool get_messages(struct call *call, struct error *error)
{
    struct getting wanted = {.call = call, .waiter.abandoned = abandoned, .count = 1, .truncate = INT64_MAX};
    struct slice encoding = SLICE("auto");
    const json_t *body = call_body(call, error);
    if (!body || !json_get_integer(body, "count", 1, COUNT_MAX, &wanted.count, error) ||
        !json_get_integer(body, "truncate", 0, INT64_MAX, &wanted.truncate, error) ||
        !json_get_text(body, "encoding", &encoding, error) || !read_outcome(body, &wanted.outcome, error))
        return false;
    wanted.wants_base64 = slice_is(encoding, "base64");
    if (!wanted.wants_base64 && !slice_is(encoding, "auto"))
        return json_refuse("encoding", json_member(body, "encoding"), "auto or base64", error);
    struct getting *getting = memory_alloc(sizeof *getting);
    *getting = wanted;
    buffer_u8(&getting->answer, '[');
    call_defer(call, &getting->waiter);
    go_on(&getting->timer);
    return true;
}

const struct route queue_get_routes[] = {
    {"POST", "/api/queues/{vhost}/{name}/get", ROUTE_MANAGEMENT, ROUTE_IN_VHOST, get_messages},
    {0},
};
