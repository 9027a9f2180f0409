/* Files that are ready to become the next log file. A sync is far cheaper where the blocks were written
 * before, so the log reuses the files that a checkpoint has freed, and one is filled with zeros ahead of
 * need. A spare is also where the log goes on if something else has filled the disk. */
#pragma once

#include "base/memory.h"
#include "store/files.h"

struct spares {
    ARRAY_OF(uint64_t) retired; /* numbers of log files that recovery no longer reads */
    bool has_prepared;
    bool preparing;
    uint64_t failed_in_file; /* the next attempt waits until the log has left this one */
    int result;
    struct job job;
};

bool spares_available(const struct spares *spares);

/* The caller must rename it or leave it to the next start. */
struct file_name spares_take(struct spares *spares);

/* Keeps a log file for reuse, or removes it if there are enough or it never grew to `full_size`. */
void spares_retire(struct spares *spares, uint64_t number, bool full_size);

/* Whether a file is long enough to be worth reusing. Blocks. */
bool spares_is_full_size(struct disk *disk, const char *name, uint64_t log_file_size);

/* Begins to prepare one if there is none. Not while the log is taking one into use. */
void spares_prepare(struct spares *spares);

/* Removes all but `keep`, for their space. */
void spares_release(struct spares *spares, size_t keep);
