/* Writes operations: what the records of the log and of a checkpoint are made of. An operation is an effect
 * on one object, and replay.c applies it again. docs/storage.md lists their fields. */
#pragma once

#include "core/journal/object.h"
#include "core/queue/lease.h"

struct log;
struct message;

/* These numbers are stored. */
enum operation {
    OP_EPOCH = 1,
    OP_LAST_ID = 2,
    OP_CREATE = 3,
    OP_DELETE = 4,
    OP_MESSAGE = 5,
    OP_ENQUEUE = 6,
    OP_SETTLE = 7,
    OP_RETURN = 8,
    OP_MARK = 9,
    OP_DELAY = 10,
    OP_RELEASE = 11,
    OP_DROP_DELAYED = 12,
    OP_PUT_ROW = 13,
    OP_DELETE_ROW = 14,
    /* Only in a checkpoint. */
    OP_PAGE = 15,
    OP_LANE = 16,
    OP_RUN = 17,
    OP_DELAYED_TOTAL = 18,
    /* Only in the log. */
    OP_UPDATE = 19,
    OP_CANCEL = 20,
};

struct journal {
    struct buffer *out;
    struct log *log; /* NULL if `out` is a piece of a checkpoint */

    /* What the next operation may build on, while it goes into the same record. */
    uint64_t record;
    int64_t time;
    struct {
        size_t totals, end; /* where its last two fields begin and end in `out` */
        uint64_t reader;
        place_t next;
        uint64_t count, bytes;
    } settle;
};

/* Writes the operation's number and its object's id, and returns the buffer for its fields. */
struct buffer *journal_begin(struct journal *journal, enum operation operation, uint64_t id);

/* Has the record synced at once, and returns its position. */
uint64_t journal_raise_barrier(struct journal *journal);

/* `taken_at` is 0 in the log. */
void journal_create(struct journal *journal, const struct object *object, uint64_t taken_at);
void journal_update(struct journal *journal, const struct object *object);

/* The message for the OP_ENQUEUE and OP_DELAY that follow. A fan-out writes it once. */
void journal_message(struct journal *journal, const struct message *message);

void journal_enqueue(struct journal *journal, uint64_t queue, place_t place, int64_t time);
void journal_delay(struct journal *journal, uint64_t queue, int64_t due);

/* `count` places from `first` on are settled, and the durable messages among them had `bytes` of body.
 * It joins the last operation if it carries on from that. */
void journal_settle(struct journal *journal, uint64_t reader, place_t first, uint64_t count, uint64_t bytes);

/* As a field: one byte for the lane, and a varint for the sequence number. */
void journal_put_place(struct buffer *out, place_t place);
place_t journal_read_place(struct input *in);
