#include "bus/route/local_sink.h"

#include "core/inspection.h"
#include "core/queue/queue.h"
#include "core/table.h"

bool local_sink_read(struct local_sink *sink, const json_t *settings, bool is_own, struct error *error)
{
    static const char *const members[2][2] = {
        {" exchange routing_key mandatory ", " exchange routing_key mandatory vhost "},
        {" queue ", " queue mandatory vhost "},
    };
    *sink = (struct local_sink){.is_queue = json_member(settings, "queue"), .is_mandatory = true};
    if (!json_check_members(settings, members[sink->is_queue][is_own], error) ||
        !json_get_text(settings, "vhost", &sink->vhost, error) ||
        !json_get_text(settings, "exchange", &sink->exchange, error) ||
        !json_get_text(settings, sink->is_queue ? "queue" : "routing_key", &sink->key, error) ||
        !json_get_boolean(settings, "mandatory", &sink->is_mandatory, error))
        return false;
    return max_u64(sink->exchange.length, sink->key.length) <= MESSAGE_EXCHANGE_MAX ||
           error_set(error, ERROR_INVALID, "a name or a routing key may take %d bytes at most",
                     MESSAGE_EXCHANGE_MAX);
}

void local_sink_note_needs(const struct local_sink *sink, struct needs *needs)
{
    if (sink->vhost.data)
        needs->reaches_outside = true;
    else if (sink->is_queue)
        needs_add_queue(needs, USE_WRITE, sink->key);
    else
        needs_add_exchange(needs, USE_WRITE, sink->exchange, sink->key);
}

void local_sink_close(struct local_sink *sink)
{
    if (sink->client.broker)
        client_close(&sink->client);
}

static struct slice exchange_for(const struct local_sink *sink, const struct message *message)
{
    return sink->is_queue || sink->exchange.data ? sink->exchange : message_exchange(message);
}

/* The deletion of its vhost closes the client, which enters again once there is one of that name. */
static bool enter(struct local_sink *sink, struct vhost *home, struct error *error)
{
    if (likely(sink->client.vhost))
        return true;
    client_init_internal(&sink->client, home->broker, NULL);
    return client_enter_vhost(&sink->client, sink->vhost.data ? sink->vhost : home->name, error);
}

static enum readiness check_disk(const struct client *client, struct error *error)
{
    const struct store *store = &client->broker->store;
    /* Under a memory alarm it goes on: what it holds can go to disk only once it is in a queue. */
    if (unlikely(store->disk_alarm || client->vhost->over_quota)) {
        error_format(error, ERROR_DISK_FULL, "publishing is blocked: %s",
                     store->disk_alarm ? "low on disk space" : "the vhost is over its disk quota");
        return SINK_DOWN;
    }
    return log_congested(&store->log) || segments_congested(store) ? SINK_BUSY : SINK_READY;
}

/* CC and a request for a direct reply were meant for the first publish, and are only text from then on. */
static struct message *readdress(const struct local_sink *sink, const struct message *message, bool durable)
{
    struct properties properties;
    properties_decode(message_properties(message), &properties);
    struct message *copy = message_rewrite(message, exchange_for(sink, message),
                                           sink->key.data ? sink->key : message_key(message), &properties);
    copy->epoch = 0; /* nobody shares it, so publishing need not copy it to give it an id */
    copy->flags &= (uint16_t) ~(MESSAGE_COPIED | MESSAGE_WANTS_REPLY | MESSAGE_RETAINED);
    if (sink->key.data)
        copy->flags &= (uint16_t)~MESSAGE_SLASHED_KEY;
    if (durable)
        copy->flags |= MESSAGE_PERSISTENT;
    return copy;
}

static enum readiness reserve(struct staging *staging, struct queue *queue, const struct message *message,
                              struct error *error)
{
    if (unlikely(queue->settings.dedup_window != UNLIMITED)) {
        if (publish_is_duplicate(queue, message))
            return SINK_READY;
        if (!table_check_room(queue->broker, 0, error))
            return SINK_DOWN;
    }
    if (likely(queue->settings.overflow == OVERFLOW_DROP_HEAD))
        return SINK_READY;
    if (queue->pending_count++ == 0)
        array_push(&staging->limited, queue);
    queue->pending_bytes += message->body_length;
    if (!queue_would_overflow(queue, queue->pending_count, queue->pending_bytes))
        return SINK_READY;
    bool never_fits = queue->pending_count > (uint64_t)max_i64(queue->settings.max_length, 1) ||
                      queue->pending_bytes > (uint64_t)queue->settings.max_bytes;
    error_format(error, ERROR_LIMIT, "queue '%.*s' is %s", SLICE_ARGS(queue->name),
                 never_fits ? "too small for it, even when empty" : "full");
    return never_fits ? SINK_REFUSES : SINK_DOWN;
}

static enum readiness check_route(const struct local_sink *sink, const struct inspection *inspection,
                                  struct staging *staging, struct error *error)
{
    struct route route = inspection->route;
    bool is_routed = route.count || inspection->diversions.count;
    if (unlikely(!is_routed && sink->is_queue)) {
        error_format(error, ERROR_NOT_FOUND, "there is no queue '%.*s'", SLICE_ARGS(sink->key));
        return SINK_DOWN;
    }
    if (unlikely(!is_routed && sink->is_mandatory)) {
        error_format(
            error, ERROR_NOT_FOUND,
            "exchange '%.*s' has no queue for the routing key '%.*s'; bind one, or set mandatory: false",
            SLICE_ARGS(message_exchange(inspection->message)), SLICE_ARGS(message_key(inspection->message)));
        return SINK_REFUSES;
    }
    enum readiness readiness = SINK_READY;
    for (size_t i = 0; i < route.count && readiness == SINK_READY; i++)
        readiness = reserve(staging, route.queues[i], inspection->message, error);
    for (size_t i = 0; i < inspection->diversions.count && readiness == SINK_READY; i++) {
        struct diversion diversion = inspection->diversions.items[i];
        readiness = reserve(staging, diversion.queue, diversion.message, error);
    }
    return readiness;
}

enum readiness local_sink_stage(struct local_sink *sink, struct vhost *home, const struct message *message,
                                bool durable, struct staging *staging, struct error *error)
{
    struct exchange *exchange =
        enter(sink, home, error) ? exchange_require(&sink->client, exchange_for(sink, message), error) : NULL;
    if (!exchange)
        return SINK_DOWN;
    enum readiness readiness = check_disk(&sink->client, error);
    if (readiness != SINK_READY)
        return readiness;
    struct message *copy = readdress(sink, message, durable);
    struct message *prepared = publish_prepare(&sink->client, copy, (struct slice){0}, error);
    message_release(copy);
    if (!prepared)
        return SINK_REFUSES;
    struct inspection inspection = {exchange, .message = prepared};
    readiness =
        inspection_run(&inspection, error) ? check_route(sink, &inspection, staging, error) : SINK_REFUSES;
    array_push(&staging->publishes, (struct staged){exchange, prepared, inspection.clearance});
    inspection_free(&inspection);
    return readiness;
}

void staging_cancel(struct staging *staging)
{
    for (size_t i = 0; i < staging->limited.count; i++)
        staging->limited.items[i]->pending_count = staging->limited.items[i]->pending_bytes = 0;
    for (size_t i = 0; i < staging->publishes.count; i++)
        message_release(staging->publishes.items[i].message);
    staging->limited.count = staging->publishes.count = 0;
}

void staging_publish(struct staging *staging, struct broker *broker)
{
    broker->in_transaction = true;
    for (size_t i = 0; i < staging->publishes.count; i++) {
        struct staged staged = staging->publishes.items[i];
        struct publish_result result;
        struct error unused;
        bool published = publish_cleared(staged.exchange, staged.message, staged.clearance, &result, &unused);
        assert(published && !result.refused);
    }
    broker->in_transaction = false;
    staging_cancel(staging);
}

void staging_free(struct staging *staging)
{
    free(staging->publishes.items);
    free(staging->limited.items);
    *staging = (struct staging){0};
}
