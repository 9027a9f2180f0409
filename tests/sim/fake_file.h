/* The contents of one file of a fake disk: what a reader sees, and what a power cut may leave of it. */
#pragma once

#include "base/buffer.h"
#include "base/memory.h"
#include "base/random.h"

struct file_change {
    uint64_t offset;
    struct slice bytes; /* owned; with none, the file was cut at `offset` */
};

/* Zeroed, it is empty. */
struct fake_file {
    struct buffer visible, synced;
    ARRAY_OF(struct file_change) unsynced;
    char name[32];    /* its latest */
    uint32_t handles; /* that are open */
    bool reachable;   /* the disk's scratch */
};

void fake_file_free(struct fake_file *file);

void fake_file_write(struct fake_file *file, struct slice bytes, uint64_t offset);
void fake_file_truncate(struct fake_file *file, uint64_t length);
void fake_file_sync(struct fake_file *file);

/* Each sector of each unsynced write survives by itself, `percent` times in a hundred. Now and then one that
 * does not is left as noise, along with whatever else was in that sector. */
void fake_file_tear(struct fake_file *file, struct random *random, unsigned percent);

/* Flips one bit, by preference in a byte that is not zero, and returns its offset. The file must be synced
 * and not empty. */
uint64_t fake_file_rot(struct fake_file *file, struct random *random);
