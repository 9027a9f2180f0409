#include "store/space.h"

#include <inttypes.h>

#include "store/store.h"

enum { POLL_MS = 200 };

static uint64_t reserve(const struct store *store)
{
    return store->options.disk_reserve + store->checkpoint.last_size;
}

static void measure(struct job *job)
{
    struct store *store = container_of(job, struct store, space.job);
    store->space.measured = (struct disk_space){0};
    store->disk->ops->space(store->disk, &store->space.measured);
}

static void poll_space(struct timer *timer);

static void poll_later(struct store *store)
{
    timer_start_by(store->timers, &store->space.timer, store->timers->now + POLL_MS, poll_space);
}

/* The margin keeps the alarm from flickering. */
static void measured(struct job *job)
{
    struct store *store = container_of(job, struct store, space.job);
    struct disk_space space = store->space.measured;
    store->space.measuring = false;
    space_note(store, space);
    if (store->log.state == LOG_STALLED ||
        (space.capacity && space.available <= reserve(store) + reserve(store) / 16)) {
        poll_later(store);
        return;
    }
    store->disk_alarm = false;
    logger_say(store->logger, LOG_INFO, "%s has room again; publishers may go on", store->disk->path);
}

static void poll_space(struct timer *timer)
{
    struct store *store = container_of(timer, struct store, space.timer);
    assert(!store->space.measuring);
    store->space.measuring = true;
    store->space.job = (struct job){.run = measure, .done = measured};
    store->disk->ops->submit(store->disk, DISK_HOUSEKEEPING, &store->space.job);
}

static void raise_alarm(struct store *store, uint64_t available)
{
    if (store->disk_alarm)
        return;
    store->disk_alarm = true;
    logger_say(store->logger, LOG_WARNING,
               "%s has %" PRIu64 " MiB free, and needs %" PRIu64
               " MiB in reserve; publishers are blocked until "
               "queues are drained or space is freed",
               store->disk->path, available / MiB, reserve(store) / MiB);
    spares_release(&store->spares, 1);
    poll_later(store);
}

void space_note(struct store *store, struct disk_space space)
{
    if (!space.capacity)
        return;
    store->space.latest = space;
    if (space.available < reserve(store))
        raise_alarm(store, space.available);
}

void space_note_full(struct store *store)
{
    raise_alarm(store, 0);
}

void space_start(struct store *store)
{
    struct disk_space space = {0};
    store->disk->ops->space(store->disk, &space);
    /* A disk that does not tell its size is taken to be large. */
    uint64_t capacity = space.capacity ? space.capacity : UINT64_MAX;
    struct store_options *options = &store->options;
    uint64_t file_size = round_up(capacity / 32, BLOCK_ALIGNMENT);
    options->log_file_size = min_u64(options->log_file_size, file_size);
    options->segment_size = min_u64(options->segment_size, file_size);
    if (options->disk_reserve == DISK_RESERVE_AUTOMATIC)
        options->disk_reserve = min_u64(256 * MiB, capacity / 4);
    options->write_backlog = min_u64(options->write_backlog, file_size);
    space_note(store, space);
}
