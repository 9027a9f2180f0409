/* What the broker may and must do, worked out from what its clients did and saw, and from the clock.
 *
 * A station is a queue and, perhaps, a dead-letter target of its own. A copy is one message in one station.
 * It only ever moves forward:
 *
 *     UNBORN -> SOURCE -> TARGET -> GONE
 *
 * Clients cannot see all moves (a message expires, a crash undoes an ack), so the model keeps the set of
 * places where each copy may be. Time and crashes widen the set, and what clients see narrows it. A delivery
 * from outside the set is a failure, and so is a set that comes out empty.
 *
 * Events are numbered by steps. A promise that a client has seen covers the events up to some step, and a
 * crash brings back every place that was left after the last promise. */
#pragma once

#include "core/queue/consumer.h"
#include "report.h"
#include "scenario.h"

enum spot { UNBORN, SOURCE, TARGET, GONE, SPOT_COUNT };

/* A step that has not come. */
#define STILL UINT64_MAX

/* A copy's time in one queue. */
struct stay {
    bool durable;
    uint64_t entered_from, entered_by; /* the steps between which it joined the line */
    int64_t not_before;                /* it must not be delivered sooner */
    int64_t ready_by;                  /* while `waiting` */
    bool waiting;                      /* for its delay or a retry, as far as anyone can tell */
    bool held;
    bool condemned;     /* it may be on its way out: the target takes it when it has room */
    uint64_t doomed_at; /* not 0: it surely is, since this step */

    bool delivered, seen; /* by this process; by a client, through the gate */
    bool survived;        /* a restart */
    uint32_t least_attempts, most_attempts, promised_attempts;
    uint64_t returned_at; /* a step */
};

struct copy {
    struct letter letter;
    struct station *station;
    uint64_t left_at[SPOT_COUNT]; /* STILL if it may be there now; 0 if it cannot be, even after a crash */
    uint64_t promised;            /* the last step that a promise about this copy covers */
    uint64_t urgent_at;           /* the last step of its own that any plain reply covers */
    struct stay stays[2];
    int64_t published_at, due;
    int64_t life, expires_from, expires_by;
    bool drifts;    /* the broker may have moved it on by itself */
    int64_t offset; /* in a stream, once it is known; else -1 */
    size_t number;  /* among all copies */
};

/* Something that clients turn on and off, such as that a queue exists. */
struct fact {
    bool value;
    uint64_t changed_at;
};

struct model_queue {
    char name[16];
    struct plan plan;
    struct fact exists;
    struct list takers; /* oldest first */
    int64_t last_used;
    uint32_t urgent_streak; /* deliveries in a row from a quorum queue's high lane */
    bool has_lapsed;        /* which passes the turn of a single active consumer on */
    int64_t paced_until;    /* microseconds: when the deliveries so far are paid for, at its rate */
};

struct dedup_key {
    int64_t surely_until, perhaps_until;
    struct copy *copy; /* that set `surely_until` */
};

struct station {
    struct model_queue queues[2];
    struct fact bound; /* to the fan exchange */
    struct filter binding_filter;
    struct dedup_key keys[DEDUP_KEYS];
    ARRAY_OF(struct copy *) copies; /* in the order of publishing; finished ones stay only in a stream */
    uint64_t closed_at;             /* the step at which it was deleted */
    size_t owner;                   /* the client that declared it */
};

/* A consumer. */
struct taker {
    struct station *station;
    enum spot spot;
    struct subscription subscription;
    uint32_t holds; /* that have not lapsed */
    bool paused;
    int64_t overdue_until; /* after a lapse, others go first */
    struct link link;
    size_t number; /* for the trace */
    size_t next;   /* for a stream's reader: the first copy that it has not passed */
};

/* A lease. */
struct hold {
    struct copy *copy; /* NULL if settling it changes nothing */
    struct taker *taker;
    int64_t deadline;
    bool lapsed;
};

/* A transaction took this copy out of this place. */
struct effect {
    uint64_t transaction;
    struct copy *copy;
    enum spot from;
};

struct model {
    struct report *report;
    int64_t now;
    uint64_t step;
    uint64_t answered, promised; /* the steps that a plain reply covers, and one that promises acks too */
    uint32_t max_unsettled;
    bool impaired; /* the disk has misbehaved, so the broker need not make progress */
    ARRAY_OF(struct station *) stations;
    ARRAY_OF(struct copy *) copies;
    ARRAY_OF(struct effect) effects; /* since the last restart */
};

static inline struct model_queue *queue_at(struct station *station, enum spot spot)
{
    return &station->queues[spot - SOURCE];
}

static inline struct stay *stay_at(struct copy *copy, enum spot spot)
{
    return &copy->stays[spot - SOURCE];
}

static inline const struct plan *plan_of(const struct station *station)
{
    return &station->queues[0].plan;
}

static inline bool station_has(const struct station *station, enum spot spot)
{
    return spot == SOURCE || plan_of(station)->dead_route != DEAD_NOWHERE;
}

static inline bool station_is_open(const struct station *station)
{
    return station->queues[0].exists.value;
}

static inline bool plan_is_durable(const struct plan *plan)
{
    return plan->durable && !plan->exclusive;
}

/* It reads a stream by itself, and takes nothing away. */
static inline bool taker_browses(const struct taker *taker)
{
    return plan_of(taker->station)->kind == KIND_STREAM && taker->subscription.start != START_GROUP;
}

static inline bool copy_may_be(const struct copy *copy, enum spot spot)
{
    return copy->left_at[spot] == STILL;
}

#define each_copy(item, station)                                                                             \
    for (struct copy **item##_at = (station)->copies.items, *(item);                                         \
         item##_at != (station)->copies.items + (station)->copies.count && ((item) = *item##_at);            \
         item##_at++)

static inline uint64_t copy_promised(const struct model *model, const struct copy *copy)
{
    uint64_t answered = copy->urgent_at <= model->answered ? copy->urgent_at : 0;
    return max_u64(max_u64(model->promised, copy->promised), answered);
}

/* model.c: copies and stations. */

void model_free(struct model *model);
_Noreturn void model_fail(const struct model *model, struct copy *copy, const char *finding);
bool copy_must_be(const struct copy *copy, enum spot spot);
void copy_allow(struct model *model, struct copy *copy, enum spot spot);
/* `finding` is the failure if that leaves no place. */
void copy_exclude(struct model *model, struct copy *copy, enum spot spot, const char *finding);
void copy_found(struct model *model, struct copy *copy, enum spot spot);
/* If it is at `from`, it goes to `to`. */
void copy_move(struct model *model, struct copy *copy, enum spot from, enum spot to);
/* It leaves the source: at once if there is no target, or else as soon as that takes it. */
void copy_discard(struct model *model, struct copy *copy);
/* The same may happen at any time from now on. */
void copy_endanger(struct model *model, struct copy *copy);
/* A client has been told that it came as far as `spot`. */
void copy_vouch(struct copy *copy, enum spot spot);

struct station *model_add_station(struct model *model, size_t slot, struct plan source, struct plan target);
void model_set_fact(struct model *model, struct fact *fact, bool value);
void model_delete_queue(struct model *model, struct station *station, enum spot spot);
void model_purge(struct model *model, struct station *station, enum spot spot);

/* model_limits.c: what expiry, length limits and retention allow, and the counts. */

/* Call it after time has passed or the station's line has grown, before the broker can act on that. */
void model_widen(struct model *model, struct station *station);
void model_set_time(struct model *model, int64_t now);
/* Whether the queue can be so full that it refuses `count` more messages of `bytes` in all. */
bool model_may_be_full(struct model *model, struct station *station, enum spot spot, uint64_t count,
                       uint64_t bytes);
void model_check_count(struct model *model, struct station *station, enum spot spot, uint64_t ready);
/* The broker has nothing left to do at this time. `ready` is its count for the source. */
void model_rest(struct model *model, struct station *station, uint64_t ready);

/* model_publish.c */

/* One letter on its way into one station. */
struct landing {
    struct station *station;
    uint64_t ready; /* the broker's count just after, or 0 */
    struct copy *copy;
};

void model_publish(struct model *model, const struct letter *letter, struct landing *landings, size_t count,
                   bool refused);

/* model_consume.c */

struct hold model_deliver(struct model *model, struct taker *taker, const struct delivery *delivery);
void model_settle(struct model *model, struct hold *hold, enum outcome outcome);
void model_lapse(struct model *model, struct hold *hold);
/* The taker has room, and was given nothing. */
void model_starve(struct model *model, struct taker *taker);
/* Whether the broker should give it a message now if there is one. */
bool model_is_hungry(const struct model *model, const struct taker *taker);
struct copy *model_identify(struct model *model, struct taker *taker, const struct message *message);

/* model_stream.c: the readers of a stream that are in no group. */

/* Makes `start_at` a value whose meaning the model knows. */
void model_start_reading(struct model *model, struct taker *taker, uint64_t choice);
struct copy *model_read(struct model *model, struct taker *taker, const struct delivery *delivery);
void model_read_all(struct model *model, struct taker *taker);
void model_note_offset(struct model *model, struct copy *copy, uint64_t offset);

/* model_crash.c */

/* The process has ended. */
void model_crash(struct model *model);
/* What the next one has of something that is `durable` or not. */
void model_recover_fact(struct model *model, struct fact *fact, bool durable, bool value, const char *name);
void model_lose_queue(struct model *model, struct station *station, enum spot spot);

/* What became of a copy when a twin of the recovered broker was drained. */
struct fate {
    enum spot delivered_from; /* UNBORN if it was not */
    bool drifted, may_be_unborn, must_be_unborn;
};

void model_learn(struct model *model, struct copy *copy, struct fate fate);
void model_check_transactions(struct model *model);
