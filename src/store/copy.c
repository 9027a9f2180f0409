#include "store/copy.h"

#include "store/store.h"

#define PIECE_SIZE MiB

struct copied_file {
    struct file_name name;
    uint64_t length; /* or less, if it ends sooner */
};

struct store_copy {
    struct store *store;
    copy_fn *give; /* NULL once it has ended */
    void *context;
    bool is_reading;

    ARRAY_OF(struct copied_file) files;
    uint64_t checkpoint; /* how many had been put in place when they were listed */
    size_t current;
    uint64_t offset, done, total;

    /* The housekeeping thread's, while `is_reading`. */
    struct job job;
    struct buffer bytes;
    struct file_outcome outcome;
};

bool store_copy_has(const char *file)
{
    return strcmp(file, FILE_FORMAT) == 0 || strcmp(file, FILE_CHECKPOINT) == 0 ||
           file_number(file, FILE_LOG_PREFIX) || file_number(file, FILE_SEGMENT_PREFIX);
}

struct store_copy *store_copy_begin(struct store *store, copy_fn *give, void *context)
{
    struct store_copy *copy = memory_alloc(sizeof *copy);
    *copy = (struct store_copy){.store = store, .give = give, .context = context};
    store->checkpoint.copies++;
    return copy;
}

static void copy_free(struct store_copy *copy)
{
    free(copy->files.items);
    buffer_free(&copy->bytes);
    free(copy);
}

void store_copy_end(struct store_copy *copy)
{
    if (!copy)
        return;
    copy->store->checkpoint.copies--;
    copy->give = NULL;
    if (!copy->is_reading)
        copy_free(copy);
}

static void add_file(struct store_copy *copy, struct file_name name, uint64_t length, uint64_t estimate)
{
    array_push(&copy->files, (struct copied_file){name, length});
    copy->total += min_u64(length, estimate);
}

/* Recovery removes what is too much: the segments that only an unfinished checkpoint names. */
static void list_files(struct store_copy *copy)
{
    const struct store *store = copy->store;
    const struct checkpoint *checkpoint = &store->checkpoint;
    const struct log_point *end = &store->log.synced_end;
    copy->checkpoint = checkpoint->committed;
    if (checkpoint->last_size)
        add_file(copy, file_named(FILE_CHECKPOINT), UINT64_MAX, checkpoint->last_size);
    const struct segment *segment;
    map_each (segment, &store->segments.by_number) {
        if (segment->named_by)
            add_file(copy, file_numbered(FILE_SEGMENT_PREFIX, segment->number), segment->length, UINT64_MAX);
    }
    for (uint64_t number = checkpoint->needed_log_file; number < end->file; number++)
        add_file(copy, file_numbered(FILE_LOG_PREFIX, number), UINT64_MAX, store->options.log_file_size);
    add_file(copy, file_numbered(FILE_LOG_PREFIX, end->file), end->offset, UINT64_MAX);
    add_file(copy, file_named(FILE_FORMAT), UINT64_MAX, 0);
}

static void read_piece(struct job *job)
{
    struct store_copy *copy = container_of(job, struct store_copy, job);
    struct disk *disk = copy->store->disk;
    copy->bytes.length = 0;
    if (copy->current == copy->files.count)
        return;
    const struct copied_file *file = &copy->files.items[copy->current];
    int handle = disk->ops->open(disk, file->name.text, false);
    if (!file_step(&copy->outcome, "open", file->name.text, handle))
        return;
    size_t most =
        min_u64(min_u64(PIECE_SIZE, copy->store->options.write_backlog), file->length - copy->offset);
    int64_t count = disk->ops->read(disk, handle, buffer_reserve(&copy->bytes, most), most, copy->offset);
    if (file_step(&copy->outcome, "read", file->name.text, (int)count))
        copy->bytes.length = (size_t)count;
    disk->ops->close(disk, handle);
}

static bool check_piece(const struct store_copy *copy, struct error *error)
{
    const struct store *store = copy->store;
    const struct file_outcome *outcome = &copy->outcome;
    if (copy->checkpoint != store->checkpoint.committed)
        return error_set(error, ERROR_DISK_FULL, "%s is too low on space to keep its files for a copy",
                         store->disk->path);
    return !outcome->code ||
           file_error(error, store->disk, outcome->action, outcome->name.text, outcome->code);
}

static void give_piece(struct store_copy *copy)
{
    struct error error;
    if (!check_piece(copy, &error)) {
        copy->give(copy->context, NULL, &error);
    } else if (copy->current == copy->files.count) {
        copy->give(copy->context, NULL, NULL);
    } else if (!copy->bytes.length) {
        copy->current++;
        copy->offset = 0;
        store_copy_read(copy);
    } else {
        copy->done += copy->bytes.length;
        struct copy_piece piece = {copy->files.items[copy->current].name.text, copy->offset,
                                   buffer_slice(&copy->bytes), copy->done, max_u64(copy->done, copy->total)};
        copy->offset += copy->bytes.length;
        copy->give(copy->context, &piece, NULL);
    }
}

/* The first job reads nothing. It only waits its turn behind a checkpoint that is being put in place. */
static void piece_read(struct job *job)
{
    struct store_copy *copy = container_of(job, struct store_copy, job);
    copy->is_reading = false;
    if (!copy->give) {
        copy_free(copy);
    } else if (!copy->files.count) {
        list_files(copy);
        store_copy_read(copy);
    } else {
        give_piece(copy);
    }
}

void store_copy_read(struct store_copy *copy)
{
    assert(!copy->is_reading);
    copy->is_reading = true;
    copy->job = (struct job){.run = read_piece, .done = piece_read};
    copy->store->disk->ops->submit(copy->store->disk, DISK_HOUSEKEEPING, &copy->job);
}
