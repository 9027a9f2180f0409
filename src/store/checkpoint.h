/* A checkpoint is the owner's state as records, so that the log before it can go. It is taken piece by piece
 * while the broker runs:
 *
 *     if (checkpoint_due) checkpoint_begin;
 *     while (checkpoint_wants_piece) { checkpoint_add; or at the end checkpoint_finish; }
 *
 * Its first record, with salt 0, has its salt, the log_point where replay starts and the epochs before that;
 * its last one has the position that the log must reach, since some pieces are as new as that. */
#pragma once

#include "store/log.h"
#include "store/segment.h"

enum checkpoint_state {
    CHECKPOINT_IDLE,
    CHECKPOINT_TAKING,
    CHECKPOINT_TAKEN, /* waiting for its pieces to be written and its last position to be durable */
    CHECKPOINT_COMMITTING,
};

struct checkpoint {
    enum checkpoint_state state;
    uint64_t number; /* counts the attempts of this run; the one found at the start is 1 */
    struct log_point start;
    uint64_t first_position; /* the first record to replay; older ones may come first at `start` */
    uint64_t last_position;
    uint64_t size;
    uint32_t pieces_unwritten;
    ARRAY_OF(uint64_t) unsynced_segments; /* the numbers of those that it names */

    uint64_t committed;       /* how many have been put in place in this run */
    uint32_t copies;          /* of the store that are being made, and need the one in place to stay */
    uint64_t needed_log_file; /* the first that the one in place needs */
    uint64_t first_log_file;  /* that is kept */
    uint64_t last_size;
    uint64_t log_bytes_before; /* the log's count of its bytes when the one in place began */
    uint64_t log_bytes_at_start;
    struct timer pause; /* after a failure, and between checkpoints under a disk alarm */

    /* The housekeeping thread's. */
    struct block_cursor cursor;
    uint64_t pieces;
    struct buffer scratch;
    struct file_outcome outcome;
    uint64_t frees_log_up_to; /* the first file that stays */
    ARRAY_OF(bool) full_size; /* for each one that it frees */
    struct job commit;
};

bool checkpoint_due(const struct store *store);

/* Under a disk alarm, the log has taken its share of the reserve, and only a checkpoint gives that back.
 * Whatever can wait should add nothing to the log meanwhile. */
bool checkpoint_is_pressing(const struct store *store);

void checkpoint_begin(struct store *store);

/* True while one is being taken and the disk keeps up. */
bool checkpoint_wants_piece(const struct store *store);

/* Takes over the record. */
void checkpoint_add(struct store *store, struct buffer record);

/* A piece refers to this segment. */
void checkpoint_name_segment(struct store *store, struct segment *segment);

void checkpoint_finish(struct store *store);

/* Puts a finished checkpoint in place when it may be. For the end of each turn. */
void checkpoint_advance(struct store *store);

void checkpoint_free(struct store *store);
