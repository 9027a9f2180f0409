/* Opening a store: reads the checkpoint, then the log after it, and tells a torn tail from damage. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/input.h"
#include "store/store.h"
#include "store/unfinished.h"

#define FORMAT_PREFIX "headrace data format "

struct recovery {
    struct store *store;
    struct disk *disk;
    struct store_replay replay;
    struct error *error;
    struct buffer record;

    ARRAY_OF(uint64_t) log_files, segment_files;
    uint64_t last_log_file;
    bool has_format, has_checkpoint, has_spare;

    uint64_t position; /* of the next record of the log */
    uint32_t epoch;
};

static void note_file(void *context, const char *name)
{
    struct recovery *recovery = context;
    uint64_t log_file = file_number(name, FILE_LOG_PREFIX);
    uint64_t segment = file_number(name, FILE_SEGMENT_PREFIX);
    if (log_file)
        array_push(&recovery->log_files, log_file);
    if (segment)
        array_push(&recovery->segment_files, segment);
    recovery->last_log_file = max_u64(recovery->last_log_file, log_file);
    recovery->has_format |= strcmp(name, FILE_FORMAT) == 0;
    recovery->has_checkpoint |= strcmp(name, FILE_CHECKPOINT) == 0;
    recovery->has_spare |= strcmp(name, FILE_SPARE) == 0;
}

/* What was listed may have been left unsynced by a killed process, and nothing may be built on that. */
static bool list_files(struct recovery *recovery)
{
    struct disk *disk = recovery->disk;
    int result = disk->ops->list(disk, note_file, recovery);
    if (result < 0)
        return file_error(recovery->error, disk, "list", ".", result);
    return file_sync_directory(disk, recovery->error);
}

static bool check_format(struct recovery *recovery)
{
    struct disk *disk = recovery->disk;
    uint8_t bytes[64];
    int64_t length = file_read_start(disk, FILE_FORMAT, bytes, sizeof bytes);
    if (length < 0)
        return file_error(recovery->error, disk, "read", FILE_FORMAT, (int)length);

    struct slice rest = slice_of(bytes, (size_t)length);
    struct slice line;
    int64_t format;
    slice_cut(&rest, '\n', &line);
    if (!slice_starts_with(line, SLICE(FORMAT_PREFIX)) ||
        !slice_to_integer(slice_after(line, strlen(FORMAT_PREFIX)), &format) || format < 1)
        return file_damaged(recovery->error, disk, FILE_FORMAT, 0, "it does not name a format");
    if (format > STORE_FORMAT)
        return error_set(recovery->error, ERROR_CONFLICT,
                         "%s has data format %" PRId64
                         ", which is newer than this headrace reads (%d); upgrade "
                         "headrace, or choose another --data-dir",
                         disk->path, format, STORE_FORMAT);
    return true;
}

/* It is written after the first log file, so a directory that has it must have a log. */
static bool write_format(struct recovery *recovery)
{
    struct disk *disk = recovery->disk;
    char text[64];
    snprintf(text, sizeof text, FORMAT_PREFIX "%d\n", STORE_FORMAT);
    struct file_outcome outcome;
    return file_replace(disk, FILE_FORMAT, FILE_NEW_FORMAT, slice_of_string(text), &outcome) ||
           file_error(recovery->error, disk, outcome.action, outcome.name.text, outcome.code);
}

static bool apply(struct recovery *recovery, struct slice record, uint64_t position, const char *name,
                  uint64_t offset)
{
    struct error cause;
    return recovery->replay.apply(recovery->replay.context, record, position, &cause) ||
           file_damaged(recovery->error, recovery->disk, name, offset, cause.text);
}

static bool read_checkpoint(struct recovery *recovery, struct block_cursor *at)
{
    struct checkpoint *checkpoint = &recovery->store->checkpoint;
    for (uint64_t piece = 0;; piece++) {
        uint64_t offset = at->offset;
        struct block_label label;
        int result = block_read_record(at, &label, &recovery->record);
        if (result < 0 || label.position != piece)
            return file_unreadable(recovery->error, at->disk, FILE_CHECKPOINT, at->offset,
                                   result ? result : -EBADMSG);
        struct input in = input_of(buffer_slice(&recovery->record));
        if (piece == 0) {
            at->salt = input_le64(&in);
            checkpoint->start.file = input_le64(&in);
            checkpoint->start.offset = input_le64(&in);
            checkpoint->start.position = input_le64(&in);
            checkpoint->first_position = input_le64(&in);
            stretches_read(&recovery->store->log.epochs, &in);
        } else if (label.flags & BLOCK_FINAL) {
            checkpoint->last_position = input_le64(&in);
            checkpoint->last_size = at->offset;
            return true;
        } else if (!apply(recovery, buffer_slice(&recovery->record), 0, FILE_CHECKPOINT, offset)) {
            return false;
        }
    }
}

static bool load_checkpoint(struct recovery *recovery)
{
    struct disk *disk = recovery->disk;
    struct block_cursor at = {.disk = disk, .file = disk->ops->open(disk, FILE_CHECKPOINT, false)};
    if (at.file < 0)
        return file_error(recovery->error, disk, "open", FILE_CHECKPOINT, at.file);
    bool ok = read_checkpoint(recovery, &at);
    disk->ops->close(disk, at.file);
    return ok;
}

/* Without its checkpoint, or its log, a directory would seem to need none of its segments. */
static bool check_log_files(struct recovery *recovery)
{
    uint64_t first = recovery->store->checkpoint.start.file;
    for (size_t i = 0; i < recovery->log_files.count; i++) {
        if (recovery->log_files.items[i] == first)
            return true;
    }
    if (!recovery->has_format && !recovery->has_checkpoint && !recovery->log_files.count)
        return true;
    bool lacks_checkpoint = !recovery->has_checkpoint && recovery->log_files.count;
    struct file_name name =
        lacks_checkpoint ? file_named(FILE_CHECKPOINT) : file_numbered(FILE_LOG_PREFIX, first);
    return file_unreadable(recovery->error, recovery->disk, name.text, 0, -ENOENT);
}

static bool recover_segments(struct recovery *recovery)
{
    for (size_t i = 0; i < recovery->segment_files.count; i++) {
        if (!segments_recover_file(recovery->store, recovery->segment_files.items[i], recovery->error))
            return false;
    }
    return true;
}

/* The last file has no good record at its cursor. That is a torn tail unless it is known to have been synced.
 */
static bool check_tail(struct recovery *recovery, const struct log_file *file, const char *name)
{
    int found = recovery->position <= recovery->store->checkpoint.last_position
                    ? 1
                    : block_find_synced(file->cursor, recovery->position);
    if (found < 0)
        return file_error(recovery->error, recovery->disk, "read", name, found);
    return !found || file_damaged(recovery->error, recovery->disk, name, file->cursor.offset,
                                  "a block that had been synced fails its checksum");
}

/* A follower holds a record back until a block says that it is durable: the next leader may not have it. */
static bool take_record(struct recovery *recovery, const struct block_label *label, const char *name,
                        uint64_t offset)
{
    const struct checkpoint *checkpoint = &recovery->store->checkpoint;
    struct log *log = &recovery->store->log;
    struct log_record taken = {label->position, label->epoch, buffer_slice(&recovery->record)};
    stretches_begin(&log->epochs, taken.epoch, taken.position);
    recovery->epoch = taken.epoch;
    if (taken.position < checkpoint->first_position)
        return true;
    if (log->role == LOG_ALONE)
        return apply(recovery, taken.bytes, taken.position, name, offset);
    tail_add(&log->tail, &taken);
    log->durable =
        max_u64(log->durable, min_u64(max_u64(label->durable, checkpoint->last_position), taken.position));
    for (; log->applied < log->durable; log->applied++) {
        const struct log_record *record = tail_find(&log->tail, log->applied + 1);
        if (!apply(recovery, record->bytes, record->position, name, offset))
            return false;
    }
    tail_trim(&log->tail, log->applied, 0);
    return true;
}

/* Replays up to `end`, where a later file takes over, or for the last file as far as it goes. */
static bool replay_file(struct recovery *recovery, struct log_file *file, uint64_t end)
{
    struct file_name name = file_numbered(FILE_LOG_PREFIX, file->number);
    for (; recovery->position < end; recovery->position++) {
        uint64_t offset = file->cursor.offset;
        struct block_label label;
        int result = block_read_record(&file->cursor, &label, &recovery->record);
        if (result == -EBADMSG && end == UINT64_MAX)
            return check_tail(recovery, file, name.text);
        if (result < 0)
            return file_unreadable(recovery->error, recovery->disk, name.text, file->cursor.offset, result);
        if (label.position != recovery->position)
            return file_damaged(recovery->error, recovery->disk, name.text, offset,
                                "a record is out of place");
        if (!take_record(recovery, &label, name.text, offset))
            return false;
        if (label.flags & BLOCK_FINAL && end == UINT64_MAX)
            end = label.position + 1;
    }
    recovery->position = end;
    return true;
}

/* The process that wrote the last records may have been killed before it synced them. */
static bool sync_last_file(struct recovery *recovery, const struct log_file *file)
{
    int result = recovery->disk->ops->sync(recovery->disk, file->cursor.file);
    return result == 0 || file_error(recovery->error, recovery->disk, "sync",
                                     file_numbered(FILE_LOG_PREFIX, file->number).text, result);
}

/* A file's first position cuts off whatever lies beyond it in all earlier files. */
static bool read_headers(struct recovery *recovery)
{
    struct store *store = recovery->store;
    for (uint64_t number = store->checkpoint.start.file; number <= recovery->last_log_file; number++) {
        struct log_file file = {0};
        if (!log_file_open(&file, recovery->disk, number, recovery->error))
            return false;
        stretches_begin(&store->log.files, number, file.first_position);
        log_file_close(&file);
    }
    return true;
}

static bool replay_stretch(struct recovery *recovery, const struct stretch *stretch)
{
    const struct store *store = recovery->store;
    struct log_file file = {0};
    if (!log_file_open(&file, recovery->disk, stretch->number, recovery->error))
        return false;
    if (file.number == store->checkpoint.start.file)
        file.cursor.offset = store->checkpoint.start.offset;
    else
        recovery->position = file.first_position;
    bool is_last = file.number == recovery->last_log_file;
    bool ok = replay_file(recovery, &file, is_last ? UINT64_MAX : stretch[1].first) &&
              (!is_last || sync_last_file(recovery, &file));
    recovery->epoch = (uint32_t)max_u64(recovery->epoch, file.epoch);
    log_file_close(&file);
    return ok;
}

static bool replay_log(struct recovery *recovery)
{
    const struct checkpoint *checkpoint = &recovery->store->checkpoint;
    struct log *log = &recovery->store->log;
    recovery->position = checkpoint->start.position;
    log->applied = log->durable = checkpoint->first_position - 1;
    bool ok = read_headers(recovery);
    for (size_t i = 0; ok && i < log->files.count; i++)
        ok = replay_stretch(recovery, &log->files.items[i]);
    return ok;
}

static void gather_spares(struct recovery *recovery)
{
    struct store *store = recovery->store;
    struct disk *disk = recovery->disk;
    uint64_t size = store->options.log_file_size;
    disk->ops->remove(disk, FILE_NEW_CHECKPOINT);
    store->spares.has_prepared = recovery->has_spare && spares_is_full_size(disk, FILE_SPARE, size);
    for (size_t i = 0; i < recovery->log_files.count; i++) {
        uint64_t number = recovery->log_files.items[i];
        if (number < store->checkpoint.first_log_file)
            spares_retire(&store->spares, number,
                          spares_is_full_size(disk, file_numbered(FILE_LOG_PREFIX, number).text, size));
        else
            store->log.bytes += size;
    }
}

static bool recover(struct recovery *recovery)
{
    struct store *store = recovery->store;
    if (!unfinished_check(store->disk, recovery->error) || !list_files(recovery) ||
        (recovery->has_format && !check_format(recovery)))
        return false;
    space_start(store);
    if ((recovery->has_checkpoint && !load_checkpoint(recovery)) || !check_log_files(recovery) ||
        !recover_segments(recovery))
        return false;
    store->segments.frozen = false;
    if (!replay_log(recovery))
        return false;
    store->checkpoint.first_log_file = store->checkpoint.needed_log_file = store->checkpoint.start.file;
    gather_spares(recovery);
    uint32_t epoch = recovery->epoch + (store->log.role == LOG_ALONE);
    return log_start(&store->log, recovery->last_log_file + 1, recovery->position, epoch, recovery->error) &&
           (recovery->has_format || write_format(recovery));
}

bool store_open(struct store *store, struct store_replay replay, struct error *error)
{
    struct recovery recovery = {.store = store, .disk = store->disk, .replay = replay, .error = error};
    bool ok = recover(&recovery);
    buffer_free(&recovery.record);
    free(recovery.log_files.items);
    free(recovery.segment_files.items);
    if (!ok)
        store->failure = *error;
    if (!ok && error->kind == ERROR_DAMAGED)
        error_format(error, ERROR_DAMAGED,
                     "%s; restore the directory from a backup, or save what is readable with 'headrace check "
                     "--salvage'",
                     store->failure.text);
    return ok;
}
