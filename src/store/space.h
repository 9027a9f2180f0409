/* The disk alarm. It is raised while less than the reserve is free, so that publishers stop while there is
 * still room for a checkpoint and for the acknowledgements that empty the queues. Writes measure the space
 * as they go; only under the alarm does a timer do so. */
#pragma once

#include "base/timer.h"
#include "store/disk.h"

struct store;

struct space {
    struct timer timer;
    struct job job;
    struct disk_space measured; /* the job's while `measuring` */
    bool measuring;
    struct disk_space latest;
};

/* Scales the store's options down to a small disk, and takes the first measurement. Blocks. */
void space_start(struct store *store);

/* A measurement that failed has no capacity, and is ignored. */
void space_note(struct store *store, struct disk_space space);

/* A write found no room. */
void space_note_full(struct store *store);
