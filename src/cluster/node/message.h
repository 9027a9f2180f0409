/* What nodes say to each other over a link, which keeps the order and loses nothing until it breaks.
 * A message is one byte for its type, and then the fields of that type as varints. A later version may add
 * fields at the end of those that have no bytes, and types, which are ignored. */
#pragma once

#include "cluster/register.h"
#include "store/stretches.h"

enum node_message_type {
    NODE_STATUS = 1, /* to all: the heartbeat */
    NODE_FOLLOW,     /* to the leader: begins a session */
    NODE_START,      /* from the leader: the logs agree up to `position`, and records follow */
    NODE_RECORD,
    NODE_ACK,        /* to the leader */
    NODE_COPY_BEGIN, /* from the leader: the log will not do, and its files follow */
    NODE_COPY_PIECE,
    NODE_COPY_END,
    NODE_MESSAGE_TYPES,
};

enum stance { STANCE_LEADERLESS, STANCE_FOLLOWING, STANCE_LEADING };

enum standing { STANDING_ABSENT, STANDING_JOINING, STANDING_FOLLOWER, STANDING_LEADER, STANDINGS };

#define LAG_UNKNOWN UINT64_MAX

/* How a node stands with the leader. */
struct node_report {
    struct node_name name;
    enum standing standing;
    bool in_sync;
    uint64_t lag; /* in records */
};

struct node_status {
    uint64_t cluster, directory;
    uint32_t epoch; /* these two of the key as it last saw it */
    int64_t revision;
    enum stance stance;
    struct node_name successor; /* whom it has handed over to, or empty */

    /* From a leader. */
    bool serves;
    uint64_t durable;
    struct node_report reports[NODES_MAX];
    size_t report_count;
    char problem[256];
};

struct node_message {
    enum node_message_type type;
    uint64_t session;     /* FOLLOW, START, ACK, COPY_BEGIN */
    uint64_t epoch;       /* FOLLOW: the leader's; RECORD: its own */
    uint64_t directory;   /* FOLLOW */
    uint64_t position;    /* FOLLOW, ACK: the last that is synced; START; RECORD; COPY_PIECE: the offset */
    uint64_t durable;     /* RECORD */
    uint64_t credit;      /* ACK: how many bytes of the session's messages it is done with */
    uint64_t done, total; /* COPY_PIECE */
    struct slice file;    /* COPY_PIECE */
    struct slice bytes;   /* RECORD, COPY_PIECE; for FOLLOW its epochs, and for STATUS that */
};

/* Writes all but `bytes`, which follow. */
void node_message_write(const struct node_message *message, struct buffer *head);
bool node_message_read(struct node_message *message, struct slice frame);

void node_status_write(const struct node_status *status, struct buffer *out);
bool node_status_read(struct node_status *status, struct slice bytes);
