/* What the parts of a node call in each other. */
#pragma once

#include "cluster/node/node.h"

/* The tail keeps this part of the write backlog more than it must, so that a follower that is a little
 * behind, or that a new leader takes on, needs nothing from the disk. */
enum { TAIL_SLACK_FRACTION = 4 };

static inline struct log *node_log(const struct node *node)
{
    return &node->options.broker->store.log;
}

/* `percent` of the timeout. */
static inline int64_t node_span(const struct node *node, int64_t percent)
{
    return max_i64(node->options.timeout * percent / 100, 1);
}

static inline bool node_is_member(const struct node *node)
{
    return members_have(&node->consensus.value.in_sync, &node->identity.self);
}

/* node.c */

void node_say(const struct node *node, enum log_level level, const char *format, ...) PRINTF_LIKE(3);

/* Returns the message's size. */
size_t node_send(struct peer *peer, const struct node_message *message);

void node_hang_up(struct peer *peer, const char *reason);

/* Never 0. */
uint64_t node_new_id(struct random *random);

/* These set the node's failure if they fail. A blank broker has nothing and touches no file;
 * any other is recovered, after erasing a partial copy. */
bool node_save_identity(struct node *node);
void node_reopen_broker(struct node *node, bool leaves_blank);

/* consensus.c */

void consensus_step(struct node *node);

/* Whether a peer says that it leads an epoch that the node has yet to read of. */
bool consensus_is_behind(const struct node *node);

/* follower.c */

void follower_step(struct node *node);
void follower_acknowledge(struct node *node);
bool follower_can_apply(const struct node *node);
void follower_receive(struct peer *peer, const struct node_message *message, size_t size);

/* Ends the session, and forgets the leader. */
void follower_part(struct node *node);

/* leader.c */

void leader_begin(struct node *node);
void leader_step(struct node *node);
void leader_resign(struct node *node, const char *reason);

/* Whether it is fed and keeps up. */
bool leader_can_count_on(const struct peer *peer);

/* feed.c */

void feed_begin(struct peer *peer, const struct node_message *follow);
void feed_take_ack(struct peer *peer, const struct node_message *ack);
void feed_send(struct peer *peer);
void feed_end(struct peer *peer);
