#include "store/checkpoint.h"

#include "store/store.h"

enum { PIECES_AHEAD = 2, PAUSE_MS = 300, LOG_SHARE_OF_RESERVE = 8 };

struct piece {
    struct job job;
    struct store *store;
    struct buffer record;
    uint64_t salt;
    uint32_t flags;
};

/* On the housekeeping thread. After a step has failed the others do nothing, until the commit cleans up. */

static bool create_file(struct checkpoint *checkpoint, struct disk *disk)
{
    disk->ops->remove(disk, FILE_NEW_CHECKPOINT);
    checkpoint->cursor =
        (struct block_cursor){.disk = disk, .file = disk->ops->open(disk, FILE_NEW_CHECKPOINT, true)};
    return file_step(&checkpoint->outcome, "create", FILE_NEW_CHECKPOINT, checkpoint->cursor.file);
}

static void write_piece(struct job *job)
{
    struct piece *piece = container_of(job, struct piece, job);
    struct checkpoint *checkpoint = &piece->store->checkpoint;
    if (checkpoint->outcome.code || (checkpoint->pieces == 0 && !create_file(checkpoint, piece->store->disk)))
        return;
    struct block_label label = {.flags = piece->flags, .position = checkpoint->pieces++};
    file_step(
        &checkpoint->outcome, "write", FILE_NEW_CHECKPOINT,
        block_write_record(&checkpoint->cursor, label, buffer_slice(&piece->record), &checkpoint->scratch));
    if (label.position == 0)
        checkpoint->cursor.salt = piece->salt;
}

static bool sync_segments(struct checkpoint *checkpoint, struct disk *disk)
{
    for (size_t i = 0; i < checkpoint->unsynced_segments.count; i++) {
        struct file_name name = file_numbered(FILE_SEGMENT_PREFIX, checkpoint->unsynced_segments.items[i]);
        if (!file_step(&checkpoint->outcome, "sync", name.text, file_sync_by_name(disk, name.text)))
            return false;
    }
    return !checkpoint->unsynced_segments.count || file_step_sync_names(&checkpoint->outcome, disk);
}

static void close_file(struct checkpoint *checkpoint, struct disk *disk)
{
    if (checkpoint->cursor.disk && checkpoint->cursor.file >= 0)
        disk->ops->close(disk, checkpoint->cursor.file);
    checkpoint->cursor.disk = NULL;
    buffer_free(&checkpoint->scratch);
}

static void commit(struct job *job)
{
    struct store *store = container_of(job, struct store, checkpoint.commit);
    struct checkpoint *checkpoint = &store->checkpoint;
    struct file_outcome *outcome = &checkpoint->outcome;
    struct disk *disk = store->disk;
    bool ok =
        !outcome->code && sync_segments(checkpoint, disk) &&
        file_step(outcome, "sync", FILE_NEW_CHECKPOINT, disk->ops->sync(disk, checkpoint->cursor.file)) &&
        file_step(outcome, "rename", FILE_NEW_CHECKPOINT,
                  disk->ops->rename(disk, FILE_NEW_CHECKPOINT, FILE_CHECKPOINT)) &&
        file_step_sync_names(outcome, disk);
    close_file(checkpoint, disk);
    if (!ok) {
        disk->ops->remove(disk, FILE_NEW_CHECKPOINT);
        return;
    }
    checkpoint->full_size.count = 0;
    for (uint64_t number = checkpoint->first_log_file; number < checkpoint->frees_log_up_to; number++) {
        struct file_name name = file_numbered(FILE_LOG_PREFIX, number);
        array_push(&checkpoint->full_size,
                   spares_is_full_size(disk, name.text, store->options.log_file_size));
    }
}

/* On the owner's thread. */

bool checkpoint_is_pressing(const struct store *store)
{
    return store->disk_alarm && store->log.bytes - store->checkpoint.log_bytes_before >=
                                    store->options.disk_reserve / LOG_SHARE_OF_RESERVE;
}

static bool is_held(const struct store *store)
{
    return store->checkpoint.copies && !store->disk_alarm;
}

/* A checkpoint costs about what the last one did, so it waits until it frees several times that. */
bool checkpoint_due(const struct store *store)
{
    const struct checkpoint *checkpoint = &store->checkpoint;
    if (checkpoint->state != CHECKPOINT_IDLE || store->failure.kind || is_held(store))
        return false;
    if (timer_running(&checkpoint->pause))
        return !checkpoint->outcome.code && checkpoint_is_pressing(store);
    uint64_t growth = store->log.bytes - checkpoint->log_bytes_before;
    uint64_t dead = store->segments.dead_bytes;
    if (store->disk_alarm)
        return growth > 0 || dead > 0;
    uint64_t interval = 2 * store->options.log_file_size;
    uint64_t cost = checkpoint->last_size;
    return growth >= max_u64(max_u64(interval, 2 * cost), min_u64(8 * cost, 3 * interval)) ||
           dead >= store->options.segment_size / 2 + 2 * cost;
}

static void piece_written(struct job *job)
{
    struct piece *piece = container_of(job, struct piece, job);
    piece->store->checkpoint.pieces_unwritten--;
    buffer_free(&piece->record);
    free(piece);
}

static void submit_piece(struct store *store, struct buffer record, uint64_t salt, uint32_t flags)
{
    struct piece *piece = memory_alloc(sizeof *piece);
    *piece = (struct piece){{.run = write_piece, .done = piece_written}, store, record, salt, flags};
    store->checkpoint.pieces_unwritten++;
    store->checkpoint.size += block_record_size(record.length);
    store->disk->ops->submit(store->disk, DISK_HOUSEKEEPING, &piece->job);
}

/* A follower's state is somewhere before the end, and only a file's first record has a known offset. */
static struct log_point replay_start(const struct log *log)
{
    if (log->role != LOG_FOLLOWING && !log->is_cut)
        return log->end;
    const struct stretch *file = stretches_find(&log->files, min_u64(log->applied + 1, log->end.position));
    return (struct log_point){file->first, file->number, BLOCK_ALIGNMENT};
}

void checkpoint_begin(struct store *store)
{
    struct checkpoint *checkpoint = &store->checkpoint;
    log_seal(&store->log);
    checkpoint->state = CHECKPOINT_TAKING;
    checkpoint->number++;
    checkpoint->start = replay_start(&store->log);
    checkpoint->first_position = log_next_for_state(&store->log);
    checkpoint->log_bytes_at_start = store->log.bytes;
    checkpoint->size = checkpoint->pieces = checkpoint->unsynced_segments.count = 0;
    checkpoint->outcome = (struct file_outcome){0};

    uint64_t salt = random_next(store->random);
    struct buffer header = {0};
    buffer_le64(&header, salt);
    buffer_le64(&header, checkpoint->start.file);
    buffer_le64(&header, checkpoint->start.offset);
    buffer_le64(&header, checkpoint->start.position);
    buffer_le64(&header, checkpoint->first_position);
    stretches_write(&store->log.epochs, checkpoint->start.position - 1, &header);
    submit_piece(store, header, salt, 0);
}

bool checkpoint_wants_piece(const struct store *store)
{
    return store->checkpoint.state == CHECKPOINT_TAKING && store->checkpoint.pieces_unwritten < PIECES_AHEAD;
}

void checkpoint_add(struct store *store, struct buffer record)
{
    submit_piece(store, record, 0, 0);
}

void checkpoint_name_segment(struct store *store, struct segment *segment)
{
    segment->named_by = store->checkpoint.number;
    if (segment->unsynced)
        array_push(&store->checkpoint.unsynced_segments, segment->number);
    segment->unsynced = false;
}

void checkpoint_finish(struct store *store)
{
    struct checkpoint *checkpoint = &store->checkpoint;
    checkpoint->state = CHECKPOINT_TAKEN;
    struct log *log = &store->log;
    uint64_t newest = log->role == LOG_FOLLOWING ? log->applied : log_raise_barrier_over_all(log);
    checkpoint->last_position = max_u64(newest, checkpoint->first_position - 1);
    struct buffer trailer = {0};
    buffer_le64(&trailer, checkpoint->last_position);
    submit_piece(store, trailer, 0, BLOCK_FINAL);
}

static void wake(UNUSED struct timer *timer)
{
}

/* The longer a checkpoint takes to write, the longer the pause: at most about 50 MB/s goes on repeats. */
static void pause_checkpoints(struct store *store)
{
    int64_t delay = PAUSE_MS + (int64_t)(store->checkpoint.size / (50 * KiB));
    timer_start(store->timers, &store->checkpoint.pause, store->timers->now + delay, wake);
}

static void give_up(struct store *store)
{
    struct checkpoint *checkpoint = &store->checkpoint;
    if (!file_outcome_is_full(&checkpoint->outcome)) {
        store_fail(store, &checkpoint->outcome);
        return;
    }
    for (size_t i = 0; i < checkpoint->unsynced_segments.count; i++) {
        struct segment *segment =
            map_find_number(&store->segments.by_number, checkpoint->unsynced_segments.items[i]);
        segment->unsynced = true;
    }
    space_note_full(store);
    spares_release(&store->spares, 0);
    pause_checkpoints(store);
}

static void free_log_files(struct store *store)
{
    struct checkpoint *checkpoint = &store->checkpoint;
    struct log *log = &store->log;
    for (size_t i = 0; i < checkpoint->full_size.count; i++)
        spares_retire(&store->spares, checkpoint->first_log_file + i, checkpoint->full_size.items[i]);
    checkpoint->first_log_file = checkpoint->frees_log_up_to;
    while (log->files.items[0].number < checkpoint->first_log_file)
        stretches_trim(&log->files, log->files.items[1].first);
    stretches_trim(&log->epochs, log_oldest(log) - 1);
}

static void committed(struct job *job)
{
    struct store *store = container_of(job, struct store, checkpoint.commit);
    struct checkpoint *checkpoint = &store->checkpoint;
    checkpoint->state = CHECKPOINT_IDLE;
    if (checkpoint->outcome.code) {
        give_up(store);
        return;
    }
    free_log_files(store);
    checkpoint->committed++;
    checkpoint->needed_log_file = checkpoint->start.file;
    checkpoint->last_size = checkpoint->size;
    checkpoint->log_bytes_before = checkpoint->log_bytes_at_start;
    segments_collect(store, checkpoint->number);
    if (store->disk_alarm)
        pause_checkpoints(store);
}

void checkpoint_advance(struct store *store)
{
    struct checkpoint *checkpoint = &store->checkpoint;
    if (checkpoint->state != CHECKPOINT_TAKEN || store->log.durable < checkpoint->last_position ||
        store->log.begun_file < checkpoint->start.file || store->failure.kind || is_held(store))
        return;
    const struct stretch *kept = stretches_find(&store->log.files, store->log.keep_from);
    checkpoint->frees_log_up_to =
        min_u64(checkpoint->start.file, kept && !store->disk_alarm ? kept->number : UINT64_MAX);
    checkpoint->state = CHECKPOINT_COMMITTING;
    checkpoint->commit = (struct job){.run = commit, .done = committed};
    store->disk->ops->submit(store->disk, DISK_HOUSEKEEPING, &checkpoint->commit);
}

void checkpoint_free(struct store *store)
{
    struct checkpoint *checkpoint = &store->checkpoint;
    close_file(checkpoint, store->disk);
    timer_stop(store->timers, &checkpoint->pause);
    free(checkpoint->unsynced_segments.items);
    free(checkpoint->full_size.items);
}
