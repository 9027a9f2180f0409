/* A broker: everything that it knows hangs off this struct, and one thread owns it.
 *
 * Its driver (the network loop, or a simulation) works in turns:
 *
 *     broker_set_time; hand it what clients sent and what the disk finished; broker_end_turn;
 *     send the output whose position is now durable; sleep until broker_next_turn or the next event.
 *
 * A position is the number of a log record. Whatever promises a change may leave the broker only once the
 * position of that change is durable. Publishes and deliveries come with their own positions; for any other
 * reply, broker_barrier covers all that has been changed so far. Position 0 is always durable. */
#pragma once

#include "base/map.h"
#include "base/pool.h"
#include "base/roster.h"
#include "core/access/access.h"
#include "core/history.h"
#include "core/journal/journal.h"
#include "store/store.h"

/* Past either, a subscriber's backlog drops its oldest messages. */
struct backlog_limit {
    uint64_t length, bytes;
};

struct broker_options {
    struct store_options store;
    uint64_t max_message_size; /* of a body */
    uint64_t memory_limit;     /* publishers are blocked while messages and tables take more */
    uint64_t cache_size;       /* messages beyond this, over all queues, wait on disk */
    uint64_t page_size;        /* how much a queue writes to disk or reads back at a time */
    uint64_t table_limit;      /* for all tables together: deduplication keys and the like */
    uint32_t max_unsettled;    /* messages of one queue that are delivered or waiting for a retry */
    uint32_t max_queues;
    uint32_t max_exchanges;
    uint32_t max_bindings;
    struct backlog_limit online_backlog, offline_backlog;
};

/* `machine_memory` is in bytes. */
struct broker_options broker_default_options(uint64_t machine_memory);

struct broker {
    struct broker_options options;
    const struct logger *logger;
    struct random *random;
    struct timers timers; /* `timers.now` is the broker's time, in milliseconds since 1970 */
    struct timers upkeep; /* those that log nothing, and so fire on a follower too */
    struct pool pool;
    uint64_t hash_seed; /* for maps whose keys clients choose */

    struct store store;
    struct journal journal; /* writes into the log */
    struct objects objects;
    uint64_t last_message_serial;

    struct access access;
    struct map vhosts;                                     /* by name */
    struct map tables;                                     /* those that belong to no other object, by name */
    struct map parameters;                                 /* the global ones */
    struct parameter_watcher *parameter_watcher;           /* or NULL */
    struct exchange_watcher *exchange_watcher;             /* or NULL */
    struct roster all_queues, all_exchanges, all_bindings; /* of every vhost, by their `listed` */
    uint32_t queue_count, exchange_count, binding_count;
    uint32_t damaged_queue_count;
    uint64_t table_bytes;
    struct router *router;
    struct reply_taker *reply_taker; /* NULL while nobody gives out reply addresses */
    struct map reported_arguments;   /* hashes of the unknown ones that have been logged */

    struct list awake_queues;  /* have work to do before this turn ends */
    struct list cached_queues; /* hold messages in memory */
    size_t cached_queue_count;
    struct {
        struct timer timer;
        ARRAY_OF(uint64_t) segments; /* the numbers of those that are being emptied */
    } rescue;

    struct roster connections; /* see client_each_connection */
    struct history history;    /* of all its queues together */
    struct list activities;
    struct timer activity_timer;

    struct list waiting_clients;
    uint64_t output_bytes; /* held for clients by the driver, which keeps this up to date */
    bool memory_alarm;
    uint64_t memory_peak; /* since memory was last given back to the system */
    struct timer tidy_timer;

    /* Within one publish or commit. */
    ARRAY_OF(struct queue *) overflowed;
    bool in_transaction;
    uint64_t transaction_position;

    bool stopping;
};

/* Recovers what is on the disk, or founds a new broker there. Blocks. The broker must stay at its address,
 * and the things handed in must outlive it. If this fails there is nothing to close. */
bool broker_open(struct broker *broker, const struct broker_options *options, struct disk *disk,
                 struct random *random, const struct logger *logger, int64_t now, struct error *error);

/* The same for a node of a cluster, as a recovery that does not end: its turns only write its log, spill and
 * take checkpoints, and clients may do no more than log in. */
bool broker_open_to_follow(struct broker *broker, const struct broker_options *options, struct disk *disk,
                           struct random *random, const struct logger *logger, int64_t now,
                           struct error *error);

static inline bool broker_is_following(const struct broker *broker)
{
    return broker->store.log.role == LOG_FOLLOWING;
}

/* While following: applies the next record of the log. If it makes no sense, the broker has failed. */
void broker_apply_next(struct broker *broker);

/* Once every record is applied: begins an epoch, with a record that says so. */
void broker_lead(struct broker *broker, uint32_t epoch);

/* The parts of opening and closing that touch no disk, for a rehearsal. */
void broker_init(struct broker *broker, const struct broker_options *options, struct disk *disk,
                 struct random *random, const struct logger *logger, int64_t now);
void broker_free(struct broker *broker);

/* Call it before closing the clients: their leaving then counts as no failed attempt and deletes no queue. */
void broker_begin_stop(struct broker *broker);

/* After every client has been closed: logs that what was not delivered is not to be flagged as redelivered.
 */
void broker_withdraw_marks(struct broker *broker);

/* After every client has been closed: makes everything durable, unless the broker has failed, and frees it.
 * Blocks. False if the broker has failed, now or earlier. */
bool broker_close(struct broker *broker, struct error *error);

/* `now` never goes back. */
static inline void broker_set_time(struct broker *broker, int64_t now)
{
    broker->timers.now = broker->upkeep.now = now;
}

static inline int64_t broker_now(const struct broker *broker)
{
    return broker->timers.now;
}

/* Delivers what can be delivered. The end of the turn does it anyway; call it sooner before an action that
 * should not overtake the deliveries owed for earlier ones. Never from a consumer's callback. */
void broker_dispatch(struct broker *broker);

/* Fires timers, delivers, spills, goes on with a checkpoint and hands the log to the disk. */
void broker_end_turn(struct broker *broker);

/* When the next turn is due even if nothing happens: perhaps now, perhaps NEVER. */
int64_t broker_next_turn(const struct broker *broker);

static inline uint64_t broker_durable(const struct broker *broker)
{
    return broker->store.log.durable;
}

static inline uint64_t broker_barrier(const struct broker *broker)
{
    return broker->store.log.barrier;
}

/* The position of whatever is logged next in this call. Wait for it only if something then is. */
static inline uint64_t broker_next_position(const struct broker *broker)
{
    return broker->store.log.open;
}

/* The barrier, after raising it over the acknowledgements so far. For a reply that promises those too. */
uint64_t broker_barrier_with_acks(struct broker *broker);

/* Why publishers are blocked, in words, or NULL. The driver must not publish meanwhile: see client_wait. */
static inline const char *broker_alarm(const struct broker *broker)
{
    return broker->store.disk_alarm ? "low on disk space" : broker->memory_alarm ? "low on memory" : NULL;
}

/* Not NULL once the disk has failed. Nothing more becomes durable, and the driver must stop. */
static inline const struct error *broker_failure(const struct broker *broker)
{
    return broker->store.failure.kind ? &broker->store.failure : NULL;
}
