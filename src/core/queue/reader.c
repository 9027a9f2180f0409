#include "core/queue/reader.h"

#include "core/queue/group.h"
#include "core/queue/queue.h"
#include "core/queue/retry.h"

enum { LEAD_MIN = 16, LEAD_MAX = 8192, LEAD_GROWS_WITHIN_MS = 50 };

void reader_init(struct reader *reader, struct queue *queue, enum reader_kind kind)
{
    *reader = (struct reader){.queue = queue, .kind = kind, .groups.seed = queue->broker->hash_seed};
    reader->tracks = memory_zeroed(queue->lane_count * sizeof(struct track *));
    list_init(&reader->consumers);
    list_init(&reader->line);
    list_init(&reader->leases);
    list_init(&reader->doomed);
    list_init(&reader->refused);
}

void reader_free(struct reader *reader)
{
    for (struct consumer *consumer; (consumer = list_first(&reader->consumers, struct consumer, link));)
        consumer_dismiss(consumer);
    for (struct lease *lease; (lease = list_pop(&reader->leases, struct lease, link));) {
        timer_stop(&lease->broker->timers, &lease->deadline);
        lease->reader = NULL;
    }
    retry_free_all(reader);
    group_free_all(reader);
    for (size_t i = 0; i < reader->queue->lane_count; i++) {
        struct track *track = reader->tracks[i];
        if (!track)
            continue;
        number_set_free(&track->unheld);
        number_set_free(&track->offered);
        number_set_free(&track->unsettled);
        free(track);
    }
    free(reader->tracks);
}

void reader_add_track(struct reader *reader, size_t index, struct lane *lane)
{
    reader->tracks[index] = memory_new(struct track);
    reader->tracks[index]->lane = lane;
}

uint64_t reader_id(const struct reader *reader)
{
    return reader->kind == READER_OF_QUEUE ? reader->queue->object.id : reader->object.id;
}

static void forget_range(struct track *track, uint64_t from, uint64_t end)
{
    number_set_remove_range(&track->unheld, from, end);
    number_set_remove_range(&track->offered, from, end);
}

uint64_t track_first(struct track *track, const struct number_set *set)
{
    for (;;) {
        uint64_t member = number_set_next(set, 0);
        if (member >= track->lane->end)
            return track->lane->end;
        uint64_t present = lane_next(track->lane, member);
        if (likely(present == member))
            return member;
        forget_range(track, member, present);
    }
}

struct claim reader_claim(const struct reader *reader, place_t place, const struct entry *entry)
{
    const struct message *message = entry->message;
    bool locks = message->flags & MESSAGE_GROUPED && reader->kind != READER_PRIVATE &&
                 !reader->queue->settings.ignores_groups;
    return (struct claim){place, locks ? group_of(message) : 0, message->body_length, entry->durable};
}

void reader_hold(struct reader *reader, const struct claim *claim)
{
    struct track *track = reader_track(reader, claim->place);
    number_set_remove(&track->unheld, place_sequence(claim->place));
    number_set_remove(&track->offered, place_sequence(claim->place));
    reader->held++;
    track->held_bytes += claim->body_length;
    track->held_durable_bytes += claim->durable ? claim->body_length : 0;
}

static void stop_holding(struct reader *reader, const struct claim *claim)
{
    struct track *track = reader_track(reader, claim->place);
    reader->held--;
    track->held_bytes -= claim->body_length;
    track->held_durable_bytes -= claim->durable ? claim->body_length : 0;
}

void reader_offer(struct reader *reader, place_t place)
{
    number_set_add(&reader_track(reader, place)->offered, place_sequence(place));
    if (reader->selecting) {
        list_each (consumer, &reader->consumers, struct consumer, link) {
            if (consumer->selector)
                number_set_add(&consumer->unseen[place_lane(place)], place_sequence(place));
        }
    }
    queue_wake(reader->queue);
}

APART void reader_unhold(struct reader *reader, const struct claim *claim)
{
    stop_holding(reader, claim);
    number_set_add(&reader_track(reader, claim->place)->unheld, place_sequence(claim->place));
    reader_offer(reader, claim->place);
    expiry_look_again(reader->queue);
}

void reader_settle(struct reader *reader, const struct claim *claim)
{
    struct track *track = reader_track(reader, claim->place);
    uint64_t sequence = place_sequence(claim->place);
    uint64_t durable_bytes = claim->durable ? claim->body_length : 0;
    stop_holding(reader, claim);
    if (reader->kind == READER_OF_QUEUE)
        lane_remove_one(track->lane, sequence, claim->body_length, durable_bytes);
    else if (reader->kind == READER_GROUP)
        number_set_remove(&track->unsettled, sequence);
    if (claim->durable && reader->kind != READER_PRIVATE)
        journal_settle(&reader->queue->broker->journal, reader_id(reader), claim->place, 1, durable_bytes);
    if (unlikely(reader->retries.count))
        retry_forget(reader, claim->place);
    if (unlikely(claim->group))
        group_leave(reader, claim);
}

uint64_t reader_settle_range(struct reader *reader, place_t first, uint64_t count, uint64_t bytes,
                             uint64_t durable_bytes)
{
    struct track *track = reader_track(reader, first);
    uint64_t from = place_sequence(first);
    retry_forget_range(reader, first, count);
    forget_range(track, from, from + count);
    if (reader->kind == READER_GROUP)
        number_set_remove_range(&track->unsettled, from, from + count);
    if (reader->kind != READER_OF_QUEUE)
        return 0;
    list_each (other, &reader->queue->stream_readers, struct reader, link)
        reader_settle_range(other, first, count, 0, 0);
    return lane_remove(track->lane, from, from + count, bytes, durable_bytes);
}

APART static void write_mark(struct journal *out, const struct reader *reader, size_t lane)
{
    struct buffer *fields = journal_begin(out, OP_MARK, reader_id(reader));
    journal_put_place(fields, place_of(lane, reader->tracks[lane]->mark.value));
}

uint64_t reader_mark_delivery(struct reader *reader, place_t place)
{
    struct delivery_mark *mark = &reader_track(reader, place)->mark;
    uint64_t sequence = place_sequence(place);
    struct broker *broker = reader->queue->broker;
    struct log *log = &broker->store.log;
    mark->delivered = max_u64(mark->delivered, sequence + 1);
    if (unlikely(sequence + mark->lead / 2 >= mark->value)) {
        bool is_busy = broker_now(broker) - mark->moved_at < LEAD_GROWS_WITHIN_MS;
        mark->lead = is_busy ? min_u64(max_u64(mark->lead * 2, LEAD_MIN), LEAD_MAX) : LEAD_MIN;
        mark->moved_at = broker_now(broker);
        mark->previous = mark->value;
        mark->previous_position = mark->position;
        mark->value = max_u64(mark->value, sequence + 1 + mark->lead);
        write_mark(&broker->journal, reader, place_lane(place));
        mark->position = log->open;
    }
    uint64_t position = sequence < mark->previous ? mark->previous_position : mark->position;
    log_raise_barrier_to(log, position);
    return position;
}

void reader_withdraw_marks(struct reader *reader)
{
    for (size_t i = 0; i < reader->queue->lane_count; i++) {
        struct delivery_mark *mark = reader->tracks[i] ? &reader->tracks[i]->mark : NULL;
        if (!mark || mark->value <= mark->delivered)
            continue;
        mark->value = mark->delivered;
        mark->previous = min_u64(mark->previous, mark->value);
        mark->lead = 0;
        write_mark(&reader->queue->broker->journal, reader, i);
    }
}

void reader_begin_epoch(struct reader *reader)
{
    for (size_t i = 0; i < reader->queue->lane_count; i++) {
        struct track *track = reader->tracks[i];
        if (!track)
            continue;
        uint64_t value = min_u64(track->mark.value, track->lane->end);
        track->mark =
            (struct delivery_mark){.recovered = value, .delivered = value, .value = value, .previous = value};
    }
}

static void save_settled(const struct reader *reader, const struct number_set *unsettled, struct journal *out)
{
    for (uint64_t from = 0, end; (from = number_set_next_absent(unsettled, from)) != UINT64_MAX; from = end) {
        end = number_set_next(unsettled, from);
        journal_settle(out, reader_id(reader), from, end - from, 0);
    }
}

void reader_save(const struct reader *reader, struct journal *out)
{
    if (reader->kind == READER_GROUP)
        save_settled(reader, &reader->tracks[0]->unsettled, out);
    for (size_t i = 0; i < reader->queue->lane_count; i++) {
        if (reader->tracks[i] && reader->tracks[i]->mark.value)
            write_mark(out, reader, i);
    }
    retry_save_all(reader, out);
}
