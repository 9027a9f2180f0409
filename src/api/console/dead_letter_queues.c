/* The queues where dead letters wait. No queue is marked as such, so they are found by what leads to them,
 * what has come to them, and the names that frameworks give theirs. */
#include "api/listing.h"
#include "api/producer.h"
#include "core/routing/exchange_type.h"

enum { SHOWN = 1000, BINDINGS_FOLLOWED = 1000 };

struct search {
    struct producer producer;
    struct walk queues;
    struct map seen; /* by the ids of queues and exchanges; the values are not used */
    size_t count;
};

static bool is_new(struct search *search, const struct object *object)
{
    if (map_find_number(&search->seen, object->id))
        return false;
    map_add_number(&search->seen, object->id, search);
    return true;
}

static void report(struct search *search, const struct queue *queue, struct buffer *out)
{
    uint64_t messages = queue ? queue_ready_count(queue) + queue->reader.held : 0;
    if (!messages || search->count == SHOWN || !is_new(search, &queue->object))
        return;
    int64_t latest_at = queue->activity ? queue->activity->dead_letter_at : 0;
    json_t *row = json_object();
    json_put_text(row, "vhost", queue->vhost->name);
    json_put_text(row, "name", queue->name);
    json_put_count(row, "messages", messages);
    json_put_count(row, "consumers", queue->consumer_count);
    json_put(row, "latest_at", latest_at ? json_integer(latest_at) : json_null());
    if (search->count++)
        buffer_u8(out, ',');
    json_write(out, row);
}

static void report_targets(struct search *search, const struct queue *queue, struct buffer *out)
{
    const struct queue_settings *settings = &queue->settings;
    if (!settings->dead_letter_exchange.length) {
        struct slice name =
            settings->dead_letter_queue.data ? settings->dead_letter_queue : settings->dead_letter_key;
        report(search, queue_find(queue->vhost, name), out);
        return;
    }
    const struct exchange *exchange = exchange_find(queue->vhost, settings->dead_letter_exchange);
    if (!exchange || !is_new(search, &exchange->object))
        return;
    size_t followed = 0;
    list_each (binding, &exchange->bindings, struct binding, in_source) {
        if (++followed > BINDINGS_FOLLOWED)
            return;
        if (!binding->to_exchange)
            report(search, binding->destination.queue, out);
    }
}

static bool has_telling_name(const struct queue *queue)
{
    static const struct slice endings[] = {SLICE_INIT("_error"), SLICE_INIT(".dlq"), SLICE_INIT("-dlq"),
                                           SLICE_INIT(".dead"), SLICE_INIT(".failed")};
    for (size_t i = 0; i < count_of(endings); i++) {
        if (queue->name.length > endings[i].length &&
            slice_equal(slice_after(queue->name, queue->name.length - endings[i].length), endings[i]))
            return true;
    }
    return false;
}

static bool step(struct producer *producer, struct buffer *out)
{
    struct search *search = container_of(producer, struct search, producer);
    if (!producer->steps)
        buffer_u8(out, '[');
    const struct queue *queue = walk_next(&search->queues, struct queue, listed);
    if (!queue) {
        buffer_u8(out, ']');
        return false;
    }
    if (!listing_covers(producer->call, queue->vhost))
        return true;
    if ((queue->activity && queue->activity->dead_letter_at) || has_telling_name(queue))
        report(search, queue, out);
    if (settings_dead_letter(&queue->settings))
        report_targets(search, queue, out);
    return true;
}

static void destroy(struct producer *producer)
{
    struct search *search = container_of(producer, struct search, producer);
    walk_stop(&search->queues);
    map_free(&search->seen);
    free(search);
}

static bool list_queues(struct call *call, UNUSED struct error *error)
{
    struct search *search = memory_new(struct search);
    search->producer = (struct producer){.step = step, .destroy = destroy};
    walk_start(&search->queues, &call->broker->all_queues);
    return producer_answer(&search->producer, call, JSON_CONTENT_TYPE);
}

const struct route dead_letter_queue_routes[] = {
    {"GET", "/api/dead-letters", ROUTE_MANAGEMENT, ROUTE_BROKER, list_queues},
    {"GET", "/api/dead-letters/{vhost}", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, list_queues},
    {0},
};
