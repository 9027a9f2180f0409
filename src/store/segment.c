#include "store/segment.h"

#include <errno.h>

#include "store/store.h"

enum { RETRY_MS = 500 };

struct transfer {
    struct job job;
    struct segment *segment;
    uint64_t offset;
    bool writes;
    struct buffer record;
    transfer_fn *done; /* NULL once it is abandoned */
    void *context;

    int result;
    struct disk_space space;
};

static struct file_name name_of(const struct segment *segment)
{
    return file_numbered(FILE_SEGMENT_PREFIX, segment->number);
}

static struct segment *add_segment(struct store *store, uint64_t number)
{
    struct segment *segment = memory_new(struct segment);
    segment->store = store;
    segment->number = number;
    list_init(&segment->extents);
    map_add_number(&store->segments.by_number, number, segment);
    store->segments.last_number = max_u64(store->segments.last_number, number);
    return segment;
}

static void remove_segment(struct segment *segment)
{
    struct store *store = segment->store;
    if (!store->segments.frozen)
        file_remove_later(store->disk, name_of(segment).text);
    map_remove_number(&store->segments.by_number, segment->number);
    free(segment);
}

static void release(struct segment *segment)
{
    if (--segment->users)
        return;
    if (segment->writer)
        segment_stop_writing(segment->writer);
    if (!segment->named_by) {
        remove_segment(segment);
        return;
    }
    list_append(&segment->store->segments.dead, &segment->link);
    segment->store->segments.dead_bytes += segment->length;
}

void segments_collect(struct store *store, uint64_t number)
{
    list_each_safe (segment, &store->segments.dead, struct segment, link) {
        if (segment->named_by >= number)
            continue;
        link_remove(&segment->link);
        store->segments.dead_bytes -= segment->length;
        remove_segment(segment);
    }
}

void segment_stop_writing(struct segment **current)
{
    if (*current)
        (*current)->writer = NULL;
    *current = NULL;
}

static void attach(struct extent *extent, struct segment *segment, uint64_t offset, uint64_t size)
{
    extent->segment = segment;
    extent->offset = offset;
    list_append(&segment->extents, &extent->link);
    segment->users++;
    segment->length = max_u64(segment->length, offset + size);
}

void extent_release(struct extent *extent)
{
    if (!extent->segment)
        return;
    link_remove(&extent->link);
    release(extent->segment);
    extent->segment = NULL;
}

/* Spills leave half of the reserve alone. If the log had no room, no message could be acknowledged and no
 * checkpoint taken, so nothing would ever be freed. */
static bool take_room(const struct store *store, struct transfer *transfer)
{
    struct disk_space *space = &transfer->space;
    store->disk->ops->space(store->disk, space);
    space->available -= min_u64(space->available, transfer->record.length);
    return !space->capacity || space->available >= store->options.disk_reserve / 2;
}

/* On the segments' thread. A segment's salt is its number, and a record's position is its offset. */
static void run_transfer(struct job *job)
{
    struct transfer *transfer = container_of(job, struct transfer, job);
    struct store *store = transfer->segment->store;
    struct disk *disk = store->disk;
    int file = disk->ops->open(disk, name_of(transfer->segment).text, transfer->writes);
    transfer->result = file;
    if (file < 0)
        return;
    struct block_cursor at = {disk, file, transfer->segment->number, transfer->offset};
    struct block_label label = {.position = transfer->offset};
    if (transfer->writes) {
        label.flags = BLOCK_PADDED;
        transfer->result =
            take_room(store, transfer)
                ? block_write_record(&at, label, buffer_slice(&transfer->record), &store->segments.scratch)
                : -ENOSPC;
    } else {
        transfer->result = block_read_record(&at, &label, &transfer->record);
        if (transfer->result == 0 && label.position != transfer->offset)
            transfer->result = -EBADMSG;
    }
    disk->ops->close(disk, file);
}

static void wake(UNUSED struct timer *timer)
{
}

/* A failed write loses nothing: the writer still has the messages, and so has the log. */
static void note_write(struct store *store, const struct transfer *transfer, struct error *error)
{
    store->segments.unwritten_bytes -= transfer->record.length;
    transfer->segment->unsynced = true;
    space_note(store, transfer->space);
    if (transfer->result == 0)
        return;
    file_error(error, store->disk, "write", name_of(transfer->segment).text, transfer->result);
    if (file_is_full(transfer->result))
        space_note_full(store);
    else if (segments_writable(store))
        logger_say(store->logger, LOG_ERROR, "%s; the messages stay in memory", error->text);
    timer_start(store->timers, &store->segments.pause, store->timers->now + RETRY_MS, wake);
}

static void finish_transfer(struct job *job)
{
    struct transfer *transfer = container_of(job, struct transfer, job);
    struct segment *segment = transfer->segment;
    struct error error = {0};
    if (transfer->writes)
        note_write(segment->store, transfer, &error);
    else if (transfer->result < 0)
        file_unreadable(&error, segment->store->disk, name_of(segment).text, transfer->offset,
                        transfer->result);
    if (transfer->done)
        transfer->done(transfer->context, buffer_slice(&transfer->record), error.kind ? &error : NULL);
    release(segment);
    buffer_free(&transfer->record);
    free(transfer);
}

static struct transfer *submit(const struct extent *extent, struct transfer request)
{
    struct transfer *transfer = memory_alloc(sizeof *transfer);
    *transfer = request;
    transfer->job = (struct job){.run = run_transfer, .done = finish_transfer};
    transfer->segment = extent->segment;
    transfer->offset = extent->offset;
    extent->segment->users++;
    struct disk *disk = extent->segment->store->disk;
    disk->ops->submit(disk, DISK_SEGMENTS, &transfer->job);
    return transfer;
}

/* Records are padded, so that an append never rewrites a sector that a checkpoint has synced. */
struct transfer *segment_write(struct store *store, struct segment **current, struct extent *extent,
                               struct buffer record, transfer_fn *done, void *context)
{
    if (*current && (*current)->length >= store->options.segment_size)
        segment_stop_writing(current);
    if (!*current) {
        *current = add_segment(store, store->segments.last_number + 1);
        (*current)->writer = current;
    }
    attach(extent, *current, (*current)->length, round_up(block_record_size(record.length), BLOCK_ALIGNMENT));
    store->segments.unwritten_bytes += record.length;
    return submit(extent,
                  (struct transfer){.writes = true, .record = record, .done = done, .context = context});
}

struct transfer *segment_read(const struct extent *extent, transfer_fn *done, void *context)
{
    return submit(extent, (struct transfer){.done = done, .context = context});
}

void transfer_abandon(struct transfer *transfer)
{
    transfer->done = NULL;
}

bool segments_writable(const struct store *store)
{
    return !timer_running(&store->segments.pause) && !store->failure.kind;
}

bool segments_congested(const struct store *store)
{
    return store->segments.unwritten_bytes >= store->options.write_backlog || !segments_writable(store);
}

void extent_restore(struct store *store, struct extent *extent, uint64_t number, uint64_t offset,
                    uint64_t size)
{
    struct segment *segment = map_find_number(&store->segments.by_number, number);
    if (!segment)
        segment = add_segment(store, number);
    segment->named_by = store->checkpoint.number;
    attach(extent, segment, offset, round_up(block_record_size(size), BLOCK_ALIGNMENT));
}

bool segments_recover_file(struct store *store, uint64_t number, struct error *error)
{
    struct disk *disk = store->disk;
    struct file_name name = file_numbered(FILE_SEGMENT_PREFIX, number);
    struct segment *segment = map_find_number(&store->segments.by_number, number);
    store->segments.last_number = max_u64(store->segments.last_number, number);
    int result = segment ? file_cut(disk, name.text, segment->length) : disk->ops->remove(disk, name.text);
    return result == 0 || file_error(error, disk, segment ? "shorten" : "remove", name.text, result);
}

void segments_free(struct store *store)
{
    store->segments.frozen = true;
    segments_collect(store, UINT64_MAX);
    assert(store->segments.by_number.count == 0);
    timer_stop(store->timers, &store->segments.pause);
    map_free(&store->segments.by_number);
    buffer_free(&store->segments.scratch);
}
