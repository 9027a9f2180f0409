/* One node of a cluster: its role, and the replication of its broker's log. docs/cluster.md has the rules.
 * It knows no socket and no clock, so a simulation runs it unchanged. Its driver works in turns:
 *
 *     set `now` and the broker's time; hand it what links, etcd and the disk have brought; node_end_turn;
 *     sleep until node_next_turn, broker_next_turn or the next event.
 *
 *     following --(takes over)--> leading --(is deposed, hangs or hands over)--> resigned --> following
 *
 * The broker is always open, at the same address, but is opened afresh after resigning and after a copy. */
#pragma once

#include "cluster/identity.h"
#include "cluster/node/message.h"
#include "core/broker.h"

struct node;

/* What the leader sends one follower, in one session. */
struct feed {
    enum { FEED_NONE, FEED_COPY, FEED_LOG } state;
    uint64_t session;
    struct member member;
    uint64_t next;  /* to send */
    uint64_t acked; /* it has synced this, and said so in this session */
    uint64_t sent, credit;
    int64_t progress_at;
    bool is_awaited; /* nothing is durable without it, so that it can be added to the set */

    struct log_reader *reader; /* while it is behind the tail */
    struct store_copy *copy;   /* until all of it is sent */
    bool awaits_piece;
};

struct peer {
    struct node *node; /* NULL while this place is free */
    struct node_name name;
    bool is_linked, has_status;
    int64_t heard_at; /* the driver sets it whenever bytes come */
    struct node_status status;

    /* While this node leads. */
    struct feed feed;
    int64_t expected_by; /* it is linked, and has until then to ask for a feed */
    uint64_t keep_from;  /* the log that it would need to catch up, or 0 */
};

/* None of these calls back. */
struct node_world {
    /* One message. */
    void (*send)(struct peer *peer, struct slice head, struct slice rest);
    /* The node has done with the link, and hears no more of it. */
    void (*hang_up)(struct peer *peer);
    /* One at a time, and each is met with node_take_answer. The read must be linearizable. */
    void (*read_register)(struct node *node);
    void (*swap_register)(struct node *node, int64_t revision, const struct register_value *value);
    /* Clients may be served between these two. Unless it ends politely, nothing more may be sent to them. */
    void (*begin_serving)(struct node *node);
    void (*end_serving)(struct node *node, bool politely);
    /* Whatever uses the broker must let go of it, until it is open again. Only the former at the very end. */
    void (*closing_broker)(struct node *node);
    void (*opened_broker)(struct node *node);
};

struct node_options {
    const struct node_world *world;
    struct node_name name;
    int64_t timeout; /* of silence, after which a node counts as gone; all other times are in proportion */
    struct broker *broker;
    struct broker_options broker_options;
    struct disk *disk;
    struct random *random;
    const struct logger *logger;
};

/* What the node knows of the key, and asks of etcd. */
struct consensus {
    int64_t revision; /* 0 until it has been read in this run */
    struct register_value value;
    enum { CALL_NONE, CALL_READ, CALL_TAKE_OVER, CALL_RESIZE } call;
    bool is_stale; /* it must be read before anything is built on it */
    int64_t answered_at, rests_until;
    int64_t patient_until; /* no takeover before */
    int64_t failing_since; /* or NEVER */
    struct error trouble;  /* with the last answer */
};

struct following {
    struct peer *leader; /* checked against the key; NULL if there is none */
    uint32_t epoch;
    enum { SESSION_NONE, SESSION_ASKED, SESSION_LOG, SESSION_COPY } state;
    uint64_t session;
    uint64_t received; /* bytes in this session */
    uint64_t durable;  /* as the leader has said */
    uint64_t acked, credited;
    struct intake *intake; /* of a copy */
};

struct leadership {
    uint64_t first; /* the position of the record that begins its epoch */
    bool serves;
    bool is_resizing;
    struct members next_set; /* while it is: what the transaction asks for */
    int64_t blocked_since;   /* a member is not keeping up; or NEVER */
    uint64_t synced;
    int64_t synced_at;

    enum { HANDOVER_NONE, HANDOVER_ASKED, HANDOVER_CLOSING, HANDOVER_FLUSHING } handover;
    int64_t handover_began;
    uint64_t last; /* the position that it waits for */
};

enum node_role { NODE_FOLLOWING, NODE_LEADING, NODE_RESIGNED };

struct node {
    struct node_options options;
    int64_t now; /* on a clock that never goes back */
    struct identity identity;
    enum node_role role;
    bool is_open; /* the broker; it fails to be only when the node has */
    bool stopping;
    struct error failure; /* once it has a kind, the driver must stop */

    struct peer peers[NODES_MAX - 1];
    struct consensus consensus;
    struct following following;
    struct leadership leadership;
    struct node_name successor;
    int64_t resigned_at;

    struct node_status announced;
    int64_t heartbeat_due;
    uint64_t urgent; /* the followers are told as soon as this position is durable; 0 for none */
    struct buffer head;
};

#define node_each_peer(peer, owner)                                                                          \
    for (__typeof__(&(owner)->peers[0]) peer = (owner)->peers; peer < (owner)->peers + NODES_MAX - 1;        \
         peer++)                                                                                             \
        if ((peer)->node)

/* Recovers the broker. Blocks. If it fails there is nothing to close. */
bool node_open(struct node *node, const struct node_options *options, int64_t now, int64_t wall_time,
               struct error *error);

/* Blocks. False if the node has failed, now or earlier. */
bool node_close(struct node *node, struct error *error);

/* It includes the broker's. */
void node_end_turn(struct node *node);
int64_t node_next_turn(const struct node *node);

/* Links */

/* NULL if there is none; for node_add_peer, if there are NODES_MAX nodes already. */
struct peer *node_find_peer(struct node *node, const struct node_name *name);
struct peer *node_add_peer(struct node *node, const struct node_name *name);

/* For one that is not linked. */
void node_forget_peer(struct peer *peer);

void node_link_opened(struct peer *peer);
void node_link_closed(struct peer *peer);
void node_receive(struct peer *peer, struct slice frame);

void node_take_answer(struct node *node, const struct register_answer *answer);

/* Roles */

static inline bool node_serves(const struct node *node)
{
    return node->role == NODE_LEADING && node->leadership.serves;
}

/* From the end of this turn: lets its clients go, waits until all is durable, and resigns in favour of an
 * in-sync follower. */
bool node_hand_over(struct node *node, const struct node_name *successor, struct error *error);

/* Hands over if it leads, and takes no new role. It is over once `role` is not NODE_LEADING. */
void node_begin_stop(struct node *node);
