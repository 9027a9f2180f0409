/* The disk as the store sees it: one flat directory, and threads to wait for it on.
 * The broker has a real one (directory.h); a simulation has one that misbehaves.
 *
 * The file calls block, so they are made only from a job's `run`, or while the broker starts or stops.
 * Each returns a negated errno if it fails. A write or a truncation is certain to survive a crash only after
 * `sync` of that file; a creation, a rename or a removal only after `sync_directory`. */
#pragma once

#include "base/slice.h"
#include "base/worker.h"

/* Jobs on one thread run, and are done, in the order in which they were submitted. */
enum disk_thread {
    DISK_LOG,          /* writes and syncs the log, and nothing else */
    DISK_SEGMENTS,     /* reads and writes pages; never waits for a sync */
    DISK_HOUSEKEEPING, /* checkpoints, preparing and removing files */
    DISK_THREAD_COUNT,
};

struct disk_space {
    uint64_t available, capacity;
};

struct disk;
struct key;

struct disk_ops {
    /* Returns a file, open for reading and writing. `create` makes it if it is missing, and cuts nothing. */
    int (*open)(struct disk *disk, const char *name, bool create);
    void (*close)(struct disk *disk, int file);
    /* Returns the number of bytes, which falls short only at the end of the file. */
    int64_t (*read)(struct disk *disk, int file, void *bytes, size_t length, uint64_t offset);
    /* Returns 0 if it wrote everything. Otherwise it may have written a part. */
    int (*write)(struct disk *disk, int file, struct slice bytes, uint64_t offset);
    int (*sync)(struct disk *disk, int file);
    int (*truncate)(struct disk *disk, int file, uint64_t length);
    int64_t (*length)(struct disk *disk, int file);

    int (*rename)(struct disk *disk, const char *from, const char *to);
    int (*remove)(struct disk *disk, const char *name);
    int (*sync_directory)(struct disk *disk);
    int (*list)(struct disk *disk, void (*found)(void *context, const char *name), void *context);
    int (*space)(struct disk *disk, struct disk_space *space);

    /* Never runs the job within this call. */
    void (*submit)(struct disk *disk, enum disk_thread thread, struct job *job);
    /* Blocks until every job is done, counting those that are submitted meanwhile. */
    void (*drain)(struct disk *disk);
};

struct disk {
    const struct disk_ops *ops;
    const char *path; /* for messages */
    struct key *key;  /* seals every block; NULL if the directory is not encrypted */
};
