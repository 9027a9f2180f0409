#include "core/queue/dispatch.h"

#include "core/queue/group.h"
#include "core/queue/queue.h"
#include "core/queue/retry.h"
#include "core/selector/selector.h"

enum {
    LAPSED_MAX = 65536,
    URGENT_STREAK_MAX = 2, /* as in RabbitMQ's quorum queues, so that normal messages are not starved */
    ONE_MESSAGE = 1000,    /* of allowance */
    BURST_MS = 10,
};

/* What came of looking for a message for one consumer. */
enum look {
    LOOK_NOTHING,
    LOOK_DELIVERED,
    LOOK_AGAIN, /* a message was passed over, and the next may do */
    LOOK_LATER, /* the queue will be woken when there is an answer */
};

static void deliver(struct consumer *consumer, const struct claim *claim, const struct entry *entry,
                    const struct retry *retry)
{
    struct reader *reader = consumer->reader;
    struct queue *queue = reader->queue;
    uint64_t sequence = place_sequence(claim->place);
    struct delivery delivery = {
        .message = entry->message,
        .claim = claim,
        .arrived_at = entry->time,
        .position = entry->position,
        .sequence = sequence,
        .attempts = retry ? retry->attempts : 0,
        .redelivered = retry || sequence < reader_track(reader, claim->place)->mark.recovered,
        .shows_offset = reader->kind != READER_OF_QUEUE,
        .shows_attempts = retry && queue_shows_attempts(queue),
    };
    if (claim->durable && reader->kind != READER_PRIVATE)
        delivery.position = max_u64(delivery.position, reader_mark_delivery(reader, claim->place));
    queue->counters.delivered++;
    queue->counters.acknowledged += consumer->no_ack;
    queue->counters.redelivered += delivery.redelivered;
    reader_hold(reader, claim);
    if (!consumer->no_ack)
        delivery.lease = lease_create(consumer, claim);
    consumer->settles_delivery = consumer->no_ack;
    consumer->ops->deliver(consumer, &delivery);
    if (consumer->settles_delivery)
        reader_settle(reader, claim);
}

/* Those that came back are exempt from the limit, or nothing would ever bring the count down. They may wait
 * behind a new message, so while none is held, one more may always go. */
static bool is_at_limit(const struct reader *reader)
{
    return reader->held &&
           max_u64(reader->held, reader->retries.count) >= reader->queue->broker->options.max_unsettled;
}

static enum look pass_over(struct consumer *consumer, const struct claim *claim)
{
    struct reader *reader = consumer->reader;
    if (reader->kind == READER_PRIVATE) {
        reader_hold(reader, claim);
        reader_settle(reader, claim);
    } else {
        number_set_remove(&consumer->unseen[place_lane(claim->place)], place_sequence(claim->place));
    }
    return LOOK_AGAIN;
}

/* Goes on with the group of a message that was just delivered, for as long as nothing stands in the way. */
APART static void deliver_run(struct consumer *consumer, struct claim last)
{
    struct reader *reader = consumer->reader;
    if (consumer->selector || reader->queue->settings.max_rate != UNLIMITED)
        return;
    for (place_t place; consumer->ops->has_room(consumer) && group_find_follower(reader, &last, &place);) {
        const struct retry *retry = retry_find(reader, place);
        const struct entry *entry = lane_entry(reader_track(reader, place)->lane, place_sequence(place));
        if (!entry || (!retry && is_at_limit(reader)) || expiry_has_passed(reader->queue, entry))
            return;
        last = reader_claim(reader, place, entry);
        deliver(consumer, &last, entry, retry);
    }
}

static enum look look_at(struct consumer *consumer, struct track *track, place_t place)
{
    struct reader *reader = consumer->reader;
    const struct retry *retry = retry_find(reader, place);
    if (!retry && unlikely(is_at_limit(reader)))
        return LOOK_NOTHING;
    const struct entry *entry = lane_entry(track->lane, place_sequence(place));
    if (unlikely(!entry))
        return LOOK_LATER;
    struct claim claim = reader_claim(reader, place, entry);

    if (unlikely(entry->time < reader->not_before)) {
        reader_hold(reader, &claim);
        reader_settle(reader, &claim);
        return LOOK_AGAIN;
    }
    if (unlikely(reader->queue->has_expiring) &&
        (expiry_has_passed(reader->queue, entry) || (retry && expiry_is_immediate(reader->queue, entry)))) {
        reader_hold(reader, &claim);
        retry_doom(reader, &claim, DEATH_EXPIRED);
        return LOOK_AGAIN;
    }
    /* The turn comes before the selector: a group stays in order even if nobody wants its first message. */
    if (unlikely(claim.group)) {
        enum group_answer answer = group_enter(reader, &claim, entry->message);
        if (answer != GROUP_GO_AHEAD)
            return answer == GROUP_PARKED ? LOOK_AGAIN : LOOK_NOTHING;
    }
    if (unlikely(consumer->selector) && !selector_matches(consumer->selector, entry->message))
        return pass_over(consumer, &claim);
    deliver(consumer, &claim, entry, retry);
    if (unlikely(claim.group) && consumer->takes_runs)
        deliver_run(consumer, claim);
    return LOOK_DELIVERED;
}

/* The first offered message that the consumer's selector has not turned down, or the lane's end. */
static uint64_t first_unseen(struct track *track, struct number_set *unseen)
{
    uint64_t end = track->lane->end;
    for (;;) {
        uint64_t member = number_set_next(unseen, 0);
        if (member >= end)
            return end;
        uint64_t offered = lane_next(track->lane, number_set_next(&track->offered, member));
        if (offered == member)
            return member;
        number_set_remove_range(unseen, member, offered);
    }
}

static enum look look_in_lane(struct consumer *consumer, size_t lane)
{
    struct track *track = consumer->reader->tracks[lane];
    if (!track || !track->lane->count)
        return LOOK_NOTHING;
    uint64_t sequence = track_first(track, &track->offered);
    if (unlikely(consumer->selector))
        sequence = first_unseen(track, &consumer->unseen[lane]);
    return sequence < track->lane->end ? look_at(consumer, track, place_of(lane, sequence)) : LOOK_NOTHING;
}

static enum look look_in_lanes(struct consumer *consumer)
{
    struct reader *reader = consumer->reader;
    size_t count = reader->queue->lane_count;
    bool from_lowest = reader->urgent_streak >= URGENT_STREAK_MAX && queue_shares_lanes(reader->queue);
    for (size_t i = 0; i < count; i++) {
        size_t lane = from_lowest ? i : count - 1 - i;
        enum look look = look_in_lane(consumer, lane);
        if (look == LOOK_DELIVERED)
            reader->urgent_streak =
                lane ? (uint32_t)min_u64(reader->urgent_streak + 1, URGENT_STREAK_MAX) : 0;
        if (look != LOOK_NOTHING)
            return look;
    }
    return LOOK_NOTHING;
}

/* A quorum queue prefers a consumer of higher priority, once the active one has finished what it has. */
static void elect(struct reader *reader)
{
    struct consumer *active = reader->active;
    struct consumer *best = active;
    bool by_priority = reader->queue->settings.type != QUEUE_CLASSIC;
    int64_t now = broker_now(reader->queue->broker);
    list_each (consumer, &reader->consumers, struct consumer, link) {
        bool outranks =
            best && by_priority && consumer->priority > best->priority && consumer->overdue_until <= now;
        if (!consumer->fetches && (!best || outranks))
            best = consumer;
    }
    if (best == active)
        return;
    if (active) {
        link_remove(&active->turn);
        if (active->unsettled)
            return;
    }
    reader->active = best;
    consumer_join_line(best);
}

/* A consumer that let a lease lapse stands back for a while, if another could take the message. */
APART static bool stands_back(const struct consumer *consumer)
{
    struct reader *reader = consumer->reader;
    int64_t now = broker_now(reader->queue->broker);
    if (consumer->overdue_until <= now || consumer == reader->active)
        return false;
    list_each (other, &reader->consumers, struct consumer, link) {
        if (other->overdue_until <= now && !other->fetches) {
            queue_wake_at(reader->queue, consumer->overdue_until);
            return true;
        }
    }
    return false;
}

static bool has_room(struct consumer *consumer)
{
    if (consumer->fetches)
        return !consumer->polls || consumer->ops->has_room(consumer);
    return (!consumer->prefetch || consumer->unsettled < consumer->prefetch) &&
           consumer->lapsed < LAPSED_MAX && consumer->ops->has_room(consumer);
}

static bool rate_allows(struct reader *reader)
{
    int64_t rate = reader->queue->settings.max_rate;
    int64_t now = broker_now(reader->queue->broker);
    int64_t elapsed = min_i64(now - reader->allowance_time, 1000);
    reader->allowance = min_i64(reader->allowance + elapsed * rate, max_i64(ONE_MESSAGE, rate * BURST_MS));
    reader->allowance_time = now;
    if (reader->allowance >= ONE_MESSAGE)
        return true;
    queue_wake_at(reader->queue, now + (ONE_MESSAGE - reader->allowance + rate - 1) / rate);
    return false;
}

/* Consumers for which there is nothing go into `aside`. Returns whether the answer is yet to come. */
HOT static bool serve_line(struct reader *reader, struct list *aside)
{
    struct queue *queue = reader->queue;
    bool is_limited = queue->settings.max_rate != UNLIMITED;
    for (struct consumer *consumer; (consumer = list_first(&reader->line, struct consumer, turn));) {
        if (!has_room(consumer)) {
            link_remove(&consumer->turn);
            continue;
        }
        if (unlikely(is_limited) && !rate_allows(reader))
            return false;
        if (!queue_may_work(queue))
            return true;
        bool is_held_back = unlikely(consumer->overdue_until) && stands_back(consumer);
        enum look look = is_held_back ? LOOK_NOTHING : look_in_lanes(consumer);
        if (look == LOOK_LATER)
            return true;
        if (look == LOOK_NOTHING) {
            if (!consumer->selector && !is_held_back && !reader->selecting)
                return false;
            list_move_to_end(aside, &consumer->turn);
        } else if (look == LOOK_DELIVERED) {
            reader->allowance -= is_limited ? ONE_MESSAGE : 0;
            if (consumer->fetches) {
                /* A poll keeps its turn, so that it gets a batch. */
                if (!consumer->polls)
                    consumer_dismiss(consumer);
            } else if (consumer->turn.next != &reader->line.ring) {
                link_remove(&consumer->turn);
                consumer_join_line(consumer);
            }
        }
    }
    return false;
}

/* They keep their turns: each goes back ahead of the others of its priority. */
static void rejoin(struct reader *reader, struct list *aside)
{
    struct list behind;
    list_init(&behind);
    list_splice(&behind, &reader->line);
    list_splice(&reader->line, aside);
    for (struct consumer *consumer; (consumer = list_pop(&behind, struct consumer, turn));)
        consumer_join_line(consumer);
}

void dispatch(struct reader *reader)
{
    struct list aside;
    list_init(&aside);
    if (reader->queue->settings.single_active_consumer)
        elect(reader);
    bool is_pending = likely(!reader->queue->paused) && serve_line(reader, &aside);
    if (!list_empty(&aside))
        rejoin(reader, &aside);
    /* Fetches that do not wait have the lowest priority, so they are at the end of the line. */
    for (struct consumer *last; !is_pending && (last = list_last(&reader->line, struct consumer, turn)) &&
                                last->priority == PRIORITY_OF_FETCH;)
        consumer_dismiss(last);
}
