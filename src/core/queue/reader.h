/* A reader hands a queue's messages to consumers and knows where each of them stands. A queue has one, and
 * what it settles leaves the queue. A stream has one for each group and each lone consumer, and keeps all.
 *
 * A message that the reader has not settled is in one of these states:
 *
 *     offered   waiting for a consumer
 *     parked    waiting for an earlier message of its group          (group.h)
 *     held      leased (lease.h), or waiting for a retry or for its dead-letter target (retry.h)
 */
#pragma once

#include "core/queue/consumer.h"
#include "core/queue/lane.h"

enum { PLACE_LANE_SHIFT = 56 };

static inline place_t place_of(size_t lane, uint64_t sequence)
{
    return (uint64_t)lane << PLACE_LANE_SHIFT | sequence;
}

static inline size_t place_lane(place_t place)
{
    return place >> PLACE_LANE_SHIFT;
}

static inline uint64_t place_sequence(place_t place)
{
    return place & (((uint64_t)1 << PLACE_LANE_SHIFT) - 1);
}

/* After a crash, whatever lies below the last logged mark may have been delivered. The mark runs a little
 * ahead of the deliveries, so that they seldom wait for it. */
struct delivery_mark {
    uint64_t recovered; /* the mark as recovery found it */
    uint64_t delivered; /* above all that has been delivered */
    uint64_t value, position;
    uint64_t previous, previous_position;
    uint64_t lead;
    int64_t moved_at;
};

/* A reader's view of one lane. The sets may still have numbers that the lane has lost. */
struct track {
    struct lane *lane;
    struct number_set unheld; /* offered or parked */
    struct number_set offered;
    struct number_set unsettled; /* only for a stream's group */
    uint64_t held_bytes, held_durable_bytes;
    struct delivery_mark mark;
};

enum reader_kind { READER_OF_QUEUE, READER_GROUP, READER_PRIVATE };

struct reader {
    struct object object; /* only a group's is durable: a queue's reader is part of the queue */
    struct queue *queue;
    enum reader_kind kind;
    struct track **tracks; /* one for each lane, or NULL where there is no lane yet */
    uint64_t held;

    struct list consumers;
    struct list line;        /* those that may have room, by priority and then by turn */
    struct consumer *active; /* with x-single-active-consumer */
    uint32_t selecting;      /* consumers with a selector */
    struct list leases;      /* whose consumers have stopped */
    uint32_t lease_count;

    struct map retries;  /* by place */
    struct list doomed;  /* retries on their way to the dead-letter target */
    struct list refused; /* those that it has refused, until `refused_until` */
    int64_t refused_until;
    struct map groups; /* by hash */
    uint64_t parked;

    uint32_t urgent_streak;            /* deliveries in a row from a quorum queue's high lane */
    int64_t allowance, allowance_time; /* with x-max-delivery-rate: thousandths of a message */

    /* Of a stream. */
    struct slice name;
    struct link link;
    int64_t not_before; /* it skips what arrived earlier */
};

void reader_init(struct reader *reader, struct queue *queue, enum reader_kind kind);

/* Dismisses its consumers, and cuts its leases loose. */
void reader_free(struct reader *reader);

void reader_add_track(struct reader *reader, size_t index, struct lane *lane);

static inline struct track *reader_track(const struct reader *reader, place_t place)
{
    return reader->tracks[place_lane(place)];
}

/* What the log calls it: 0 if nothing about it is logged. */
uint64_t reader_id(const struct reader *reader);

/* The lowest message in `set`, one of the track's own, or the lane's end. */
uint64_t track_first(struct track *track, const struct number_set *set);

struct claim reader_claim(const struct reader *reader, place_t place, const struct entry *entry);

static inline bool reader_holds(const struct reader *reader, place_t place)
{
    return !number_set_has(&reader_track(reader, place)->unheld, place_sequence(place));
}

/* From offered or parked to held, and back to offered. */
void reader_hold(struct reader *reader, const struct claim *claim);
void reader_unhold(struct reader *reader, const struct claim *claim);

/* From parked to offered. */
void reader_offer(struct reader *reader, place_t place);

/* The end of a held message, in the log too. */
void reader_settle(struct reader *reader, const struct claim *claim);

/* Applies OP_SETTLE: the end of `count` places, of which none is leased unless they have left a stream.
 * Returns how many messages left the queue. Afterwards, group_release_missing is due. */
uint64_t reader_settle_range(struct reader *reader, place_t first, uint64_t count, uint64_t bytes,
                             uint64_t durable_bytes);

/* Notes a delivery of a durable message, and returns the position that it must wait for. */
uint64_t reader_mark_delivery(struct reader *reader, place_t place);

/* Pulls the marks back to what was really delivered, when no delivery is near. */
void reader_withdraw_marks(struct reader *reader);

/* A new epoch: whatever is below the marks will be flagged as redelivered. */
void reader_begin_epoch(struct reader *reader);

/* Writes its marks, its retries and, for a group, what it has settled. */
void reader_save(const struct reader *reader, struct journal *out);
