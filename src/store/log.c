#include "store/log.h"

#include "store/store.h"

enum {
    MARK_AFTER_MS = 50,
    RETRY_MS = 100,
    /* A broker that has only started does not need a spare yet. */
    BATCHES_BEFORE_SPARE = 4,
    IDLE_SPARES = 3,
};

/* Below this size the sync outweighs the write, so a prepared file pays for its zeros. */
#define SMALL_BATCH (64 * KiB)

static struct store *store_of(const struct log *log)
{
    return container_of(log, struct store, log);
}

static size_t sealed_length(const struct log_batch *batch)
{
    return batch->records.count ? batch->records.items[batch->records.count - 1].end : 0;
}

static struct slice batch_record(const struct log_batch *batch, size_t index)
{
    size_t start = index ? batch->records.items[index - 1].end : 0;
    return slice_after(slice_of(batch->bytes.data, batch->records.items[index].end), start);
}

static uint64_t batch_size_on_disk(const struct log_batch *batch)
{
    uint64_t size = 0;
    for (size_t i = 0; i < batch->records.count; i++)
        size += block_record_size(batch_record(batch, i).length);
    return round_up(size, BLOCK_ALIGNMENT);
}

static void batch_free(struct log_batch *batch)
{
    buffer_free(&batch->bytes);
    free(batch->records.items);
    *batch = (struct log_batch){0};
}

/* On the log's thread. */

static bool switch_file(struct log_write *write, uint64_t size_limit)
{
    if (!log_file_begin(&write->next_file, write->reused.text, size_limit, &write->outcome))
        return false;
    log_file_close(&write->file);
    write->file = write->next_file;
    write->next_file.number = 0;
    return true;
}

/* The padding keeps the next batch off the sectors of this one, where tearing could undo a sync. */
static int write_records(struct log_write *write, struct block_cursor *at)
{
    struct block_label label = {.synced = write->first_position - 1, .durable = write->durable};
    int result = 0;
    for (size_t i = 0; result == 0 && i < write->batch.records.count; i++) {
        label.position = write->first_position + i;
        label.epoch = write->batch.records.items[i].epoch;
        if (i + 1 == write->batch.records.count)
            label.flags = BLOCK_PADDED | (write->final ? BLOCK_FINAL : 0);
        result = block_write_record(at, label, batch_record(&write->batch, i), &write->scratch);
    }
    return result;
}

static void write_batch(struct job *job)
{
    struct log *log = container_of(job, struct log, write.job);
    struct log_write *write = &log->write;
    struct disk *disk = store_of(log)->disk;
    write->outcome.code = 0;
    if (write->next_file.number && !switch_file(write, store_of(log)->options.log_file_size))
        return;
    struct block_cursor at = write->file.cursor;
    int result = write_records(write, &at);
    const char *action = result < 0 ? "write" : "sync";
    if (result == 0)
        result = disk->ops->sync(disk, at.file);
    if (result < 0) {
        file_step(&write->outcome, action, file_numbered(FILE_LOG_PREFIX, write->file.number).text, result);
        return;
    }
    write->file.cursor = at;
    disk->ops->space(disk, &write->space);
}

/* On the owner's thread. */

static void note_overdue(struct timer *timer)
{
    container_of(timer, struct log, timer)->overdue = true;
}

static void come_back_in(struct log *log, int64_t delay)
{
    struct timers *timers = store_of(log)->timers;
    timer_start_by(timers, &log->timer, timers->now + delay, note_overdue);
}

static void note_file(struct log *log)
{
    const struct log_file *file = &log->write.file;
    if (file->number != log->begun_file)
        stretches_begin(&log->files, file->number, file->first_position);
    log->begun_file = file->number;
    log->synced_end = (struct log_point){.file = file->number, .offset = file->cursor.offset};
}

static void batch_written(struct job *job)
{
    struct log *log = container_of(job, struct log, write.job);
    struct log_write *write = &log->write;
    struct store *store = store_of(log);
    note_file(log);
    if (write->outcome.code) {
        log->state = LOG_STALLED;
        if (file_outcome_is_full(&write->outcome))
            space_note_full(store);
        else
            store_fail(store, &write->outcome);
        return;
    }
    assert(write->file.number == log->end.file && write->file.cursor.offset == log->end.offset);
    histogram_add(&log->sync_times, job->microseconds);
    log->state = LOG_IDLE;
    log->synced = log->end.position - 1;
    if (log->role == LOG_ALONE)
        log->durable = log->synced;
    log->unmarked = write->batch.bytes.length > 0;
    space_note(store, write->space);

    log->batches += log->unmarked;
    if (log->batches >= BATCHES_BEFORE_SPARE && write->batch.bytes.length < SMALL_BATCH && !write->final)
        spares_prepare(&store->spares);
    if (!log->unmarked) {
        spares_release(&store->spares, IDLE_SPARES);
        buffer_free(&write->scratch);
    }
    if (!log->unmarked || write->batch.bytes.capacity > 2 * store->options.write_backlog)
        batch_free(&write->batch);
    write->batch.bytes.length = write->batch.records.count = 0;
}

/* Has the next write begin a file, with a record at `position`. */
static void plan_file(struct log *log, uint64_t number, uint64_t position)
{
    struct store *store = store_of(log);
    log->in_fresh_file = !spares_available(&store->spares);
    log->write.reused = log->in_fresh_file ? file_named(FILE_NEW_LOG) : spares_take(&store->spares);
    log->write.next_file = (struct log_file){
        .cursor = {.disk = store->disk, .salt = random_next(store->random)},
        .number = number,
        .first_position = position,
        .epoch = log->epoch,
    };
    log->end = (struct log_point){position, number, BLOCK_ALIGNMENT};
    log->is_cut = false;
}

static void advance_end(struct log *log, uint64_t size)
{
    log->end.position = log->write.first_position + log->write.batch.records.count;
    log->end.offset += size;
    log->bytes += size;
}

static void submit(struct log *log)
{
    struct store *store = store_of(log);
    timer_stop(store->timers, &log->timer);
    log->overdue = false;
    log->state = LOG_WRITING;
    log->write.job = (struct job){.run = write_batch, .done = batch_written};
    store->disk->ops->submit(store->disk, DISK_LOG, &log->write.job);
}

static bool needs_new_file(const struct log *log, uint64_t size)
{
    const struct store *store = store_of(log);
    if (log->is_cut)
        return true;
    if (log->in_fresh_file && spares_available(&store->spares) && size < SMALL_BATCH && !log->write.final)
        return true;
    return log->end.offset > BLOCK_ALIGNMENT && log->end.offset + size > store->options.log_file_size;
}

/* A record that came from an earlier leader is there already. */
static void keep_in_tail(struct log *log)
{
    const struct log_batch *batch = &log->write.batch;
    for (size_t i = 0; i < batch->records.count; i++) {
        struct log_record record = {log->write.first_position + i, log->epoch, batch_record(batch, i)};
        if (batch->records.items[i].epoch == log->epoch)
            tail_add(&log->tail, &record);
    }
}

static void write_sealed(struct log *log)
{
    struct log_batch emptied = log->write.batch;
    log->write.batch = log->filling;
    log->filling = emptied;
    log->write.first_position = log->end.position;
    log->write.durable = log->durable;
    if (log->role == LOG_LEADING)
        keep_in_tail(log);
    uint64_t size = batch_size_on_disk(&log->write.batch);
    if (needs_new_file(log, size))
        plan_file(log, log->end.file + 1, log->end.position);
    advance_end(log, size);
    submit(log);
}

/* The same batch goes to the same place, or else into a spare, whose header cuts off the failed attempt. */
static void write_again(struct log *log)
{
    if (spares_available(&store_of(log)->spares)) {
        plan_file(log, log->begun_file + 1, log->write.first_position);
        advance_end(log, batch_size_on_disk(&log->write.batch));
    }
    submit(log);
}

static void seal(struct log *log)
{
    array_push(&log->filling.records, (struct batched_record){log->filling.bytes.length, log->epoch});
    log->open++;
}

void log_seal(struct log *log)
{
    if (log->filling.bytes.length > sealed_length(&log->filling))
        seal(log);
}

uint64_t log_raise_barrier_over_all(struct log *log)
{
    if (log->filling.bytes.length)
        log->barrier = log->open - (log->filling.bytes.length == sealed_length(&log->filling));
    else if (log->role != LOG_ALONE || (log->state != LOG_IDLE && log->write.batch.bytes.length))
        log->barrier = log->open - 1;
    return log->barrier;
}

/* An empty record. Like every block, it says that all before it was synced. */
static void write_mark(struct log *log)
{
    buffer_free(&log->filling.bytes);
    seal(log);
    write_sealed(log);
}

/* A follower may have nothing but a mark. */
static bool is_filling(const struct log *log)
{
    return log->filling.bytes.length || log->filling.records.count;
}

static bool is_full(const struct log *log)
{
    return log->filling.bytes.length >= store_of(log)->options.write_backlog;
}

void log_flush(struct log *log)
{
    if (store_of(log)->failure.kind)
        return;
    bool has_records = is_filling(log);
    if (log->state == LOG_STALLED) {
        if (log->overdue || spares_available(&store_of(log)->spares))
            write_again(log);
        else
            come_back_in(log, RETRY_MS);
    } else if (log->state == LOG_IDLE && has_records &&
               (log->barrier > log->synced || log->overdue || is_full(log))) {
        log_seal(log);
        write_sealed(log);
    } else if (has_records) {
        if (!log->overdue)
            come_back_in(log, LOG_LAZY_MS);
    } else if (log->state == LOG_IDLE && log->unmarked && log->role != LOG_FOLLOWING) {
        if (log->overdue)
            write_mark(log);
        else
            come_back_in(log, MARK_AFTER_MS);
    }
}

bool log_awaits_flush(const struct log *log)
{
    return log->state == LOG_IDLE && is_filling(log) && !store_of(log)->failure.kind &&
           (log->barrier > log->synced || !timer_running(&log->timer));
}

bool log_congested(const struct log *log)
{
    return is_full(log) || log->outruns_cluster;
}

bool log_is_at_rest(const struct log *log)
{
    return log->state == LOG_IDLE && !is_filling(log);
}

void log_receive(struct log *log, const struct log_record *record)
{
    assert(log->role == LOG_FOLLOWING && record->position == log->open);
    log->epoch = record->epoch;
    stretches_begin(&log->epochs, record->epoch, record->position);
    tail_add(&log->tail, record);
    buffer_append(&log->filling.bytes, record->bytes);
    log_raise_barrier(log);
    seal(log);
}

void log_cut(struct log *log, uint64_t position)
{
    assert(log->role == LOG_FOLLOWING && log_is_at_rest(log) && position >= log->durable);
    if (position >= log->synced)
        return;
    log->open = log->end.position = position + 1;
    log->synced = log->barrier = position;
    log->is_cut = true;
    stretches_cut(&log->epochs, position);
    tail_cut(&log->tail, position);
}

void log_lead(struct log *log, uint32_t epoch)
{
    assert(log->role == LOG_FOLLOWING && log->applied + 1 == log->open && epoch > log->epoch);
    log->role = LOG_LEADING;
    log->epoch = epoch;
    stretches_begin(&log->epochs, epoch, log->open);
}

bool log_start(struct log *log, uint64_t file, uint64_t position, uint32_t epoch, struct error *error)
{
    struct store *store = store_of(log);
    struct log_write *write = &log->write;
    log->open = position;
    log->synced = log->barrier = position - 1;
    log->epoch = epoch;
    if (log->role == LOG_ALONE) {
        log->durable = log->synced;
        stretches_begin(&log->epochs, epoch, position);
    }
    plan_file(log, file, position);
    if (!switch_file(write, store->options.log_file_size))
        return file_error(error, store->disk, write->outcome.action, write->outcome.name.text,
                          write->outcome.code);
    note_file(log);
    return true;
}

void log_stop(struct log *log)
{
    struct store *store = store_of(log);
    struct disk *disk = store->disk;
    disk->ops->drain(disk);
    if (!log->begun_file)
        return;
    if (log->state == LOG_STALLED && !store->failure.kind) {
        write_again(log);
        disk->ops->drain(disk);
    }
    if (log->state == LOG_IDLE && is_filling(log) && !store->failure.kind) {
        log_seal(log);
        write_sealed(log);
        disk->ops->drain(disk);
    }
    if (log->state == LOG_STALLED) {
        store_fail(store, &log->write.outcome);
    } else if (!store->failure.kind && log->role == LOG_ALONE) {
        log->write.final = true;
        write_mark(log);
        disk->ops->drain(disk);
    }
}

void log_free(struct log *log)
{
    timer_stop(store_of(log)->timers, &log->timer);
    log_file_close(&log->write.file);
    batch_free(&log->filling);
    batch_free(&log->write.batch);
    buffer_free(&log->write.scratch);
    stretches_free(&log->epochs);
    stretches_free(&log->files);
    tail_free(&log->tail);
}
