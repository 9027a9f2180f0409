/* A disk in memory that does the worst that store/disk.h allows, as a seeded sequence decides.
 * Nothing happens on it by itself: its owner steps its threads. */
#pragma once

#include <stdio.h>

#include "fake_directory.h"
#include "store/disk.h"

/* Syncs that can be made to do nothing, to show that a simulation notices. */
enum ignored_sync { IGNORE_NONE, IGNORE_LOG, IGNORE_SEGMENTS, IGNORE_CHECKPOINT, IGNORE_DIRECTORY };

#define DISK_EVENTS(X) X(spills) X(loads) X(checkpoints) X(log_files_reused) X(failed_calls) X(refused_writes)
#define EVENT_MEMBER(name) uint64_t name;

struct disk_counts {
    DISK_EVENTS(EVENT_MEMBER)
};

struct fake_thread {
    struct list waiting, finished;
    bool running;
    unsigned speed; /* its share of the steps */
};

struct fake_disk {
    struct disk disk;

    /* The owner may set these at any time. */
    uint64_t capacity;
    uint64_t foreign_bytes;     /* taken up by something else */
    uint64_t calls_until_crash; /* 0: never */
    uint64_t calls_until_error; /* one call fails with EIO; 0: none */
    bool crashed;               /* the process is dead, and every call fails */
    enum ignored_sync ignored;
    FILE *trace;

    bool failed, was_full; /* since the last restart, a call has met EIO; or ENOSPC */
    struct disk_counts *counts;
    struct random *random;
    struct fake_directory directory;
    ARRAY_OF(struct fake_file *) handles;
    struct fake_thread threads[DISK_THREAD_COUNT];
};

static inline bool fake_disk_misbehaved(const struct fake_disk *fake)
{
    return fake->failed || fake->was_full;
}

void fake_disk_init(struct fake_disk *fake, struct random *random, struct disk_counts *counts);
void fake_disk_free(struct fake_disk *fake);

/* Runs one job or reports one as done. False if there was none. */
bool fake_disk_step(struct fake_disk *fake);

/* Makes some threads much slower than others. */
void fake_disk_vary_speeds(struct fake_disk *fake);

/* For a new process, once the old one has closed its files. What was unsynced stays visible and unsynced. */
void fake_disk_restart(struct fake_disk *fake);

/* Loses any part of what is unsynced. */
void fake_disk_cut_power(struct fake_disk *fake);

/* The space that the files take whose names begin with `prefix`. */
uint64_t fake_disk_used(const struct fake_disk *fake, const char *prefix);
