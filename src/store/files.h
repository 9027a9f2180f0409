/* The names of the files in a data directory, and what is done to them as wholes. */
#pragma once

#include "base/error.h"
#include "store/disk.h"

#define FILE_FORMAT "format"
#define FILE_NEW_FORMAT "format.new"
#define FILE_CHECKPOINT "checkpoint"
#define FILE_NEW_CHECKPOINT "checkpoint.new"
#define FILE_SPARE "spare"
#define FILE_NEW_LOG "log.new"
#define FILE_LOG_PREFIX "log-"
#define FILE_SEGMENT_PREFIX "segment-"

struct file_name {
    char text[32];
};

struct file_name file_named(const char *text);
struct file_name file_numbered(const char *prefix, uint64_t number);

/* The number in a name that file_numbered made with this prefix, or 0. */
uint64_t file_number(const char *name, const char *prefix);

/* Removes the file in the background. */
void file_remove_later(struct disk *disk, const char *name);

/* Both block, and return 0 or -errno. Cutting leaves a shorter file as it is. */
int file_sync_by_name(struct disk *disk, const char *name);
int file_cut(struct disk *disk, const char *name, uint64_t limit);

/* Blocks. */
bool file_sync_directory(struct disk *disk, struct error *error);

/* These set the error and are false. `code` is a negated errno. */
bool file_error(struct error *error, const struct disk *disk, const char *action, const char *name, int code);
bool file_damaged(struct error *error, const struct disk *disk, const char *name, uint64_t offset,
                  const char *finding);
bool file_unreadable(struct error *error, const struct disk *disk, const char *name, uint64_t offset,
                     int code);

/* Whether a negated errno says that there is no room. */
bool file_is_full(int code);

/* How a job of several steps went. Zeroed, it went well. */
struct file_outcome {
    int code;
    const char *action;
    struct file_name name;
};

/* Notes the step if `code` is a negated errno. True if it is not, so that steps chain with &&. */
bool file_step(struct file_outcome *outcome, const char *action, const char *name, int code);
/* The step that syncs the directory. Blocks. */
bool file_step_sync_names(struct file_outcome *outcome, struct disk *disk);

/* Reads the first bytes of a small file, and returns their number or -errno. Blocks. */
int64_t file_read_start(struct disk *disk, const char *name, void *bytes, size_t most);

/* Writes a small file whole or not at all, by way of `draft`. Its name is not synced yet. Blocks. */
bool file_replace(struct disk *disk, const char *name, const char *draft, struct slice bytes,
                  struct file_outcome *outcome);

/* It failed for want of room, and may be tried again. That is never so for the action "sync":
 * after a failed sync nobody knows what the disk holds. */
bool file_outcome_is_full(const struct file_outcome *outcome);
