/* A queue: lanes that store, one for each priority in use, and a reader that hands out.
 *
 * Whatever gives a queue something to do wakes it, and the work is done for all of that together, in
 * queue_run, before the turn ends. So no callback finds a queue halfway through a change, and a burst of
 * messages is delivered as a batch. */
#pragma once

#include "base/hash.h"
#include "core/queue/activity.h"
#include "core/queue/arguments.h"
#include "core/queue/cache.h"
#include "core/queue/dead_letter.h"
#include "core/queue/declare.h"
#include "core/queue/expiry.h"
#include "core/queue/reader.h"
#include "core/vhost.h"

/* Since the broker started. */
struct queue_counters {
    uint64_t published, duplicates, refused;
    uint64_t addressed; /* routed to it by its name, through the default exchange */
    uint64_t delivered, redelivered;
    uint64_t acknowledged; /* a delivery that needs no acknowledgement counts too */
    uint64_t purged;
    uint64_t dead_lettered[DEATH_COUNT];
    uint64_t dropped[DEATH_COUNT]; /* for want of a dead-letter target, or as a stream's retention says */
};

struct queue {
    struct object object;
    struct broker *broker;
    struct vhost *vhost;
    struct slice name;
    struct list bindings; /* those that lead here */
    uint64_t route_stamp; /* the router's */

    struct lane **lanes; /* by priority; NULL where there is none yet */
    uint32_t lane_count;
    struct reader reader;
    struct list stream_readers;
    struct delay *delay; /* NULL until a message is delayed */
    struct table *table; /* see table_of_queue; NULL until it has a row */

    struct list scans;
    struct redrive *redrive; /* the latest, or NULL */

    struct link awake;
    struct timer timer;
    uint32_t steps_left; /* of its share of this turn */
    bool has_expiring;
    int64_t expiry_due; /* no ready message in memory expires before this */
    int64_t used_at;    /* for x-expires */

    struct link cached;
    uint32_t pages_writing, pages_loading;
    uint32_t runs;            /* so far; it may wrap */
    bool is_spilling;         /* it waits for the disk to take messages off its hands */
    int64_t unreadable_until; /* after a read that may work another time */
    struct error *damage;     /* not NULL: it has stopped delivering */

    struct link listed;
    struct slice arguments;
    const struct policy *policy, *operator_policy; /* each of these three may be NULL */
    struct override *override;
    struct queue_settings settings; /* those in effect: see tuning.h */
    bool durable, auto_delete;      /* as declared */
    bool paused;
    bool has_exclusive_consumer;
    bool is_backlog;         /* of subscribers: where it has no length limit of its own, the broker's apply */
    struct session *session; /* the one whose own queue it is, or NULL */
    struct client *owner;    /* of an exclusive queue */
    struct link owned;
    uint32_t consumer_count;
    struct queue_counters counters;
    struct activity *activity;
    uint64_t pending_count, pending_bytes; /* while a transaction is checked: what it would add */
};

extern const struct object_type queue_object_type;

/* NULL if there is none. */
struct queue *queue_find(const struct vhost *vhost, struct slice name);

/* The name must be free and the arguments good. It logs nothing. */
struct queue *queue_create(struct vhost *vhost, const struct queue_declaration *declaration);

/* Deletes it, with its bindings. */
void queue_remove(struct queue *queue);

/* Makes the lane if it is the first time. NULL if the queue has no such priority. */
struct lane *queue_lane(struct queue *queue, size_t index);

/* A message on its way into one or more queues. */
struct arrival {
    struct message *message;
    bool stays_durable;  /* it comes from a queue where it was, whatever its delivery mode */
    bool is_logged;      /* the message is in the open record already */
    uint64_t not_before; /* it is delivered only once this position is durable */
    uint64_t position;   /* set once a queue has logged it */
};

static inline bool queue_keeps(const struct queue *queue, const struct arrival *arrival)
{
    return object_is_durable(&queue->object) &&
           (arrival->message->flags & MESSAGE_PERSISTENT || queue->settings.type != QUEUE_CLASSIC ||
            arrival->stays_durable);
}

/* Logs the message, if that is not done, for an operation that follows. */
void arrival_log(struct arrival *arrival, struct journal *journal);

/* Adds it, whatever the limits. It delivers nothing and routes nothing. */
void queue_add(struct queue *queue, struct arrival *arrival);

/* Applies OP_ENQUEUE. */
void queue_append(struct queue *queue, place_t place, const struct entry *entry);

/* In recovery: the lane has no messages from its end up to `sequence`. */
void queue_skip_to(struct queue *queue, size_t lane, uint64_t sequence);

uint64_t queue_ready_bytes(const struct queue *queue);

/* Whether so much more would put it past its length limits. */
bool queue_would_overflow(const struct queue *queue, uint64_t count, uint64_t bytes);

static inline bool queue_refuses(const struct queue *queue, const struct message *message)
{
    return unlikely(queue->settings.overflow != OVERFLOW_DROP_HEAD) &&
           queue_would_overflow(queue, 1, message->body_length);
}

/* Removes all that is neither leased nor owed to a dead-letter target, and returns the count. */
uint64_t queue_clear(struct queue *queue);

static inline void queue_wake(struct queue *queue)
{
    list_include(&queue->broker->awake_queues, &queue->awake);
}

/* Each run must ask again for the times that it still needs. */
void queue_wake_at(struct queue *queue, int64_t time);

void queue_run(struct queue *queue);

/* Asked before each step of a run. False once the queue has had its share; it is then woken again. */
static inline bool queue_may_work(struct queue *queue)
{
    if (likely(queue->steps_left)) {
        queue->steps_left--;
        return true;
    }
    queue_wake(queue);
    return false;
}

/* The same for a step that moves a message, which also waits while the disk is behind. */
bool queue_may_move(struct queue *queue);

/* For pages. Damage stops the queue; any other failure only makes it pause. */
bool queue_may_read(struct queue *queue);
void queue_note_unreadable(struct queue *queue, const struct error *error);
void queue_forget_damage(struct queue *queue);

/* A quorum queue without x-max-priority has a normal and a high lane, which share its consumers. */
static inline bool queue_shares_lanes(const struct queue *queue)
{
    return queue->settings.type == QUEUE_QUORUM && queue->settings.max_priority == UNLIMITED;
}

/* Whether redeliveries carry x-delivery-count. A plain classic queue adds nothing to a message. */
bool queue_shows_attempts(const struct queue *queue);

/* For group and deduplication ids: the same for a number and its digits. */
struct hash128 queue_hash_key(const struct field *key);

/* What OP_PAGE has in place of a priority, for a page of the last OP_RUN. */
enum { LANE_OF_LAST_RUN = 256 };

/* Writes the durable messages of a lane: by naming the page where that is on disk, or else in full. */
void queue_save_lane(const struct lane *lane, size_t index, struct journal *out);

/* Whoever knows the name of such a queue can answer into it, so no list shows it. */
static inline bool queue_takes_direct_replies(const struct queue *queue)
{
    return slice_starts_with(queue->name, SLICE(DIRECT_REPLY_TO "."));
}
