/* Preloaded into the broker, this makes its data directory misbehave. faulty_disk.py is the other half.
 *
 * FAULTY_DISK_DATA names the data directory, and FAULTY_DISK_CONTROL a directory on the same file system in
 * which the test and this library leave files for each other:
 *
 *     slow           while it exists, every sync takes 100 ms longer
 *     hang           while it exists, no sync returns
 *     hang-after     is renamed to `hang` once the text that it holds has been written
 *     fail-sync      the next sync of a log file fails with EIO, and removes this
 *     ignore-syncs   while it exists, syncs do nothing and report success
 *     capacity       its length is that of the whole disk
 *     syncs          grows by a byte as each sync begins
 *     journal        if it exists, it gets what is needed to undo each change, before the change is made
 *     inode-N        a link to each file that the journal names, so that the file outlives its own name
 *
 * The journal's entries are lines:
 *
 *     write INODE OFFSET LENGTH OLD-SIZE SAVED      followed by the SAVED bytes that were at OFFSET
 *     truncate INODE OFFSET 0 OLD-SIZE SAVED        likewise
 *     names NAME INODE [NAME INODE]                 what the names stood for; 0 is nothing
 *     synced INODE PLACE                            entries before PLACE are safe; inode 0 is the directory
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SLOW_SYNC_US = 100000, HANG_POLL_US = 2000, BLOCK_SIZE = 4096 };

struct path {
    char text[PATH_MAX];
};

static void must(bool succeeded)
{
    if (succeeded)
        return;
    perror("faulty disk");
    abort();
}

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    if (!value)
        abort();
    return value;
}

static const char *data_directory(void)
{
    return setting("FAULTY_DISK_DATA");
}

static struct path control_path(const char *name)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/%s", setting("FAULTY_DISK_CONTROL"), name);
    return path;
}

static struct path descriptor_path(int fd)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

static bool is_on(const char *control)
{
    return access(control_path(control).text, F_OK) == 0;
}

static struct path target_of(int fd)
{
    struct path target = {0};
    if (readlink(descriptor_path(fd).text, target.text, sizeof target.text - 1) < 0)
        target.text[0] = '\0';
    return target;
}

/* Whether the descriptor is of the data directory or of a file in it. */
static bool is_data(int fd)
{
    struct path target = target_of(fd);
    size_t length = strlen(data_directory());
    return strncmp(target.text, data_directory(), length) == 0 &&
           (target.text[length] == '/' || target.text[length] == '\0');
}

static struct stat status_of(int fd)
{
    struct stat status;
    must(fstat(fd, &status) == 0);
    return status;
}

/* The journal */

/* Returns it locked, so that an entry and its change are one step to other threads; or -1 if there is none.
 */
static int journal_begin(int subject)
{
    int journal = is_data(subject) ? open(control_path("journal").text, O_WRONLY | O_APPEND) : -1;
    must(journal < 0 || flock(journal, LOCK_EX) == 0);
    return journal;
}

/* Passes on the result of the change, with its errno. */
static long journal_end(int journal, long result)
{
    int code = errno;
    if (journal >= 0)
        close(journal);
    errno = code;
    return result;
}

/* Returns the inode of a file, or 0 if it is missing. */
static ino_t keep(int directory, const char *name)
{
    struct stat status;
    if (fstatat(directory, name, &status, 0) < 0)
        return 0;
    char link[32];
    snprintf(link, sizeof link, "inode-%lu", status.st_ino);
    must(is_on(link) || linkat(directory, name, AT_FDCWD, control_path(link).text, AT_SYMLINK_FOLLOW) == 0);
    return status.st_ino;
}

static void save_bytes(int journal, const char *change, int fd, off_t offset, size_t length)
{
    off_t size = status_of(fd).st_size;
    off_t end = length && offset + (off_t)length < size ? offset + (off_t)length : size;
    ssize_t saved = end > offset ? end - offset : 0;
    struct path path = descriptor_path(fd);
    int plain = open(path.text, O_RDONLY); /* the broker's own descriptor may need aligned reads */
    char *bytes = malloc(saved + 1);
    must(bytes && pread(plain, bytes, saved, offset) == saved);
    ino_t inode = keep(AT_FDCWD, path.text);
    must(dprintf(journal, "%s %lu %ld %zu %ld %zd\n", change, inode, offset, length, size, saved) > 0);
    must(write(journal, bytes, saved) == saved);
    free(bytes);
    close(plain);
}

/* Space */

static off_t bytes_used(void)
{
    off_t used = 0;
    DIR *directory = opendir(data_directory());
    if (!directory)
        abort();
    struct stat status;
    for (struct dirent *entry; (entry = readdir(directory));)
        if (fstatat(dirfd(directory), entry->d_name, &status, 0) == 0 && S_ISREG(status.st_mode))
            used += status.st_size;
    closedir(directory);
    return used;
}

/* Returns false if the test has set no capacity. */
static bool measure_space(off_t *capacity, off_t *available)
{
    struct stat status;
    if (stat(control_path("capacity").text, &status) < 0)
        return false;
    off_t used = bytes_used();
    *capacity = status.st_size;
    *available = *capacity > used ? *capacity - used : 0;
    return true;
}

/* How much of a write fits, in whole blocks unless all of it does. */
static size_t part_that_fits(int fd, size_t length, off_t offset)
{
    off_t capacity, available;
    if (!is_data(fd) || !measure_space(&capacity, &available))
        return length;
    off_t room = status_of(fd).st_size + available - offset;
    if (room >= (off_t)length)
        return length;
    return room > 0 ? room / BLOCK_SIZE * BLOCK_SIZE : 0;
}

/* Syncs */

static void count_sync(void)
{
    int counter = open(control_path("syncs").text, O_WRONLY | O_APPEND);
    must(write(counter, ".", 1) == 1);
    close(counter);
}

static bool is_log_file(int fd)
{
    struct path target = target_of(fd);
    return strncmp(basename(target.text), "log-", strlen("log-")) == 0;
}

static void hang_if_awaited(const void *bytes, size_t length)
{
    struct path path = control_path("hang-after");
    int file = open(path.text, O_RDONLY);
    if (file < 0)
        return;
    char text[256];
    ssize_t size = read(file, text, sizeof text);
    close(file);
    if (size > 0 && memmem(bytes, length, text, size))
        rename(path.text, control_path("hang").text);
}

static int sync_with_faults(int fd, long call)
{
    if (!is_data(fd))
        return syscall(call, fd);
    struct stat status = status_of(fd);
    bool is_directory = S_ISDIR(status.st_mode);

    /* Only what was done before the sync began is certain to be covered by it. */
    int journal = journal_begin(fd);
    off_t place = journal_end(journal, lseek(journal, 0, SEEK_END));

    count_sync();
    if (is_on("slow"))
        usleep(SLOW_SYNC_US);
    while (is_on("hang"))
        usleep(HANG_POLL_US);
    if (is_on("ignore-syncs"))
        return 0;
    if (is_log_file(fd) && unlink(control_path("fail-sync").text) == 0) {
        errno = EIO;
        return -1;
    }
    if (syscall(call, fd) < 0)
        return -1;

    journal = journal_begin(fd);
    must(journal < 0 || dprintf(journal, "synced %lu %ld\n", is_directory ? 0 : status.st_ino, place) > 0);
    return journal_end(journal, 0);
}

/* The calls that are replaced. The C library's headers give their parameters reserved names. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

int fsync(int fd)
{
    return sync_with_faults(fd, SYS_fsync);
}

int fdatasync(int fd)
{
    return sync_with_faults(fd, SYS_fdatasync);
}

ssize_t pwrite(int fd, const void *bytes, size_t length, off_t offset)
{
    if (!length)
        return 0;
    length = part_that_fits(fd, length, offset);
    if (!length) {
        errno = ENOSPC;
        return -1;
    }
    hang_if_awaited(bytes, length);
    int journal = journal_begin(fd);
    if (journal >= 0)
        save_bytes(journal, "write", fd, offset, length);
    return journal_end(journal, syscall(SYS_pwrite64, fd, bytes, length, offset));
}

int ftruncate(int fd, off_t length)
{
    int journal = journal_begin(fd);
    if (journal >= 0)
        save_bytes(journal, "truncate", fd, length, 0);
    return journal_end(journal, syscall(SYS_ftruncate, fd, length));
}

int openat(int directory, const char *name, int flags, ...)
{
    if (!(flags & O_CREAT))
        return syscall(SYS_openat, directory, name, flags, 0);
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = va_arg(arguments, mode_t);
    va_end(arguments);

    int journal = journal_begin(directory);
    must(journal < 0 || keep(directory, name) || dprintf(journal, "names %s 0\n", name) > 0);
    return journal_end(journal, syscall(SYS_openat, directory, name, flags, mode));
}

int renameat(int from_directory, const char *from, int to_directory, const char *to)
{
    int journal = journal_begin(from_directory);
    must(journal < 0 || dprintf(journal, "names %s %lu %s %lu\n", from, keep(from_directory, from), to,
                                keep(to_directory, to)) > 0);
    return journal_end(journal, syscall(SYS_renameat2, from_directory, from, to_directory, to, 0));
}

int unlinkat(int directory, const char *name, int flags)
{
    int journal = journal_begin(directory);
    must(journal < 0 || dprintf(journal, "names %s %lu\n", name, keep(directory, name)) > 0);
    return journal_end(journal, syscall(SYS_unlinkat, directory, name, flags));
}

int fstatvfs(int fd, struct statvfs *space)
{
    off_t capacity, available;
    if (statvfs(descriptor_path(fd).text, space) < 0)
        return -1;
    if (is_data(fd) && measure_space(&capacity, &available)) {
        space->f_blocks = capacity / space->f_frsize;
        space->f_bfree = space->f_bavail = available / space->f_frsize;
    }
    return 0;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
