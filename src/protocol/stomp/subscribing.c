#include "protocol/stomp/subscribing.h"

#include "core/queue/queue.h"
#include "protocol/stomp/queues.h"

/* A subscription without an id, as STOMP 1.0 allows, goes by its destination. */
static struct slice id_of(const struct stomp_frame *frame)
{
    struct slice id = stomp_frame_find(frame, "id");
    return id.data ? id : frame->known[STOMP_DESTINATION];
}

static bool read_mode(struct slice text, enum stomp_ack_mode *mode, struct error *error)
{
    static const char *const modes[] = {
        [STOMP_ACK_AUTO] = "auto",
        [STOMP_ACK_CLIENT] = "client",
        [STOMP_ACK_CLIENT_INDIVIDUAL] = "client-individual",
    };
    for (*mode = STOMP_ACK_AUTO; *mode < count_of(modes); ++*mode) {
        if (!text.data || slice_is(stomp_trim(text), modes[*mode]))
            return true;
    }
    return error_set(error, ERROR_INVALID, "ack must be auto, client or client-individual, not '%.*s'",
                     STOMP_QUOTE(text));
}

/* RabbitMQ writes an offset as offset=5 and a time as timestamp=1700000000. */
static void put_stream_offset(struct buffer *arguments, struct slice text)
{
    struct slice kind;
    struct slice value = text;
    int64_t number;
    bool is_number = slice_cut(&value, '=', &kind) && slice_to_integer(value, &number);
    if (is_number && slice_is(kind, "offset"))
        fields_put_integer(arguments, number);
    else if (is_number && slice_is(kind, "timestamp"))
        fields_put_time(arguments, number);
    else
        fields_put_text(arguments, text);
}

static void put_consumer_arguments(struct buffer *arguments, const struct stomp_frame *frame)
{
    static const char *const names[] = {"x-priority", "x-consumer-timeout", "x-stream-group",
                                        "x-stream-offset"};
    for (size_t i = 0; i < count_of(names); i++) {
        struct slice value = stomp_frame_find(frame, names[i]);
        if (!value.data)
            continue;
        fields_put_name(arguments, slice_of_string(names[i]));
        if (strcmp(names[i], "x-stream-offset") == 0)
            put_stream_offset(arguments, value);
        else
            fields_put_text(arguments, value);
    }
}

static bool read_request(const struct stomp_frame *frame, struct stomp_subscription_request *request,
                         struct error *error)
{
    int64_t prefetch = 0;
    *request = (struct stomp_subscription_request){.id = id_of(frame)};
    request->has_id = stomp_frame_find(frame, "id").data != NULL;
    if (!stomp_read_number(stomp_frame_find(frame, "prefetch-count"), "prefetch-count", UINT32_MAX, &prefetch,
                           error))
        return false;
    request->prefetch = (uint32_t)prefetch;
    return read_mode(frame->known[STOMP_ACK_ID], &request->mode, error);
}

bool stomp_subscribe(struct stomp_connection *stomp, struct stomp_frame *frame, struct error *error)
{
    struct stomp_destination destination;
    struct stomp_subscription_request request;
    if (!stomp_destination_read(&destination, frame, error) || !read_request(frame, &request, error) ||
        !stomp_subscription_check(stomp, request.id, error))
        return false;
    bool is_new;
    struct queue *queue = stomp_queue_open(stomp, frame, &destination, &is_new, error);
    if (!queue)
        return false;

    /* A queue of its own has the selector on its binding, so that what is not wanted never piles up there. */
    bool owns_queue = destination.kind == STOMP_TO_EXCHANGE;
    frame->scratch.length = 0;
    put_consumer_arguments(&frame->scratch, frame);
    if (!owns_queue)
        stomp_put_selector(&frame->scratch, frame);
    request.arguments = buffer_slice(&frame->scratch);
    struct stomp_subscription *subscription = stomp_subscription_start(stomp, queue, &request, error);
    if (!subscription) {
        if (is_new)
            queue_remove(queue);
        return false;
    }
    subscription->owns_queue = owns_queue;
    stomp_promise(stomp, broker_barrier(stomp_broker(stomp)));
    return true;
}

static bool end_subscription(struct stomp_connection *stomp, struct stomp_subscription *subscription,
                             bool deletes, struct error *error)
{
    struct slice queue = slice_copy(subscription->queue);
    deletes &= subscription->owns_queue;
    stomp_subscription_stop(subscription);
    bool ended = !deletes || stomp_queue_delete(stomp, queue, error);
    slice_free(&queue);
    return ended;
}

/* A durable subscription can be deleted by its id and destination without subscribing to it first. */
static bool end_absent(struct stomp_connection *stomp, const struct stomp_frame *frame, bool deletes,
                       struct error *error)
{
    struct stomp_destination destination;
    struct stomp_queue_name made;
    if (!deletes || !stomp_destination_read(&destination, frame, error) ||
        destination.kind != STOMP_TO_EXCHANGE)
        return error_set(error, ERROR_NOT_FOUND, "this connection has no subscription '%.*s'",
                         STOMP_QUOTE(id_of(frame)));
    return stomp_queue_delete(stomp, stomp_durable_name(frame, &made), error);
}

bool stomp_unsubscribe(struct stomp_connection *stomp, struct stomp_frame *frame, struct error *error)
{
    bool deletes = false;
    if (!stomp_frame_require(frame, id_of(frame), "id", error) || !stomp_read_durable(frame, &deletes, error))
        return false;
    struct stomp_subscription *subscription = stomp_subscription_find(stomp, id_of(frame));
    if (subscription ? !end_subscription(stomp, subscription, deletes, error)
                     : !end_absent(stomp, frame, deletes, error))
        return false;
    stomp->has_settled = true; /* if only by taking messages that need no ACK */
    return true;
}

static struct stomp_subscription *start_replies(struct stomp_connection *stomp, struct slice reply_to,
                                                struct error *error)
{
    struct stomp_subscription_request request = {.id = reply_to, .has_id = true, .mode = STOMP_ACK_AUTO};
    struct queue *queue =
        stomp_subscription_check(stomp, reply_to, error) ? stomp_queue_for_replies(stomp, error) : NULL;
    struct stomp_subscription *subscription =
        queue ? stomp_subscription_start(stomp, queue, &request, error) : NULL;
    if (subscription)
        subscription->takes_replies = true;
    return subscription;
}

bool stomp_subscribe_to_replies(struct stomp_connection *stomp, struct slice reply_to,
                                struct slice *queue_name, struct error *error)
{
    struct stomp_subscription *subscription = stomp_subscription_find(stomp, reply_to);
    if (!subscription || !subscription->takes_replies)
        subscription = start_replies(stomp, reply_to, error);
    if (subscription)
        *queue_name = subscription->queue;
    return subscription != NULL;
}
