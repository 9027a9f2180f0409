/* One file of the log. Its first record, with salt 0, is the header:
 *
 *     u64 the file's number    u64 its salt    u64 the position of its first record
 *
 * A file gets its name only once that is synced, so a log file without a good header is damaged. The salt is
 * new for each use of a file, so that blocks left over from an earlier use never pass for the log. */
#pragma once

#include "store/block.h"
#include "store/files.h"

struct log_file {
    struct block_cursor cursor;
    uint64_t number; /* 0 while none is open */
    uint64_t first_position;
    uint32_t epoch;
};

/* Makes the file that `file` describes out of the file `reused`, which is created if it is missing and cut
 * if it is longer than `size_limit`. Blocks. */
bool log_file_begin(struct log_file *file, const char *reused, uint64_t size_limit,
                    struct file_outcome *outcome);

/* Opens a file for recovery, with the cursor at its first record. */
bool log_file_open(struct log_file *file, struct disk *disk, uint64_t number, struct error *error);

void log_file_close(struct log_file *file);
