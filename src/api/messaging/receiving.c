/* Long polls, and settling by receipt. */
#include "api/messaging/message_json.h"
#include "api/messaging/parameters.h"
#include "core/queue/queue.h"
#include "core/queue/receiver.h"

enum { BATCH_MAX = 1000, LEASE_DEFAULT_MS = 30000, WAIT_MAX_MS = 300000 };

static const struct duration_rule wait_rule = {"wait", "s", 0, WAIT_MAX_MS, "up to 5 minutes"};
static const struct duration_rule lease_rule = {"lease", "s", 0, LEASE_MAX_MS, "up to 12 hours"};
static const struct duration_rule delay_rule = {"delay", "s", 0, YEAR_MS, "up to a year"};

struct long_poll {
    struct receiver receiver;
    struct call_waiter waiter;
    struct call *call;
};

static void free_poll(struct call_waiter *waiter)
{
    struct long_poll *poll = container_of(waiter, struct long_poll, waiter);
    receiver_close(&poll->receiver);
    free(poll);
}

static json_t *json_of_received(const struct received *received)
{
    const struct delivery *delivery = &received->delivery;
    json_t *object = message_json(delivery->message, SIZE_MAX);
    json_put_string(object, "receipt", received->receipt.text);
    json_put_count(object, "attempt", (uint64_t)delivery->attempts + 1);
    json_put_boolean(object, "redelivered", delivery->redelivered);
    if (delivery->shows_offset)
        json_put_count(object, "offset", delivery->sequence);
    return object;
}

static void answer_poll(struct receiver *receiver)
{
    struct long_poll *poll = container_of(receiver, struct long_poll, receiver);
    struct call *call = poll->call;
    json_t *messages = json_array();
    for (size_t i = 0; i < receiver->batch.count; i++)
        json_array_append_new(messages, json_of_received(&receiver->batch.items[i]));
    free_poll(&poll->waiter);
    /* With none, it may be that the queue was deleted or the permission withdrawn. */
    struct error error;
    if (json_array_size(messages) || queue_require(&call->client, call_parameter(call, "queue"), &error)) {
        call_answer_json(call, 200, json_pack("{so}", "messages", messages));
    } else {
        json_decref(messages);
        call_fail(call, &error);
    }
}

static void put_argument(struct buffer *arguments, struct slice name, struct slice text)
{
    if (text.data) {
        fields_put_name(arguments, name);
        fields_put_text(arguments, text);
    }
}

static bool read_poll(struct call *call, struct receiver_request *request, struct error *error)
{
    static const char *const names[] = {"max", "wait", "lease", "selector", "group", NULL};
    int64_t most = 1;
    if (!parameters_check_query(call, names, error) ||
        !call_query_integer(call, "max", 1, BATCH_MAX, &most, error) ||
        !parameters_duration(call, &wait_rule, &request->wait, error) ||
        !parameters_duration(call, &lease_rule, &request->lease, error))
        return false;
    struct buffer arguments = {0};
    put_argument(&arguments, SLICE("x-selector"), call_query(call, "selector"));
    put_argument(&arguments, SLICE("x-stream-group"), call_query(call, "group"));
    request->arguments = call_keep(call, &arguments);
    request->most = (uint32_t)most;
    return true;
}

static bool receive(struct call *call, struct error *error)
{
    struct receiver_request request = {.lease = LEASE_DEFAULT_MS, .done = answer_poll};
    struct queue *queue = queue_require(&call->client, call_parameter(call, "queue"), error);
    if (!queue || !read_poll(call, &request, error))
        return false;
    struct long_poll *poll = memory_alloc(sizeof *poll);
    *poll = (struct long_poll){.waiter.abandoned = free_poll, .call = call};
    if (receiver_start(&poll->receiver, &call->client, queue, &request, error))
        return call_defer(call, &poll->waiter);
    free(poll);
    return parameters_fail(call, error);
}

typedef enum receipt_answer settle_fn(struct queue *queue, struct slice receipt, int64_t duration);

static bool check_receipts(const json_t *receipts, struct error *error)
{
    if (!receipts)
        return error_set(error, ERROR_INVALID, "receipts is missing: send {\"receipts\": [...]}");
    if (!json_is_array(receipts))
        return json_refuse("receipts", receipts, "an array", error);
    if (json_array_size(receipts) > BATCH_MAX)
        return error_set(error, ERROR_LIMIT, "receipts may have at most %d items", BATCH_MAX);
    for (size_t i = 0; i < json_array_size(receipts); i++) {
        if (!json_is_string(json_array_get(receipts, i)))
            return json_refuse("each of receipts", json_array_get(receipts, i), "a string", error);
    }
    return true;
}

static json_t *json_of_failure(json_t *receipt, enum receipt_answer answer)
{
    bool is_expired = answer == RECEIPT_EXPIRED;
    return json_pack("{sO ss ss}", "receipt", receipt, "error", is_expired ? "expired" : "invalid", "reason",
                     is_expired ? "its lease has ended: the message is settled, or has gone back to the queue"
                                : "it is not a receipt of this queue");
}

static bool settle_all(struct call *call, settle_fn *settle, int64_t duration, struct error *error)
{
    const json_t *receipts = json_member(call->body, "receipts");
    struct queue *queue = queue_require(&call->client, call_parameter(call, "queue"), error);
    if (!queue || !check_receipts(receipts, error))
        return false;
    json_t *failed = json_array();
    for (size_t i = 0; i < json_array_size(receipts); i++) {
        json_t *receipt = json_array_get(receipts, i);
        enum receipt_answer answer = settle(queue, json_slice(receipt), duration);
        if (answer != RECEIPT_ACCEPTED)
            json_array_append_new(failed, json_of_failure(receipt, answer));
    }
    json_int_t succeeded = (json_int_t)(json_array_size(receipts) - json_array_size(failed));
    return call_answer_json(call, 200, json_pack("{sI so}", "succeeded", succeeded, "failed", failed));
}

static enum receipt_answer ack_one(struct queue *queue, struct slice receipt, UNUSED int64_t duration)
{
    return receipt_ack(queue, receipt);
}

static enum receipt_answer reject_one(struct queue *queue, struct slice receipt, UNUSED int64_t duration)
{
    return receipt_reject(queue, receipt);
}

static bool ack(struct call *call, struct error *error)
{
    static const char *const names[] = {"receipts", NULL};
    return parameters_body(call, names, error) && settle_all(call, ack_one, 0, error);
}

static bool nack(struct call *call, struct error *error)
{
    static const char *const names[] = {"receipts", "requeue", "delay", NULL};
    const json_t *body = parameters_body(call, names, error);
    bool requeue = true;
    int64_t delay = DELAY_OF_QUEUE;
    if (!body || !json_get_boolean(body, "requeue", &requeue, error) ||
        !parameters_json_duration(body, &delay_rule, &delay, error))
        return false;
    if (!requeue && delay != DELAY_OF_QUEUE)
        return error_set(error, ERROR_INVALID, "delay applies only if requeue is true");
    return settle_all(call, requeue ? receipt_nack : reject_one, delay, error);
}

static bool extend(struct call *call, struct error *error)
{
    static const char *const names[] = {"receipts", "lease", NULL};
    const json_t *body = parameters_body(call, names, error);
    int64_t lease = LEASE_DEFAULT_MS;
    return body && parameters_json_duration(body, &lease_rule, &lease, error) &&
           settle_all(call, receipt_extend, lease, error);
}

const struct route receiving_routes[] = {
    {"POST", "/v1/queues/{queue}/receive", ROUTE_USER, ROUTE_IN_VHOST, receive},
    {"POST", "/v1/queues/{queue}/ack", ROUTE_USER, ROUTE_IN_VHOST, ack},
    {"POST", "/v1/queues/{queue}/nack", ROUTE_USER, ROUTE_IN_VHOST, nack},
    {"POST", "/v1/queues/{queue}/extend", ROUTE_USER, ROUTE_IN_VHOST, extend},
    {0},
};
