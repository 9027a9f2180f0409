/* A data directory on a real file system: the broker's `struct disk`. */
#pragma once

#include "store/disk.h"

struct directory {
    struct disk disk;
    int fd;
    int lock_fd;
    struct mailbox mailbox; /* the owner's loop calls mailbox_collect when its fd is readable */
    struct worker workers[DISK_THREAD_COUNT];
};

/* Creates the directory if need be, locks it against other processes and starts its threads.
 * `path` must outlive it. */
bool directory_open(struct directory *directory, const char *path, struct error *error);

/* From now on the directory is only read, and whatever would change it seems to succeed; or no longer so.
 * No job may be under way. */
void directory_ignore_writes(struct directory *directory, bool ignores);

/* Opens one that exists, ignoring writes. It may be on a disk that cannot be written. */
bool directory_open_to_read(struct directory *directory, const char *path, struct error *error);

/* Frees the disk's key too. */
void directory_close(struct directory *directory);
