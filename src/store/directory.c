#include "store/directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/memory.h"
#include "store/key.h"

static struct directory *directory_of(struct disk *disk)
{
    return container_of(disk, struct directory, disk);
}

static int outcome(int result)
{
    return result < 0 ? -errno : result;
}

static int open_file(struct disk *disk, const char *name, bool create)
{
    return outcome(openat(directory_of(disk)->fd, name, O_RDWR | O_CLOEXEC | (create ? O_CREAT : 0), 0600));
}

static void close_file(UNUSED struct disk *disk, int file)
{
    close(file);
}

static int64_t read_file(UNUSED struct disk *disk, int file, void *bytes, size_t length, uint64_t offset)
{
    size_t total = 0;
    while (total < length) {
        ssize_t count = pread(file, (char *)bytes + total, length - total, (off_t)(offset + total));
        if (count < 0)
            return -errno;
        if (count == 0)
            break;
        total += (size_t)count;
    }
    return (int64_t)total;
}

static int write_file(UNUSED struct disk *disk, int file, struct slice bytes, uint64_t offset)
{
    while (bytes.length) {
        ssize_t count = pwrite(file, bytes.data, bytes.length, (off_t)offset);
        if (count < 0)
            return -errno;
        bytes = slice_after(bytes, (size_t)count);
        offset += (size_t)count;
    }
    return 0;
}

/* After a failure the kernel keeps the pages as if they had been written. They are dropped, so that the next
 * start reads what the disk really has, and builds nothing on the rest. */
static int sync_file(UNUSED struct disk *disk, int file)
{
    int result = outcome(fdatasync(file));
    if (result < 0)
        posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
    return result;
}

static int truncate_file(UNUSED struct disk *disk, int file, uint64_t length)
{
    return outcome(ftruncate(file, (off_t)length));
}

static int64_t file_length(UNUSED struct disk *disk, int file)
{
    struct stat status;
    return fstat(file, &status) < 0 ? -errno : status.st_size;
}

static int rename_file(struct disk *disk, const char *from, const char *to)
{
    return outcome(renameat(directory_of(disk)->fd, from, directory_of(disk)->fd, to));
}

static int remove_file(struct disk *disk, const char *name)
{
    return outcome(unlinkat(directory_of(disk)->fd, name, 0));
}

static int sync_directory(struct disk *disk)
{
    return outcome(fsync(directory_of(disk)->fd));
}

static int list_files(struct disk *disk, void (*found)(void *context, const char *name), void *context)
{
    struct dirent **entries;
    int count = outcome(scandirat(directory_of(disk)->fd, ".", &entries, NULL, NULL));
    if (count < 0)
        return count;
    for (int i = 0; i < count; i++) {
        found(context, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return 0;
}

static int measure_space(struct disk *disk, struct disk_space *space)
{
    struct statvfs status;
    if (fstatvfs(directory_of(disk)->fd, &status) < 0)
        return -errno;
    *space = (struct disk_space){status.f_bavail * status.f_frsize, status.f_blocks * status.f_frsize};
    return 0;
}

static void submit(struct disk *disk, enum disk_thread thread, struct job *job)
{
    worker_submit(&directory_of(disk)->workers[thread], job);
}

static void drain(struct disk *disk)
{
    mailbox_drain(&directory_of(disk)->mailbox);
}

static const struct disk_ops operations = {
    .open = open_file,
    .close = close_file,
    .read = read_file,
    .write = write_file,
    .sync = sync_file,
    .truncate = truncate_file,
    .length = file_length,
    .rename = rename_file,
    .remove = remove_file,
    .sync_directory = sync_directory,
    .list = list_files,
    .space = measure_space,
    .submit = submit,
    .drain = drain,
};

/* A file that is being made is never read back. */
static int open_to_read(struct disk *disk, const char *name, bool create)
{
    const char *suffix = strrchr(name, '.');
    bool is_new = create || (suffix && strcmp(suffix, ".new") == 0);
    return outcome(openat(directory_of(disk)->fd, is_new ? "/dev/null" : name, O_RDONLY | O_CLOEXEC));
}

static int skip_write(UNUSED struct disk *disk, UNUSED int file, UNUSED struct slice bytes,
                      UNUSED uint64_t at)
{
    return 0;
}

static int skip_sync(UNUSED struct disk *disk, UNUSED int file)
{
    return 0;
}

static int skip_truncate(UNUSED struct disk *disk, UNUSED int file, UNUSED uint64_t length)
{
    return 0;
}

static int skip_rename(UNUSED struct disk *disk, UNUSED const char *from, UNUSED const char *to)
{
    return 0;
}

static int skip_remove(UNUSED struct disk *disk, UNUSED const char *name)
{
    return 0;
}

static int skip_sync_directory(UNUSED struct disk *disk)
{
    return 0;
}

static int skip_space(UNUSED struct disk *disk, UNUSED struct disk_space *space)
{
    return -ENOTSUP;
}

static const struct disk_ops ignoring_writes = {
    .open = open_to_read,
    .close = close_file,
    .read = read_file,
    .write = skip_write,
    .sync = skip_sync,
    .truncate = skip_truncate,
    .length = file_length,
    .rename = skip_rename,
    .remove = skip_remove,
    .sync_directory = skip_sync_directory,
    .list = list_files,
    .space = skip_space,
    .submit = submit,
    .drain = drain,
};

void directory_ignore_writes(struct directory *directory, bool ignores)
{
    directory->disk.ops = ignores ? &ignoring_writes : &operations;
}

/* Opens the directory `name` in `parent`, making it first if it is missing. A new one is synced into its
 * parent, or a power cut could take it away with everything that was confirmed in it. */
static int enter(int parent, const char *name)
{
    if (mkdirat(parent, name, 0700) == 0) {
        int readable = outcome(openat(parent, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
        if (readable < 0)
            return readable;
        int result = outcome(fsync(readable));
        close(readable);
        if (result < 0)
            return result;
    } else if (errno != EEXIST) {
        return -errno;
    }
    return outcome(openat(parent, name, O_PATH | O_DIRECTORY | O_CLOEXEC));
}

static int open_path(const char *path)
{
    int fd = outcome(open(path[0] == '/' ? "/" : ".", O_PATH | O_DIRECTORY | O_CLOEXEC));
    struct slice steps = slice_copy(slice_of_string(path));
    char *rest = NULL;
    for (char *step = strtok_r((char *)steps.data, "/", &rest); step && fd >= 0;
         step = strtok_r(NULL, "/", &rest)) {
        int parent = fd;
        fd = enter(parent, step);
        close(parent);
    }
    slice_free(&steps);
    if (fd < 0)
        return fd;
    int readable = outcome(openat(fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    close(fd);
    return readable;
}

static bool unusable(const char *path, int code, struct error *error)
{
    return error_set(error, ERROR_SYSTEM,
                     "cannot keep data in %s: %s; mend that, or choose another --data-dir", path,
                     strerror(-code));
}

/* The kernel knows who holds a record lock, so the file stays empty and works on a full disk. */
static bool lock(struct directory *directory, bool writes, struct error *error)
{
    const char *path = directory->disk.path;
    if (writes && faccessat(directory->fd, ".", W_OK, AT_EACCESS) < 0)
        return unusable(path, -errno, error);
    directory->lock_fd = directory->disk.ops->open(&directory->disk, "lock", writes);
    if (!writes && directory->lock_fd == -ENOENT)
        return true;
    if (directory->lock_fd < 0)
        return unusable(path, directory->lock_fd, error);
    struct flock whole = {.l_type = writes ? F_WRLCK : F_RDLCK};
    if (fcntl(directory->lock_fd, F_SETLK, &whole) == 0)
        return true;
    if ((errno != EAGAIN && errno != EACCES) || fcntl(directory->lock_fd, F_GETLK, &whole) < 0)
        return unusable(path, -errno, error);
    return error_set(error, ERROR_LOCKED, "%s is in use by process %d; stop it, or choose another --data-dir",
                     path, (int)whole.l_pid);
}

static bool open_directory(struct directory *directory, const char *path, bool writes, struct error *error)
{
    static const char *const thread_names[DISK_THREAD_COUNT] = {"log", "segments", "housekeeping"};
    *directory = (struct directory){.disk = {.ops = &operations, .path = path}, .fd = -1, .lock_fd = -1};
    if (!mailbox_open(&directory->mailbox, error))
        return false;
    directory_ignore_writes(directory, !writes);
    directory->fd = writes ? open_path(path) : outcome(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    bool ok = directory->fd < 0 ? unusable(path, directory->fd, error) : lock(directory, writes, error);
    for (size_t i = 0; ok && i < DISK_THREAD_COUNT; i++)
        ok = worker_start(&directory->workers[i], &directory->mailbox, thread_names[i], error);
    if (!ok)
        directory_close(directory);
    return ok;
}

bool directory_open(struct directory *directory, const char *path, struct error *error)
{
    return open_directory(directory, path, true, error);
}

bool directory_open_to_read(struct directory *directory, const char *path, struct error *error)
{
    return open_directory(directory, path, false, error);
}

void directory_close(struct directory *directory)
{
    mailbox_drain(&directory->mailbox);
    for (size_t i = 0; i < DISK_THREAD_COUNT; i++)
        worker_stop(&directory->workers[i]);
    mailbox_close(&directory->mailbox);
    key_free(directory->disk.key);
    if (directory->lock_fd >= 0)
        close(directory->lock_fd);
    if (directory->fd >= 0)
        close(directory->fd);
}
