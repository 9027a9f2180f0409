#include "core/queue/consumer.h"

#include "core/queue/queue.h"
#include "core/queue/retry.h"
#include "core/queue/stream.h"
#include "core/queue/stream_filter.h"
#include "core/selector/selector.h"

APART void delivery_properties(const struct delivery *delivery, struct buffer *out)
{
    static const struct slice offset_name = SLICE_INIT("x-stream-offset");
    static const struct slice attempts_name = SLICE_INIT("x-delivery-count");
    struct properties properties;
    properties_decode(message_properties(delivery->message), &properties);

    struct buffer headers = {0};
    struct input in = input_of(properties.values[PROPERTY_HEADERS]);
    for (struct field field; fields_next(&in, &field);) {
        if (!(delivery->shows_offset && slice_equal(field.name, offset_name)) &&
            !(delivery->shows_attempts && slice_equal(field.name, attempts_name)))
            fields_put_field(&headers, &field);
    }
    if (delivery->shows_offset) {
        fields_put_name(&headers, offset_name);
        fields_put_integer(&headers, (int64_t)delivery->sequence);
    }
    if (delivery->shows_attempts) {
        fields_put_name(&headers, attempts_name);
        fields_put_integer(&headers, delivery->attempts);
    }
    properties_set(&properties, PROPERTY_HEADERS, buffer_slice(&headers));
    properties_encode(&properties, out);
    buffer_free(&headers);
}

struct lease *consumer_lease(struct consumer *consumer, const struct delivery *delivery)
{
    consumer->settles_delivery = false;
    return lease_create(consumer, delivery->claim);
}

void consumer_reject(struct consumer *consumer, const struct delivery *delivery)
{
    consumer->settles_delivery = false;
    retry_doom(consumer->reader, delivery->claim, DEATH_REJECTED);
}

void consumer_join_line(struct consumer *consumer)
{
    struct list *line = &consumer->reader->line;
    struct link *ahead = line->ring.previous;
    while (ahead != &line->ring && container_of(ahead, struct consumer, turn)->priority < consumer->priority)
        ahead = ahead->previous;
    link_insert_after(ahead, &consumer->turn);
}

void consumer_wake(struct consumer *consumer)
{
    struct reader *reader = consumer->reader;
    if (!reader || link_in_list(&consumer->turn))
        return;
    if (!reader->queue->settings.single_active_consumer || consumer == reader->active || consumer->fetches)
        consumer_join_line(consumer);
    queue_wake(reader->queue);
}

void consumer_set_prefetch(struct consumer *consumer, uint32_t prefetch)
{
    consumer->prefetch = prefetch;
    consumer_wake(consumer);
}

void consumer_set_timeout(struct consumer *consumer, int64_t timeout)
{
    consumer->timeout = timeout;
    list_each (lease, &consumer->leases, struct lease, link)
        lease_set_timeout(lease, timeout);
}

void consumer_note_lapse(struct consumer *consumer)
{
    struct reader *reader = consumer->reader;
    consumer->unsettled--;
    consumer->lapsed++;
    consumer->overdue_until = broker_now(reader->queue->broker) + consumer->timeout;
    link_remove(&consumer->turn);
    if (consumer == reader->active) {
        reader->active = NULL;
        list_move_to_end(&reader->consumers, &consumer->link);
    }
    consumer_wake(consumer);
}

static void attach(struct consumer *consumer, struct client *client, struct reader *reader)
{
    consumer->client = client;
    list_append(&client->consumers, &consumer->of_client);
    consumer->reader = reader;
    list_init(&consumer->leases);
    list_append(&reader->consumers, &consumer->link);
    reader->queue->consumer_count += !consumer->fetches;
    reader->queue->has_exclusive_consumer |= consumer->exclusive;
    if (consumer->selector) {
        consumer->unseen = memory_zeroed(reader->queue->lane_count * sizeof *consumer->unseen);
        reader->selecting++;
    }
    consumer_wake(consumer);
}

static void detach(struct consumer *consumer)
{
    struct reader *reader = consumer->reader;
    struct queue *queue = reader->queue;
    list_each (lease, &consumer->leases, struct lease, link)
        lease->consumer = NULL;
    list_splice(&reader->leases, &consumer->leases);
    link_remove(&consumer->link);
    link_remove(&consumer->of_client);
    link_remove(&consumer->turn);
    if (consumer == reader->active)
        reader->active = NULL;
    if (consumer->selector) {
        for (size_t i = 0; i < queue->lane_count; i++)
            number_set_free(&consumer->unseen[i]);
        free(consumer->unseen);
        selector_free(consumer->selector);
        reader->selecting--;
    }
    queue->consumer_count -= !consumer->fetches;
    queue->has_exclusive_consumer &= !consumer->exclusive;
    queue->used_at = broker_now(queue->broker);
    consumer->reader = NULL;
}

APART void consumer_dismiss(struct consumer *consumer)
{
    detach(consumer);
    consumer->ops->stopped(consumer);
}

void consumer_stop(struct consumer *consumer)
{
    struct reader *reader = consumer->reader;
    if (!reader)
        return;
    struct queue *queue = reader->queue;
    detach(consumer);
    queue_wake(queue);
    if (consumer->fetches)
        return;
    if (reader->kind == READER_PRIVATE)
        stream_close_reader(reader);
    else if (list_empty(&reader->consumers))
        reader_withdraw_marks(reader);
    if (queue->auto_delete && !queue->consumer_count && !queue->broker->stopping)
        queue_remove(queue);
}

static bool read_arguments(struct consumer *consumer, struct slice arguments, struct error *error)
{
    struct field field;
    int64_t priority = 0;
    if (fields_find(arguments, SLICE("x-priority"), &field) &&
        !argument_to_capped(&field, INT64_MIN, INT32_MAX, "", &priority, error))
        return false;
    consumer->priority = (int32_t)max_i64(priority, INT32_MIN + 1); /* the lowest is for fetches */
    consumer->has_own_timeout = fields_find(arguments, SLICE("x-consumer-timeout"), &field);
    if (consumer->has_own_timeout &&
        !argument_to_capped(&field, 1, 10 * YEAR_MS, "milliseconds", &consumer->timeout, error))
        return false;
    if (!fields_find(arguments, SLICE("x-selector"), &field))
        return stream_filter_compile(arguments, &consumer->selector, error);
    if (fields_find(arguments, SLICE("x-stream-filter"), &(struct field){0}))
        return error_set(error, ERROR_INVALID,
                         "x-selector and x-stream-filter both choose messages; give one of them");
    if (field.kind != FIELD_TEXT)
        return argument_refuse(&field, "text", error);
    consumer->selector = selector_compile(field.bytes, error);
    return consumer->selector || error_prefix(error, "x-selector: ");
}

bool consumer_check_rights(const struct client *client, const struct queue *queue, struct error *error)
{
    return queue_takes_direct_replies(queue) || rights_check_queue(client, RIGHT_READ, queue->name, error);
}

static bool check_readable(const struct queue *queue, bool exclusive, struct error *error)
{
    if (queue->damage) {
        *error = *queue->damage;
        return false;
    }
    if (queue->has_exclusive_consumer || (exclusive && queue->consumer_count))
        return error_set(error, ERROR_DENIED, "queue '%.*s' in vhost '%.*s' in exclusive use",
                         SLICE_ARGS(queue->name), SLICE_ARGS(queue->vhost->name));
    return true;
}

static struct reader *choose_reader(struct queue *queue, struct slice arguments, struct error *error)
{
    struct field field;
    if (queue->settings.type == QUEUE_STREAM)
        return stream_open_reader(queue, arguments, error);
    if (!fields_find(arguments, SLICE("x-stream-group"), &field) &&
        !fields_find(arguments, SLICE("x-stream-filter"), &field) &&
        !fields_find(arguments, SLICE("x-stream-offset"), &field))
        return &queue->reader;
    error_format(error, ERROR_INVALID, "%.*s applies only to a stream", SLICE_ARGS(field.name));
    return NULL;
}

static bool start(struct consumer *consumer, struct client *client, struct queue *queue,
                  const struct consumer_request *request, struct error *error)
{
    if (!consumer_check_rights(client, queue, error) || !check_readable(queue, request->exclusive, error))
        return false;
    struct reader *reader = NULL;
    if (read_arguments(consumer, request->arguments, error))
        reader = choose_reader(queue, request->arguments, error);
    if (!reader) {
        selector_free(consumer->selector);
        return error_prefix(error, "queue '%.*s': ", SLICE_ARGS(queue->name));
    }
    attach(consumer, client, reader);
    return true;
}

bool consumer_start(struct consumer *consumer, struct client *client, struct queue *queue,
                    const struct consumer_request *request, struct error *error)
{
    *consumer = (struct consumer){
        .ops = request->ops,
        .prefetch = request->prefetch,
        .no_ack = request->no_ack,
        .exclusive = request->exclusive,
        .timeout = queue->settings.consumer_timeout,
    };
    return start(consumer, client, queue, request, error);
}

bool consumer_fetch(struct consumer *consumer, struct client *client, struct queue *queue,
                    const struct consumer_ops *ops, bool no_ack, struct error *error)
{
    *consumer = (struct consumer){
        .ops = ops,
        .no_ack = no_ack,
        .fetches = true,
        .priority = PRIORITY_OF_FETCH,
        .timeout = queue->settings.consumer_timeout,
    };
    if (!rights_check_queue(client, RIGHT_READ, queue->name, error))
        return false;
    if (queue->settings.type == QUEUE_STREAM)
        return error_set(error, ERROR_CONFLICT,
                         "queue '%.*s' is a stream, which is read by consuming, not by getting",
                         SLICE_ARGS(queue->name));
    if (queue->damage) {
        *error = *queue->damage;
        return false;
    }
    attach(consumer, client, &queue->reader);
    queue_run(queue);
    return true;
}

/* A poll has no identity from one request to the next, so it can have no position or role of its own. */
static bool check_pollable(const struct queue *queue, struct slice arguments, struct error *error)
{
    struct field field;
    if (queue->settings.type == QUEUE_STREAM && !fields_find(arguments, SLICE("x-stream-group"), &field))
        return error_set(error, ERROR_CONFLICT,
                         "queue '%.*s' is a stream, which only a group can poll; name one",
                         SLICE_ARGS(queue->name));
    if (queue->settings.single_active_consumer || queue->has_exclusive_consumer)
        return error_set(error, ERROR_CONFLICT,
                         "queue '%.*s' serves a single consumer, so it cannot be polled",
                         SLICE_ARGS(queue->name));
    return true;
}

bool consumer_poll(struct consumer *consumer, struct client *client, struct queue *queue,
                   const struct consumer_request *request, bool waits, struct error *error)
{
    *consumer = (struct consumer){.ops = request->ops,
                                  .fetches = true,
                                  .polls = true,
                                  .takes_runs = request->takes_runs,
                                  .timeout = NEVER};
    if (!check_pollable(queue, request->arguments, error) || !start(consumer, client, queue, request, error))
        return false;
    if (!waits) {
        consumer->priority = PRIORITY_OF_FETCH;
        link_remove(&consumer->turn);
        consumer_wake(consumer);
    }
    queue_run(queue);
    return true;
}
