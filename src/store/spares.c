#include "store/spares.h"

#include "store/store.h"

enum { RETIRED_MAX = 8 };

static struct store *store_of(const struct spares *spares)
{
    return container_of(spares, struct store, spares);
}

bool spares_available(const struct spares *spares)
{
    return spares->has_prepared || spares->retired.count > 0;
}

struct file_name spares_take(struct spares *spares)
{
    if (spares->retired.count)
        return file_numbered(FILE_LOG_PREFIX, spares->retired.items[--spares->retired.count]);
    assert(spares->has_prepared);
    spares->has_prepared = false;
    return file_named(FILE_SPARE);
}

void spares_release(struct spares *spares, size_t keep)
{
    while (spares->retired.count + spares->has_prepared > keep)
        file_remove_later(store_of(spares)->disk, spares_take(spares).text);
}

void spares_retire(struct spares *spares, uint64_t number, bool full_size)
{
    if (full_size)
        array_push(&spares->retired, number);
    else
        file_remove_later(store_of(spares)->disk, file_numbered(FILE_LOG_PREFIX, number).text);
    spares_release(spares, store_of(spares)->disk_alarm ? 1 : RETIRED_MAX);
}

bool spares_is_full_size(struct disk *disk, const char *name, uint64_t log_file_size)
{
    int file = disk->ops->open(disk, name, false);
    if (file < 0)
        return false;
    int64_t length = disk->ops->length(disk, file);
    disk->ops->close(disk, file);
    return length >= (int64_t)(log_file_size / 4 * 3);
}

/* Each piece is synced by itself, so that the log's own syncs never wait behind much. */
static int fill_with_zeros(struct disk *disk, int file, uint64_t size)
{
    size_t piece = min_u64(size, MiB);
    uint8_t *zeros = memory_zeroed(piece);
    int result = 0;
    for (uint64_t offset = 0; result == 0 && offset < size; offset += piece) {
        result = disk->ops->write(disk, file, slice_of(zeros, min_u64(piece, size - offset)), offset);
        if (result == 0)
            result = disk->ops->sync(disk, file);
    }
    free(zeros);
    return result;
}

static void prepare(struct job *job)
{
    struct spares *spares = container_of(job, struct spares, job);
    struct disk *disk = store_of(spares)->disk;
    int file = disk->ops->open(disk, FILE_SPARE, true);
    spares->result = file;
    if (file < 0)
        return;
    spares->result = fill_with_zeros(disk, file, store_of(spares)->options.log_file_size);
    disk->ops->close(disk, file);
    if (spares->result < 0)
        disk->ops->remove(disk, FILE_SPARE);
}

/* The log can do without, so a failure is no more than a reason not to try again at once. */
static void prepared(struct job *job)
{
    struct spares *spares = container_of(job, struct spares, job);
    struct store *store = store_of(spares);
    spares->preparing = false;
    spares->has_prepared = spares->result == 0;
    if (spares->result < 0)
        spares->failed_in_file = store->log.end.file;
    if (file_is_full(spares->result))
        space_note_full(store);
}

void spares_prepare(struct spares *spares)
{
    struct store *store = store_of(spares);
    if (spares_available(spares) || spares->preparing || spares->failed_in_file == store->log.end.file ||
        store->disk_alarm)
        return;
    spares->preparing = true;
    spares->job = (struct job){.run = prepare, .done = prepared};
    store->disk->ops->submit(store->disk, DISK_HOUSEKEEPING, &spares->job);
}
