#include "fake_disk.h"

#include <errno.h>

#include "chance.h"
#include "store/files.h"
#include "store/key.h"

enum { ALLOCATION_UNIT = 4096 };

static struct fake_disk *fake_of(struct disk *disk)
{
    return container_of(disk, struct fake_disk, disk);
}

static bool starts_with(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

static struct fake_file *file_of(struct disk *disk, int handle)
{
    struct fake_disk *fake = fake_of(disk);
    assert(handle >= 0 && (size_t)handle < fake->handles.count && fake->handles.items[handle]);
    return fake->handles.items[handle];
}

static bool run_job(struct fake_thread *thread)
{
    struct job *job = thread->running ? NULL : list_pop(&thread->waiting, struct job, link);
    if (!job)
        return false;
    thread->running = true;
    job->run(job);
    thread->running = false;
    list_append(&thread->finished, &job->link);
    return true;
}

/* Threads run side by side, so a whole job of another may fall between two calls of this one. */
static void interleave(struct fake_disk *fake)
{
    if (chance_percent(fake->random, 5))
        run_job(&fake->threads[chance_below(fake->random, DISK_THREAD_COUNT)]);
}

/* The start of every call. False if it is to fail. */
static bool admit(struct disk *disk, const char *call, const char *name)
{
    struct fake_disk *fake = fake_of(disk);
    interleave(fake);
    if (fake->crashed)
        return false;
    fake->crashed = fake->calls_until_crash && --fake->calls_until_crash == 0;
    bool fails = fake->calls_until_error && --fake->calls_until_error == 0;
    fake->failed |= fails;
    fake->counts->failed_calls += fails;
    if (fake->trace)
        fprintf(fake->trace, "        disk: %s %s%s\n", call, name,
                fake->crashed ? ": CRASH" : (fails ? ": EIO" : ""));
    return !fake->crashed && !fails;
}

uint64_t fake_disk_used(const struct fake_disk *fake, const char *prefix)
{
    uint64_t used = 0;
    for (size_t i = 0; i < fake->directory.visible.count; i++) {
        const struct fake_entry *entry = &fake->directory.visible.items[i];
        if (starts_with(entry->name, prefix))
            used += round_up(entry->file->visible.length, ALLOCATION_UNIT);
    }
    return used;
}

static uint64_t available(const struct fake_disk *fake)
{
    return fake->capacity - min_u64(fake->capacity, fake_disk_used(fake, "") + fake->foreign_bytes);
}

static int open_file(struct disk *disk, const char *name, bool create)
{
    struct fake_disk *fake = fake_of(disk);
    if (!admit(disk, "open", name))
        return -EIO;
    struct fake_file *file = fake_directory_find(&fake->directory, name);
    if (!file && !create)
        return -ENOENT;
    if (!file)
        file = fake_directory_create(&fake->directory, name);
    size_t handle = 0;
    while (handle < fake->handles.count && fake->handles.items[handle])
        handle++;
    if (handle == fake->handles.count)
        array_push(&fake->handles, NULL);
    fake->handles.items[handle] = file;
    file->handles++;
    return (int)handle;
}

static void close_file(struct disk *disk, int handle)
{
    file_of(disk, handle)->handles--;
    fake_of(disk)->handles.items[handle] = NULL;
}

static int64_t read_file(struct disk *disk, int handle, void *bytes, size_t length, uint64_t offset)
{
    struct fake_file *file = file_of(disk, handle);
    if (!admit(disk, "read", file->name))
        return -EIO;
    fake_of(disk)->counts->loads +=
        starts_with(file->name, FILE_SEGMENT_PREFIX) && offset % ALLOCATION_UNIT == 0;
    struct slice rest = slice_after(buffer_slice(&file->visible), min_u64(offset, file->visible.length));
    rest.length = min_u64(rest.length, length);
    slice_put(bytes, rest);
    return (int64_t)rest.length;
}

static int write_file(struct disk *disk, int handle, struct slice bytes, uint64_t offset)
{
    struct fake_disk *fake = fake_of(disk);
    struct fake_file *file = file_of(disk, handle);
    bool was_alive = !fake->crashed;
    int result = admit(disk, "write", file->name) ? 0 : -EIO;
    if (result < 0)
        bytes.length = was_alive ? chance_below(fake->random, bytes.length + 1) : 0;
    uint64_t room_ends = round_up(file->visible.length, ALLOCATION_UNIT) + available(fake);
    if (result == 0 && offset + bytes.length > room_ends) {
        bytes.length = room_ends - min_u64(room_ends, offset);
        fake->was_full = true;
        fake->counts->refused_writes++;
        result = -ENOSPC;
    }
    fake->counts->spills += result == 0 && starts_with(file->name, FILE_SEGMENT_PREFIX);
    fake_file_write(file, bytes, offset);
    return result;
}

static bool ignores_sync(const struct fake_disk *fake, const char *name)
{
    return (fake->ignored == IGNORE_LOG && starts_with(name, FILE_LOG_PREFIX)) ||
           (fake->ignored == IGNORE_SEGMENTS && starts_with(name, FILE_SEGMENT_PREFIX)) ||
           (fake->ignored == IGNORE_CHECKPOINT && starts_with(name, FILE_CHECKPOINT));
}

/* What a failed sync did not write is lost for good: trying again would succeed, and prove nothing. */
static int sync_file(struct disk *disk, int handle)
{
    struct fake_disk *fake = fake_of(disk);
    struct fake_file *file = file_of(disk, handle);
    if (!admit(disk, "sync", file->name)) {
        if (!fake->crashed)
            fake_file_tear(file, fake->random, 50);
        return -EIO;
    }
    if (!ignores_sync(fake, file->name))
        fake_file_sync(file);
    return 0;
}

static int truncate_file(struct disk *disk, int handle, uint64_t length)
{
    struct fake_file *file = file_of(disk, handle);
    if (!admit(disk, "truncate", file->name))
        return -EIO;
    fake_file_truncate(file, length);
    return 0;
}

static int64_t measure_file(struct disk *disk, int handle)
{
    struct fake_file *file = file_of(disk, handle);
    return admit(disk, "length", file->name) ? (int64_t)file->visible.length : -EIO;
}

static int rename_file(struct disk *disk, const char *from, const char *to)
{
    struct fake_disk *fake = fake_of(disk);
    if (!admit(disk, "rename", from))
        return -EIO;
    fake->counts->checkpoints += strcmp(to, FILE_CHECKPOINT) == 0;
    fake->counts->log_files_reused += starts_with(from, FILE_LOG_PREFIX);
    return fake_directory_rename(&fake->directory, from, to) ? 0 : -ENOENT;
}

static int remove_file(struct disk *disk, const char *name)
{
    if (!admit(disk, "remove", name))
        return -EIO;
    return fake_directory_rename(&fake_of(disk)->directory, name, "") ? 0 : -ENOENT;
}

static int sync_directory(struct disk *disk)
{
    if (!admit(disk, "sync", "."))
        return -EIO;
    if (fake_of(disk)->ignored != IGNORE_DIRECTORY)
        fake_directory_sync(&fake_of(disk)->directory);
    return 0;
}

static int list_files(struct disk *disk, void (*found)(void *context, const char *name), void *context)
{
    if (!admit(disk, "list", "."))
        return -EIO;
    const struct fake_entries *entries = &fake_of(disk)->directory.visible;
    for (size_t i = 0; i < entries->count; i++)
        found(context, entries->items[i].name);
    return 0;
}

static int measure_space(struct disk *disk, struct disk_space *space)
{
    if (!admit(disk, "space", "."))
        return -EIO;
    *space = (struct disk_space){available(fake_of(disk)), fake_of(disk)->capacity};
    return 0;
}

static void submit(struct disk *disk, enum disk_thread thread, struct job *job)
{
    list_append(&fake_of(disk)->threads[thread].waiting, &job->link);
}

static void drain(struct disk *disk)
{
    while (fake_disk_step(fake_of(disk)))
        continue;
}

static const struct disk_ops fake_ops = {
    .open = open_file,
    .close = close_file,
    .read = read_file,
    .write = write_file,
    .sync = sync_file,
    .truncate = truncate_file,
    .length = measure_file,
    .rename = rename_file,
    .remove = remove_file,
    .sync_directory = sync_directory,
    .list = list_files,
    .space = measure_space,
    .submit = submit,
    .drain = drain,
};

void fake_disk_init(struct fake_disk *fake, struct random *random, struct disk_counts *counts)
{
    *fake = (struct fake_disk){.disk = {.ops = &fake_ops, .path = "fake"},
                               .capacity = 1024 * GiB,
                               .counts = counts,
                               .random = random};
    for (size_t i = 0; i < DISK_THREAD_COUNT; i++) {
        list_init(&fake->threads[i].waiting);
        list_init(&fake->threads[i].finished);
    }
    fake_disk_vary_speeds(fake);
}

void fake_disk_free(struct fake_disk *fake)
{
    fake_directory_free(&fake->directory);
    free(fake->handles.items);
    key_free(fake->disk.key);
}

void fake_disk_vary_speeds(struct fake_disk *fake)
{
    for (size_t i = 0; i < DISK_THREAD_COUNT; i++)
        fake->threads[i].speed = (unsigned)chance_one_of(fake->random, 1, 10, 30, 30);
}

static bool is_busy(const struct fake_thread *thread)
{
    return !list_empty(&thread->waiting) || !list_empty(&thread->finished);
}

bool fake_disk_step(struct fake_disk *fake)
{
    struct fake_thread *chosen = NULL;
    unsigned total = 0;
    for (struct fake_thread *thread = fake->threads; thread < fake->threads + DISK_THREAD_COUNT; thread++) {
        if (is_busy(thread) && chance_below(fake->random, total += thread->speed) < thread->speed)
            chosen = thread;
    }
    if (!chosen)
        return false;
    if ((list_empty(&chosen->finished) || chance_percent(fake->random, 50)) && run_job(chosen))
        return true;
    struct job *job = list_pop(&chosen->finished, struct job, link);
    job->done(job);
    return true;
}

void fake_disk_restart(struct fake_disk *fake)
{
    for (size_t i = 0; i < fake->handles.count; i++)
        assert(!fake->handles.items[i]);
    for (size_t i = 0; i < DISK_THREAD_COUNT; i++)
        assert(!is_busy(&fake->threads[i]));
    fake->crashed = fake->failed = fake->was_full = false;
    fake->calls_until_crash = fake->calls_until_error = 0;
}

void fake_disk_cut_power(struct fake_disk *fake)
{
    fake_directory_tear(&fake->directory, fake->random,
                        (unsigned)chance_one_of(fake->random, 0, 50, 50, 100));
    for (size_t i = 0; i < fake->directory.files.count; i++) {
        unsigned percent = (unsigned)chance_one_of(fake->random, 0, 50, 90, 100);
        fake_file_tear(fake->directory.files.items[i], fake->random, percent);
    }
}
