/* Everything on disk: the log, the segments and the checkpoint. It does not know what a record means.
 * docs/storage.md has the formats and the ways in which they can fail. */
#pragma once

#include "base/logger.h"
#include "base/random.h"
#include "store/checkpoint.h"
#include "store/log.h"
#include "store/segment.h"
#include "store/space.h"
#include "store/spares.h"

enum { STORE_FORMAT = 1 };

/* As the reserve: 256 MiB, or a quarter of a small disk. */
#define DISK_RESERVE_AUTOMATIC ((uint64_t)0)

/* On a small disk the sizes are scaled down to fit. */
struct store_options {
    uint64_t log_file_size; /* a checkpoint is due when the log has grown by two of these */
    uint64_t segment_size;
    uint64_t disk_reserve;  /* publishers are blocked while less than this is free */
    uint64_t write_backlog; /* they are slowed while the log, or the segments, are this far behind */
};

struct store {
    struct store_options options;
    struct disk *disk;
    struct random *random;
    const struct logger *logger;
    struct timers *timers;

    struct log log;
    struct spares spares;
    struct segments segments;
    struct checkpoint checkpoint;

    struct space space;
    bool disk_alarm;

    struct error failure; /* once it has a kind, nothing more is written */
};

/* How the owner rebuilds its state. */
struct store_replay {
    /* Gets each record of the checkpoint, with position 0, and then each later one of the log. */
    bool (*apply)(void *context, struct slice record, uint64_t position, struct error *error);
    void *context;
};

/* Set the first five members, then call this; store_close is due whether or not store_open succeeds.
 * For a node of a cluster, then set the log's role to LOG_FOLLOWING. */
void store_init(struct store *store);

/* Recovers, or founds a new store in an empty directory. Blocks. Alone, it begins a new epoch. A follower
 * replays only what it knows to be durable, and the rest is left in the log's tail. */
bool store_open(struct store *store, struct store_replay replay, struct error *error);

/* Makes the log durable and waits for every job. Blocks. The files stay as they are from here on, so the
 * owner can let go of its segments. */
void store_stop(struct store *store);

void store_close(struct store *store);

/* For the parts of the store: a job has failed in a way that nothing can be built on. */
void store_fail(struct store *store, const struct file_outcome *outcome);
