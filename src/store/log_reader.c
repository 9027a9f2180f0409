#include "store/log_reader.h"

#include <errno.h>

#include "store/store.h"

#define READ_SIZE MiB

struct log_reader {
    struct store *store;
    uint64_t next;
    bool is_reading, is_closed;

    /* The housekeeping thread's, while `is_reading`. */
    struct job job;
    struct log_point at; /* its offset is 0 until that file has been read from */
    uint64_t last;       /* to be read in this file */
    struct tail records;
    struct error error;
};

struct log_reader *log_reader_open(struct store *store, uint64_t position)
{
    struct log_reader *reader = memory_new(struct log_reader);
    reader->store = store;
    reader->next = position;
    return reader;
}

void log_reader_close(struct log_reader *reader)
{
    if (!reader)
        return;
    reader->is_closed = true;
    if (reader->is_reading)
        return;
    tail_free(&reader->records);
    free(reader);
}

static int read_from(struct log_reader *reader, struct block_cursor *cursor, struct buffer *bytes)
{
    uint64_t enough = reader->records.bytes + min_u64(READ_SIZE, reader->store->options.write_backlog);
    for (; reader->at.position <= reader->last && reader->records.bytes < enough; reader->at.position++) {
        struct block_label label;
        int result = block_read_record(cursor, &label, bytes);
        if (result < 0 || label.position != reader->at.position)
            return result < 0 ? result : -EBADMSG;
        if (label.position >= reader->next)
            tail_add(&reader->records,
                     &(struct log_record){label.position, label.epoch, buffer_slice(bytes)});
        reader->at.offset = cursor->offset;
    }
    return 0;
}

static void read_records(struct job *job)
{
    struct log_reader *reader = container_of(job, struct log_reader, job);
    struct disk *disk = reader->store->disk;
    struct log_file file = {0};
    if (!log_file_open(&file, disk, reader->at.file, &reader->error))
        return;
    if (reader->at.offset)
        file.cursor.offset = reader->at.offset;
    struct buffer bytes = {0};
    int result = read_from(reader, &file.cursor, &bytes);
    if (result < 0)
        file_unreadable(&reader->error, disk, file_numbered(FILE_LOG_PREFIX, file.number).text,
                        file.cursor.offset, result);
    buffer_free(&bytes);
    log_file_close(&file);
}

/* It is no fault that a file cannot be read after a checkpoint has freed it. */
static void records_read(struct job *job)
{
    struct log_reader *reader = container_of(job, struct log_reader, job);
    struct store *store = reader->store;
    reader->is_reading = false;
    if (reader->error.kind && reader->at.file >= store->checkpoint.first_log_file && !store->failure.kind)
        store->failure = reader->error;
    if (reader->is_closed)
        log_reader_close(reader);
}

static void read_more(struct log_reader *reader)
{
    struct store *store = reader->store;
    const struct log *log = &store->log;
    const struct stretch *file = stretches_find(&log->files, reader->next);
    if (!file || reader->next > log->synced || reader->error.kind)
        return;
    if (file->number != reader->at.file)
        reader->at = (struct log_point){file->first, file->number, 0};
    reader->last = min_u64(stretches_end(&log->files, file, log->synced), log->synced);
    reader->is_reading = true;
    reader->job = (struct job){.run = read_records, .done = records_read};
    store->disk->ops->submit(store->disk, DISK_HOUSEKEEPING, &reader->job);
}

const struct log_record *log_reader_next(struct log_reader *reader)
{
    if (reader->is_reading)
        return NULL;
    tail_trim(&reader->records, reader->next - 1, 0);
    const struct log_record *record = tail_find(&reader->records, reader->next);
    if (record)
        reader->next++;
    else
        read_more(reader);
    return record;
}
