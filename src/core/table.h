/* A table is a map of byte strings that lives in memory and is durable through the log. It is for all the
 * state that is not a message: deduplication keys, and whatever a protocol must remember.
 * All tables together are held to one limit, past which a row is refused. */
#pragma once

#include "base/error.h"
#include "core/broker.h"

struct row {
    struct slice key;
    struct link link;
    int64_t expires;
    uint32_t value_length;
    bool durable;
    uint8_t bytes[]; /* key, value */
};

struct table {
    struct object object;
    struct broker *broker;
    struct slice name;
    struct queue *owner; /* NULL for one of the broker's own */
    struct map rows;
    struct list by_age; /* the row that was put last is last */
    struct timer timer;
    struct row *next_to_save;
    size_t left_to_save;
};

extern const struct object_type table_object_type;

/* One of the broker's own, which is created the first time. */
struct table *table_open(struct broker *broker, struct slice name);

/* The queue's table, which is as durable as the queue and goes with it. It has the deduplication keys, and
 * the state of the queue's session. */
struct table *table_of_queue(struct queue *queue);

/* NULL if there is none, or it has expired. Valid until the table changes. */
const struct row *table_get(const struct table *table, struct slice key);

static inline struct slice row_value(const struct row *row)
{
    return slice_of(row->bytes + row->key.length, row->value_length);
}

struct row_draft {
    struct slice key, value;
    /* Or NEVER. Its memory is freed then, or when the rows that were put before it have expired too. */
    int64_t expires;
    bool durable; /* if so, putting it raises the barrier */
};

/* ERROR_LIMIT if the tables have no room for so many bytes of key and value. */
bool table_check_room(const struct broker *broker, size_t bytes, struct error *error);

/* Adds a row or replaces it. The caller has checked that there is room. */
void table_put(struct table *table, const struct row_draft *draft);

/* Raises the barrier if there was such a row and it was durable. */
void table_delete(struct table *table, struct slice key);

/* These read the fields of OP_PUT_ROW and OP_DELETE_ROW and, if there is a table, apply them. */
void table_replay_put(struct table *table, struct input *in);
void table_replay_delete(struct table *table, struct input *in);
