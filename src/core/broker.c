#include "core/broker.h"

#include <inttypes.h>

#include "core/client.h"
#include "core/journal/replay.h"
#include "core/journal/snapshot.h"
#include "core/parameter.h"
#include "core/policy/policy.h"
#include "core/queue/queue.h"
#include "core/routing/router.h"
#include "core/session/session.h"
#include "core/table.h"

enum {
    TIMERS_PER_TURN = 8192,
    /* A dead letter wakes another queue, whose turn would otherwise wait for the next poll. */
    DISPATCH_ROUNDS = 3,
    TIDY_AFTER_MS = 1000,
    ALARM_POLL_MS = 20,
};

#define TIDY_GAIN (2 * MiB)

struct broker_options broker_default_options(uint64_t machine_memory)
{
    return (struct broker_options){
        .store = {.log_file_size = 32 * MiB,
                  .segment_size = 32 * MiB,
                  .disk_reserve = DISK_RESERVE_AUTOMATIC,
                  .write_backlog = 8 * MiB},
        .max_message_size = 128 * MiB,
        .memory_limit = machine_memory / 5 * 2,
        .cache_size = min_u64(32 * MiB, machine_memory / 8),
        .page_size = 512 * KiB,
        .table_limit = machine_memory / 5,
        .max_unsettled = 1 << 18,
        .max_queues = 1000000,
        .max_exchanges = 1000000,
        .max_bindings = 10000000,
        .online_backlog = {1000000, GiB},
        .offline_backlog = {100000, 256 * MiB},
    };
}

void broker_free(struct broker *broker)
{
    access_free(broker);
    object_destroy_all(broker, &broker->vhosts, struct vhost);
    object_destroy_all(broker, &broker->tables, struct table);
    object_destroy_all(broker, &broker->parameters, struct parameter);
    store_close(&broker->store);
    router_free(broker->router);
    map_free(&broker->objects.by_id);
    map_free(&broker->reported_arguments);
    history_free(&broker->history);
    free(broker->rescue.segments.items);
    free(broker->overflowed.items);
    timers_free(&broker->timers);
    timers_free(&broker->upkeep);
    pool_trim(&broker->pool);
}

void broker_init(struct broker *broker, const struct broker_options *options, struct disk *disk,
                 struct random *random, const struct logger *logger, int64_t now)
{
    *broker = (struct broker){.options = *options, .logger = logger, .random = random};
    broker_set_time(broker, now);
    broker->hash_seed = random_next(broker->random);
    broker->vhosts.seed = broker->tables.seed = broker->parameters.seed = broker->hash_seed;
    broker->router = router_create();
    access_init(broker);
    broker->journal = (struct journal){.out = log_buffer(&broker->store.log), .log = &broker->store.log};
    list_init(&broker->objects.by_age);
    roster_init(&broker->all_queues);
    roster_init(&broker->all_exchanges);
    roster_init(&broker->all_bindings);
    list_init(&broker->awake_queues);
    list_init(&broker->cached_queues);
    list_init(&broker->activities);
    roster_init(&broker->connections);
    list_init(&broker->waiting_clients);
    broker->store = (struct store){broker->options.store, disk, broker->random, broker->logger,
                                   .timers = &broker->upkeep};
    store_init(&broker->store);
}

static bool recover(struct broker *broker, struct error *error)
{
    struct broker_options *options = &broker->options;
    if (!store_open(&broker->store, (struct store_replay){replay_record, broker}, error)) {
        store_stop(&broker->store);
        broker_free(broker);
        return false;
    }
    /* A checkpoint holds what is in memory, and must fit into the disk's reserve. */
    uint64_t affordable = min_u64(broker->store.options.disk_reserve, options->memory_limit) / 2;
    options->cache_size = min_u64(options->cache_size, affordable);
    pool_trim(&broker->pool);
    memory_give_back();
    return true;
}

static void begin_epoch(struct broker *broker)
{
    journal_begin(&broker->journal, OP_EPOCH, broker->store.log.epoch);
    journal_raise_barrier(&broker->journal);
    replay_begin_epoch(broker);
    policy_link_all(broker);
    struct slice *name;
    map_each (name, &broker->vhosts)
        sessions_restore(container_of(name, struct vhost, name));
    if (!broker->objects.last_id)
        access_found(broker);
}

bool broker_open(struct broker *broker, const struct broker_options *options, struct disk *disk,
                 struct random *random, const struct logger *logger, int64_t now, struct error *error)
{
    broker_init(broker, options, disk, random, logger, now);
    if (!recover(broker, error))
        return false;
    begin_epoch(broker);
    return true;
}

bool broker_open_to_follow(struct broker *broker, const struct broker_options *options, struct disk *disk,
                           struct random *random, const struct logger *logger, int64_t now,
                           struct error *error)
{
    broker_init(broker, options, disk, random, logger, now);
    broker->store.log.role = LOG_FOLLOWING;
    return recover(broker, error);
}

void broker_apply_next(struct broker *broker)
{
    struct log *log = &broker->store.log;
    const struct log_record *record = tail_find(&log->tail, ++log->applied);
    struct error cause;
    if (!replay_operations(broker, record->bytes, record->position, &cause))
        error_format(&broker->store.failure, ERROR_DAMAGED, "record %" PRIu64 " of the log: %s",
                     record->position, cause.text);
}

void broker_lead(struct broker *broker, uint32_t epoch)
{
    log_lead(&broker->store.log, epoch);
    begin_epoch(broker);
}

void broker_begin_stop(struct broker *broker)
{
    broker->stopping = true;
}

void broker_withdraw_marks(struct broker *broker)
{
    list_each (object, &broker->objects.by_age, struct object, link) {
        if (object->type == &queue_object_type)
            reader_withdraw_marks(&container_of(object, struct queue, object)->reader);
    }
}

bool broker_close(struct broker *broker, struct error *error)
{
    if (!broker_is_following(broker))
        broker_withdraw_marks(broker);
    store_stop(&broker->store);
    broker_free(broker);
    if (broker_failure(broker))
        *error = *broker_failure(broker);
    return !broker_failure(broker);
}

uint64_t broker_barrier_with_acks(struct broker *broker)
{
    return log_raise_barrier_over_all(&broker->store.log);
}

APART void broker_dispatch(struct broker *broker)
{
    for (int round = 0; round < DISPATCH_ROUNDS && !list_empty(&broker->awake_queues); round++) {
        struct list awake;
        list_init(&awake);
        list_splice(&awake, &broker->awake_queues);
        for (struct queue *queue; (queue = list_first(&awake, struct queue, awake));)
            queue_run(queue);
    }
}

static void tidy(struct timer *timer)
{
    struct broker *broker = container_of(timer, struct broker, tidy_timer);
    pool_trim(&broker->pool);
    memory_give_back();
    broker->memory_peak = 0;
}

static void watch_memory(struct broker *broker)
{
    uint64_t used = broker->pool.used + broker->output_bytes;
    uint64_t limit = broker->options.memory_limit;
    bool alarm = used > (broker->memory_alarm ? limit - limit / 8 : limit);
    if (alarm != broker->memory_alarm)
        logger_say(broker->logger, alarm ? LOG_WARNING : LOG_INFO, "%s",
                   alarm
                       ? "messages take more than --memory-limit; publishers are blocked until they take less"
                       : "messages are within --memory-limit again; publishers may go on");
    broker->memory_alarm = alarm;

    uint64_t held = used + broker->table_bytes + log_buffer(&broker->store.log)->capacity;
    broker->memory_peak = max_u64(broker->memory_peak, held + broker->pool.kept);
    if (broker->memory_peak > held + TIDY_GAIN && !timer_running(&broker->tidy_timer))
        timer_start(&broker->upkeep, &broker->tidy_timer, broker_now(broker) + TIDY_AFTER_MS, tidy);
}

static bool may_publish(const struct broker *broker)
{
    return !broker_alarm(broker) && !log_congested(&broker->store.log) && !segments_congested(&broker->store);
}

/* Those that do not get their turn before the disk is behind again are the first next time. */
static void resume_clients(struct broker *broker)
{
    struct list waiting;
    list_init(&waiting);
    list_splice(&waiting, &broker->waiting_clients);
    for (struct client *client; may_publish(broker) && (client = list_pop(&waiting, struct client, waiting));)
        client->resume(client);
    list_splice(&waiting, &broker->waiting_clients);
    list_splice(&broker->waiting_clients, &waiting);
}

static void serve(struct broker *broker)
{
    timers_fire(&broker->timers, TIMERS_PER_TURN);
    resume_clients(broker);
    log_flush(&broker->store.log); /* the disk can be busy while the deliveries are made */
    broker_dispatch(broker);
}

void broker_end_turn(struct broker *broker)
{
    rescue_step(broker);
    timers_fire(&broker->upkeep, TIMERS_PER_TURN);
    if (broker_is_following(broker))
        cache_fit_awake(broker);
    else
        serve(broker);
    cache_balance(broker);
    rescue_step(broker);
    watch_memory(broker);
    snapshot_step(broker);
    log_flush(&broker->store.log);
    checkpoint_advance(&broker->store);
}

int64_t broker_next_turn(const struct broker *broker)
{
    const struct log *log = &broker->store.log;
    bool can_resume = !list_empty(&broker->waiting_clients) && may_publish(broker);
    if (!list_empty(&broker->awake_queues) || can_resume || log_awaits_flush(log))
        return broker_now(broker);
    /* Nothing tells the broker when output has left or a client's unfinished message is gone. */
    int64_t poll = broker->memory_alarm ? broker_now(broker) + ALARM_POLL_MS : NEVER;
    int64_t timer = broker_is_following(broker) ? NEVER : timers_next(&broker->timers);
    return min_i64(min_i64(timer, timers_next(&broker->upkeep)), poll);
}
