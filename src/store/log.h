/* The log: one sequence of records for the whole broker, so that one sync serves every queue.
 *
 * Callers append to the open record. Whatever they append between two calls of log_seal or log_flush is one
 * record, which survives a crash whole or not at all. While one batch of records is being synced the next
 * one fills, so batches grow with the load and there is nothing to tune.
 *
 * In a cluster a synced record is not yet durable: the cluster says when it is. */
#pragma once

#include "base/histogram.h"
#include "base/timer.h"
#include "store/log_file.h"
#include "store/stretches.h"
#include "store/tail.h"

struct store;

enum log_role {
    LOG_ALONE,
    LOG_LEADING,
    LOG_FOLLOWING, /* its records come whole from the leader, and the owner's state is behind them */
};

struct batched_record {
    size_t end; /* in the batch's bytes */
    uint32_t epoch;
};

/* Sealed records on their way to the disk. */
struct log_batch {
    struct buffer bytes;
    ARRAY_OF(struct batched_record) records;
};

/* Where a record is: recovery can start reading here. */
struct log_point {
    uint64_t position;
    uint64_t file;
    uint64_t offset;
};

/* A batch, and all that the log's thread needs to write it. */
struct log_write {
    struct job job;
    struct log_batch batch;
    uint64_t first_position;
    uint64_t durable;
    bool final;
    struct log_file next_file; /* if it has a number, begin that file first */
    struct file_name reused;   /* out of this one */

    struct log_file file;
    struct buffer scratch;
    struct file_outcome outcome;
    struct disk_space space;
};

struct log {
    struct log_batch filling; /* sealed records, then the open one */
    uint64_t open;            /* the position of the open record */
    uint64_t barrier;         /* the last position that somebody may be waiting for */
    uint64_t synced, durable;
    uint32_t epoch;
    uint64_t bytes; /* that it has taken up in its files, counting from the checkpoint found at the start */

    struct timer timer; /* for records that nobody waits for, the closing mark, or another try */
    bool overdue;
    bool unmarked; /* no block on disk says that the last record was synced */

    enum { LOG_IDLE, LOG_WRITING, LOG_STALLED } state; /* stalled: `write` met a full disk */
    struct log_write write;                            /* the log's thread has it while LOG_WRITING */
    struct log_point end; /* where the next batch goes, unless it begins a file */
    uint64_t begun_file;  /* the last one that is known to exist */
    bool in_fresh_file;   /* one whose blocks were not written before */
    uint64_t batches;
    struct histogram sync_times; /* of writing and syncing a batch */

    struct stretches epochs, files; /* as far back as the files are kept */
    struct log_point synced_end;    /* its position is not set */

    /* In a cluster. */
    enum log_role role;
    struct tail tail;
    uint64_t applied;     /* while following: the last record that the owner's state has */
    uint64_t keep_from;   /* checkpoints free no file from this position on, unless it is 0 */
    bool is_cut;          /* the file has records that the log has not, so the next batch begins another */
    bool outruns_cluster; /* too much is not durable yet */
};

/* What the open record is appended to. */
static inline struct buffer *log_buffer(struct log *log)
{
    return &log->filling.bytes;
}

/* Has the open record synced at once, and returns its position. Without this it goes with the next sync,
 * or after LOG_LAZY_MS. Something must have been appended. */
static inline uint64_t log_raise_barrier(struct log *log)
{
    return log->barrier = log->open;
}

/* The same for a record that was appended to earlier. */
static inline void log_raise_barrier_to(struct log *log, uint64_t position)
{
    log->barrier = max_u64(log->barrier, position);
}

enum { LOG_LAZY_MS = 25 };

/* Ends the open record, unless it is empty. */
void log_seal(struct log *log);

/* Raises the barrier over everything so far, and returns it. */
uint64_t log_raise_barrier_over_all(struct log *log);

/* Hands the next batch to the disk, if one is due and the disk is free. For the end of each turn. */
void log_flush(struct log *log);

/* Something was appended since log_flush that it has yet to hear of. */
bool log_awaits_flush(const struct log *log);

/* So much is waiting that publishers should stop until it has been written. */
bool log_congested(const struct log *log);

/* Nothing is waiting for the disk. */
bool log_is_at_rest(const struct log *log);

/* The first position that can still be read back. */
static inline uint64_t log_oldest(const struct log *log)
{
    return log->files.items[0].first;
}

/* The first record that the owner's state does not have. */
static inline uint64_t log_next_for_state(const struct log *log)
{
    return log->role == LOG_FOLLOWING ? log->applied + 1 : log->open;
}

/* While following: adds the record at position `open`, and has it synced at once. */
void log_receive(struct log *log, const struct log_record *record);

/* While following and at rest: drops the records beyond `position`, none of which is durable. */
void log_cut(struct log *log, uint64_t position);

/* Ends the following, once the owner has applied every record. */
void log_lead(struct log *log, uint32_t epoch);

/* Begins a new file, after recovery has found where the last one ended. Blocks. */
bool log_start(struct log *log, uint64_t file, uint64_t position, uint32_t epoch, struct error *error);

/* Writes what is left and, if it is alone, a final mark; unless the store has failed. Blocks. */
void log_stop(struct log *log);

void log_free(struct log *log);
