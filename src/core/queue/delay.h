/* A queue's delayed messages. They wait apart from its lanes, in a heap, and when that outgrows its memory it
 * is written out as a run, sorted by due time. The heads of the heap and of the runs are merged.
 *
 * So they come out in one order, by due time and then id, and the log need only say how far that has come.
 * It never mentions a run. One that is cancelled where it cannot be reached leaves a tombstone. */
#pragma once

#include "core/queue/queue.h"

struct delay_key {
    int64_t due;
    uint64_t serial;
    uint32_t epoch;
};

static inline struct delay_key delay_key_of(const struct message *message, int64_t due)
{
    return (struct delay_key){due, message->serial, message->epoch};
}

static inline bool delay_precedes(const struct delay_key *a, const struct delay_key *b)
{
    if (a->due != b->due)
        return a->due < b->due;
    return a->epoch != b->epoch ? a->epoch < b->epoch : a->serial < b->serial;
}

void delay_put_key(struct buffer *out, const struct delay_key *key);
struct delay_key delay_read_key(struct input *in);

struct run_view {
    struct lane *lane; /* NULL once it is freed */
    uint64_t end;
};

/* Logs it if the queue keeps it. */
void delay_add(struct queue *queue, struct arrival *arrival, int64_t due);

/* Moves those that are due into their lanes. For each run of the queue. */
void delay_release(struct queue *queue);

/* The delayed messages as they stood at one moment, for a scan. A queue has one view at a time. */
struct delay_view {
    struct queue *queue;             /* NULL while it is closed; a purge closes it */
    ARRAY_OF(struct entry) messages; /* those of the heap, in no order */
    ARRAY_OF(struct run_view) runs;
};

/* False if another is open: the queue is woken when that closes. */
bool delay_open_view(struct queue *queue, struct delay_view *view);

/* Does nothing to one that is closed. */
void delay_close_view(struct delay_view *view);

/* For an entry of the open view: false if it has been released or cancelled. */
bool delay_is_waiting(const struct queue *queue, const struct entry *entry);

/* Removes one that is waiting, in the log too. `run` is NULL unless it is in one, at `sequence`. */
void delay_cancel(struct queue *queue, const struct entry *entry, struct lane *run, uint64_t sequence);

uint64_t delay_count(const struct queue *queue);

/* For a salvage, after which all are durable and the log's count may be wrong. */
void delay_set_count(struct queue *queue, uint64_t count);

/* As lane_footprint. */
uint64_t delay_footprint(const struct queue *queue);

/* Removes them all, in the log too, and returns their number. */
uint64_t delay_clear(struct queue *queue);

void delay_free(struct queue *queue);

/* Writes the heap out if it takes more than `limit`, and evicts the runs' heads if those do.
 * Returns the memory that both take now. */
uint64_t delay_fit(struct queue *queue, uint64_t limit);

void delay_save(struct queue *queue, struct journal *out);

/* These apply the operations. Those that read their own fields accept NULL for a queue to be left alone. */
void delay_replay_add(struct queue *queue, struct message *message, int64_t due);
void delay_replay_release(struct queue *queue, struct input *in);
void delay_replay_cancel(struct queue *queue, struct input *in);
void delay_replay_total(struct queue *queue, struct input *in);
void delay_replay_run(struct queue *queue);

/* Replay reads no run, so this frees what can be told from the outside to have been released. */
void delay_drop_released_pages(struct queue *queue);

/* The lane of the last run, for OP_PAGE; NULL if there is none. */
struct lane *delay_last_run(struct queue *queue);
