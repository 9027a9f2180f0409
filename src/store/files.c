#include "store/files.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"
#include "store/block.h"
#include "store/key.h"

struct file_name file_named(const char *text)
{
    struct file_name name;
    snprintf(name.text, sizeof name.text, "%s", text);
    return name;
}

struct file_name file_numbered(const char *prefix, uint64_t number)
{
    struct file_name name;
    snprintf(name.text, sizeof name.text, "%s%010" PRIu64, prefix, number);
    return name;
}

uint64_t file_number(const char *name, const char *prefix)
{
    struct slice text = slice_of_string(name);
    int64_t number;
    if (!slice_starts_with(text, slice_of_string(prefix)) ||
        !slice_to_integer(slice_after(text, strlen(prefix)), &number))
        return 0;
    return strcmp(file_numbered(prefix, (uint64_t)number).text, name) == 0 ? (uint64_t)number : 0;
}

struct removal {
    struct job job;
    struct disk *disk;
    struct file_name name;
};

/* A file that stays is found, and removed, by the next start. */
static void remove_file(struct job *job)
{
    struct removal *removal = container_of(job, struct removal, job);
    removal->disk->ops->remove(removal->disk, removal->name.text);
}

static void free_removal(struct job *job)
{
    free(container_of(job, struct removal, job));
}

void file_remove_later(struct disk *disk, const char *name)
{
    struct removal *removal = memory_alloc(sizeof *removal);
    *removal = (struct removal){{.run = remove_file, .done = free_removal}, disk, file_named(name)};
    disk->ops->submit(disk, DISK_HOUSEKEEPING, &removal->job);
}

int file_sync_by_name(struct disk *disk, const char *name)
{
    int file = disk->ops->open(disk, name, false);
    if (file < 0)
        return file;
    int result = disk->ops->sync(disk, file);
    disk->ops->close(disk, file);
    return result;
}

int file_cut(struct disk *disk, const char *name, uint64_t limit)
{
    int file = disk->ops->open(disk, name, false);
    if (file < 0)
        return file;
    int64_t length = disk->ops->length(disk, file);
    int result = length < 0                 ? (int)length
                 : (uint64_t)length > limit ? disk->ops->truncate(disk, file, limit)
                                            : 0;
    disk->ops->close(disk, file);
    return result;
}

bool file_sync_directory(struct disk *disk, struct error *error)
{
    int result = disk->ops->sync_directory(disk);
    return result == 0 || file_error(error, disk, "sync", ".", result);
}

bool file_error(struct error *error, const struct disk *disk, const char *action, const char *name, int code)
{
    return error_set(error, file_is_full(code) ? ERROR_DISK_FULL : ERROR_SYSTEM, "cannot %s %s/%s: %s",
                     action, disk->path, name, strerror(-code));
}

bool file_damaged(struct error *error, const struct disk *disk, const char *name, uint64_t offset,
                  const char *finding)
{
    return error_set(error, ERROR_DAMAGED, "%s/%s is damaged at offset %" PRIu64 ": %s", disk->path, name,
                     offset, finding);
}

static bool key_mismatch(struct error *error, const struct disk *disk, const char *name, int code)
{
    if (code == BLOCK_NEEDS_KEY)
        return error_set(error, ERROR_DENIED,
                         "%s/%s is encrypted, and no key is given; name its key with --encryption-key-file",
                         disk->path, name);
    if (code == BLOCK_OTHER_KEY)
        return error_set(error, ERROR_DENIED,
                         "%s/%s is encrypted with another key than the one in %s; name the right one with "
                         "--encryption-key-file",
                         disk->path, name, key_name(disk->key));
    return error_set(
        error, ERROR_DENIED,
        "%s/%s is not encrypted; leave out --encryption-key-file, or first encrypt the directory "
        "with 'headrace rekey --new-key-file %s'",
        disk->path, name, key_name(disk->key));
}

bool file_unreadable(struct error *error, const struct disk *disk, const char *name, uint64_t offset,
                     int code)
{
    if (code == -EBADMSG)
        return file_damaged(error, disk, name, offset, "a block fails its checksum");
    if (code == BLOCK_FORGED)
        return file_damaged(error, disk, name, offset, "a block was altered after it was sealed");
    if (block_is_key_mismatch(code))
        return key_mismatch(error, disk, name, code);
    if (code == -ENOENT)
        return file_damaged(error, disk, name, offset, "the file is missing");
    return file_error(error, disk, "read", name, code);
}

bool file_is_full(int code)
{
    return code == -ENOSPC || code == -EDQUOT;
}

bool file_step(struct file_outcome *outcome, const char *action, const char *name, int code)
{
    if (code < 0)
        *outcome = (struct file_outcome){code, action, file_named(name)};
    return code >= 0;
}

bool file_step_sync_names(struct file_outcome *outcome, struct disk *disk)
{
    return file_step(outcome, "sync", ".", disk->ops->sync_directory(disk));
}

bool file_outcome_is_full(const struct file_outcome *outcome)
{
    return file_is_full(outcome->code) && strcmp(outcome->action, "sync") != 0;
}

int64_t file_read_start(struct disk *disk, const char *name, void *bytes, size_t most)
{
    int file = disk->ops->open(disk, name, false);
    if (file < 0)
        return file;
    int64_t length = disk->ops->read(disk, file, bytes, most, 0);
    disk->ops->close(disk, file);
    return length;
}

bool file_replace(struct disk *disk, const char *name, const char *draft, struct slice bytes,
                  struct file_outcome *outcome)
{
    int file = disk->ops->open(disk, draft, true);
    if (!file_step(outcome, "create", draft, file))
        return false;
    bool ok = file_step(outcome, "write", draft, disk->ops->write(disk, file, bytes, 0)) &&
              file_step(outcome, "shorten", draft, disk->ops->truncate(disk, file, bytes.length)) &&
              file_step(outcome, "sync", draft, disk->ops->sync(disk, file)) &&
              file_step(outcome, "rename", draft, disk->ops->rename(disk, draft, name));
    disk->ops->close(disk, file);
    return ok;
}
