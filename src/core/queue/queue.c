#include "core/queue/queue.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/queue/delay.h"
#include "core/queue/dispatch.h"
#include "core/queue/group.h"
#include "core/queue/retry.h"
#include "core/queue/scan.h"
#include "core/queue/stream.h"

enum {
    STEPS_PER_RUN = 8192,
    READ_AHEAD_PAGES = 2,
    QUORUM_NORMAL_PRIORITY_MAX = 4,
    CONGESTED_PAUSE_MS = 2,
    UNREADABLE_PAUSE_MS = 1000,
};

struct queue *queue_find(const struct vhost *vhost, struct slice name)
{
    return map_find(&vhost->queues, name, struct queue, name);
}

RARE static void add_lane(struct queue *queue, size_t index)
{
    queue->lanes[index] = memory_alloc(sizeof(struct lane));
    lane_init(queue->lanes[index], queue, queue->broker->options.page_size, READ_AHEAD_PAGES);
    reader_add_track(&queue->reader, index, queue->lanes[index]);
}

struct lane *queue_lane(struct queue *queue, size_t index)
{
    if (index >= queue->lane_count)
        return NULL;
    if (!queue->lanes[index])
        add_lane(queue, index);
    return queue->lanes[index];
}

void queue_skip_to(struct queue *queue, size_t lane, uint64_t sequence)
{
    uint64_t end = queue->lanes[lane]->end;
    if (sequence > end) {
        reader_settle_range(&queue->reader, place_of(lane, end), sequence - end, 0, 0);
        queue->lanes[lane]->end = sequence;
    }
}

void queue_append(struct queue *queue, place_t place, const struct entry *entry)
{
    lane_append(queue->lanes[place_lane(place)], place_sequence(place), entry);
    if (unlikely(queue->settings.message_ttl != UNLIMITED || entry->message->flags & MESSAGE_EXPIRES))
        expiry_expect_entry(queue, entry);
    queue_wake(queue);
}

void arrival_log(struct arrival *arrival, struct journal *journal)
{
    if (!arrival->is_logged)
        journal_message(journal, arrival->message);
    arrival->is_logged = true;
    arrival->position = journal_raise_barrier(journal);
}

static size_t lane_for(const struct queue *queue, const struct message *message)
{
    if (queue_shares_lanes(queue))
        return message->priority > QUORUM_NORMAL_PRIORITY_MAX;
    return min_u64(message->priority, queue->lane_count - 1);
}

void queue_add(struct queue *queue, struct arrival *arrival)
{
    struct broker *broker = queue->broker;
    size_t lane = lane_for(queue, arrival->message);
    place_t place = place_of(lane, queue_lane(queue, lane)->end);
    struct entry entry = {arrival->message, broker_now(broker),
                          max_u64(broker->transaction_position, arrival->not_before),
                          queue_keeps(queue, arrival)};
    if (entry.durable) {
        arrival_log(arrival, &broker->journal);
        journal_enqueue(&broker->journal, queue->object.id, place, entry.time);
        entry.position = arrival->position;
    }
    queue_append(queue, place, &entry);
}

uint64_t queue_ready_count(const struct queue *queue)
{
    uint64_t count = 0;
    for (size_t i = 0; i < queue->lane_count; i++)
        count += queue->lanes[i] ? queue->lanes[i]->count : 0;
    return count - queue->reader.held;
}

uint64_t queue_ready_bytes(const struct queue *queue)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < queue->lane_count; i++)
        bytes += queue->lanes[i] ? queue->lanes[i]->bytes - queue->reader.tracks[i]->held_bytes : 0;
    return bytes;
}

APART static bool backlog_would_overflow(const struct queue *queue, uint64_t count, uint64_t bytes)
{
    const struct broker_options *options = &queue->broker->options;
    const struct backlog_limit *limit =
        queue->consumer_count ? &options->online_backlog : &options->offline_backlog;
    return queue_ready_count(queue) + count > limit->length ||
           queue_ready_bytes(queue) + bytes > limit->bytes;
}

bool queue_would_overflow(const struct queue *queue, uint64_t count, uint64_t bytes)
{
    const struct queue_settings *settings = &queue->settings;
    if (queue->is_backlog && settings->max_length == UNLIMITED && settings->max_bytes == UNLIMITED)
        return backlog_would_overflow(queue, count, bytes);
    return (settings->max_length != UNLIMITED &&
            queue_ready_count(queue) + count > (uint64_t)settings->max_length) ||
           (settings->max_bytes != UNLIMITED &&
            queue_ready_bytes(queue) + bytes > (uint64_t)settings->max_bytes);
}

/* The stretches between held messages go as ranges, so nothing is read from the disk. */
static uint64_t clear_lane(struct queue *queue, size_t index)
{
    struct track *track = queue->reader.tracks[index];
    struct lane *lane = track->lane;
    uint64_t bytes = lane->bytes - track->held_bytes;
    uint64_t durable_bytes = lane->durable_bytes - track->held_durable_bytes;
    uint64_t total = 0;
    for (uint64_t from; (from = track_first(track, &track->unheld)) < lane->end; bytes = durable_bytes = 0) {
        uint64_t count = min_u64(number_set_next_absent(&track->unheld, from), lane->end) - from;
        if (object_is_durable(&queue->object)) {
            journal_settle(&queue->broker->journal, queue->object.id, place_of(index, from), count,
                           durable_bytes);
            journal_raise_barrier(&queue->broker->journal);
        }
        total += reader_settle_range(&queue->reader, place_of(index, from), count, bytes, durable_bytes);
    }
    return total;
}

uint64_t queue_clear(struct queue *queue)
{
    uint64_t total = delay_clear(queue);
    retry_wake_all(&queue->reader);
    for (size_t i = 0; i < queue->lane_count; i++)
        total += queue->lanes[i] ? clear_lane(queue, i) : 0;
    group_release_missing(&queue->reader);
    queue->counters.purged += total;
    queue_forget_damage(queue);
    queue_wake(queue);
    return total;
}

static int64_t abandoned_at(const struct queue *queue)
{
    return list_empty(&queue->reader.consumers) && !queue->consumer_count && !queue->damage
               ? time_after(queue->used_at, queue->settings.expires)
               : NEVER;
}

static void timer_fired(struct timer *timer)
{
    struct queue *queue = container_of(timer, struct queue, timer);
    if (abandoned_at(queue) <= broker_now(queue->broker) && !queue->broker->stopping)
        queue_remove(queue);
    else
        queue_wake(queue);
}

void queue_wake_at(struct queue *queue, int64_t time)
{
    if (time != NEVER)
        timer_start_by(&queue->broker->timers, &queue->timer, time, timer_fired);
}

bool queue_may_move(struct queue *queue)
{
    const struct broker *broker = queue->broker;
    const struct store *store = &broker->store;
    /* A move brings messages from the disk into memory, where they stay if nothing can be spilled. */
    bool has_nowhere = broker->memory_alarm && !segments_writable(store);
    if (!has_nowhere && !log_congested(&store->log) && !checkpoint_is_pressing(store) &&
        store->segments.unwritten_bytes < store->options.write_backlog)
        return queue_may_work(queue);
    queue_wake_at(queue, broker_now(broker) + CONGESTED_PAUSE_MS);
    return false;
}

bool queue_may_read(struct queue *queue)
{
    if (broker_now(queue->broker) >= queue->unreadable_until)
        return !queue->damage;
    queue_wake_at(queue, queue->unreadable_until);
    return false;
}

void queue_note_unreadable(struct queue *queue, const struct error *error)
{
    struct broker *broker = queue->broker;
    queue_wake(queue);
    if (error->kind != ERROR_DAMAGED) {
        logger_say(broker->logger, LOG_ERROR, "queue '%.*s' waits: %s", SLICE_ARGS(queue->name), error->text);
        queue->unreadable_until = broker_now(broker) + UNREADABLE_PAUSE_MS;
    } else if (!queue->damage) {
        broker->damaged_queue_count++;
        queue->damage = memory_alloc(sizeof *queue->damage);
        error_format(queue->damage, ERROR_DAMAGED,
                     "queue '%.*s' has stopped: %s; restore the data directory from a backup, save the rest "
                     "with 'headrace check --salvage', or purge or delete the queue",
                     SLICE_ARGS(queue->name), error->text);
        logger_say(broker->logger, LOG_ERROR, "%s", queue->damage->text);
    }
}

void queue_forget_damage(struct queue *queue)
{
    queue->broker->damaged_queue_count -= queue->damage != NULL;
    free(queue->damage);
    queue->damage = NULL;
}

static void dismiss_consumers(struct reader *reader)
{
    for (struct consumer *consumer; (consumer = list_first(&reader->consumers, struct consumer, link));)
        consumer_dismiss(consumer);
}

static void serve(struct reader *reader)
{
    reader->queue->steps_left = STEPS_PER_RUN;
    if (reader->retries.count)
        retry_bury(reader);
    reader->queue->steps_left = STEPS_PER_RUN;
    dispatch(reader);
}

/* Dispatch comes before the limits: what a waiting consumer takes never counts against them. */
static void work(struct queue *queue)
{
    if (queue->delay) {
        queue->steps_left = STEPS_PER_RUN;
        delay_release(queue);
    }
    if (queue->settings.type == QUEUE_STREAM) {
        list_each (reader, &queue->stream_readers, struct reader, link)
            serve(reader);
        stream_retain(queue);
        return;
    }
    serve(&queue->reader);
    queue->steps_left = STEPS_PER_RUN;
    expiry_enforce(queue);
}

void queue_run(struct queue *queue)
{
    link_remove(&queue->awake);
    queue->runs++;
    if (likely(!queue->damage)) {
        work(queue);
        if (unlikely(!list_empty(&queue->scans)))
            scan_step_all(queue);
    } else {
        scan_fail_all(queue, queue->damage);
        dismiss_consumers(&queue->reader);
        list_each_safe (reader, &queue->stream_readers, struct reader, link) {
            dismiss_consumers(reader);
            if (reader->kind == READER_PRIVATE)
                stream_close_reader(reader);
        }
    }
    cache_fit(queue);
    activity_record(queue);
    queue_wake_at(queue, abandoned_at(queue));
}

bool queue_shows_attempts(const struct queue *queue)
{
    const struct queue_settings *settings = &queue->settings;
    return settings->type != QUEUE_CLASSIC || settings->delivery_limit != UNLIMITED ||
           settings->retry_min != UNLIMITED || settings->consumer_timeout != UNLIMITED;
}

struct hash128 queue_hash_key(const struct field *key)
{
    char digits[24];
    if (key->kind == FIELD_TEXT || key->kind == FIELD_BYTES)
        return hash_bytes_128(key->bytes, 0);
    if (key->kind != FIELD_INTEGER)
        return hash_bytes_128(key->encoded, 1);
    snprintf(digits, sizeof digits, "%" PRId64, key->integer);
    return hash_bytes_128(slice_of_string(digits), 0);
}
