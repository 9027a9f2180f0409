/* Following: finds the leader, takes its records into the log, and applies those that are durable. */
#include <inttypes.h>

#include "cluster/node/intake.h"
#include "cluster/node/parts.h"

#define APPLIED_PER_TURN (2 * MiB)

void follower_part(struct node *node)
{
    intake_end(node->following.intake);
    node->following = (struct following){.session = node->following.session};
}

/* Whoever is trying to take over acknowledges nobody. */
static struct peer *find_leader(struct node *node)
{
    const struct consensus *consensus = &node->consensus;
    struct peer *peer = consensus->revision ? node_find_peer(node, &consensus->value.leader.name) : NULL;
    bool leads = peer && peer->has_status && peer->status.stance == STANCE_LEADING &&
                 peer->status.epoch == consensus->value.epoch &&
                 peer->status.directory == consensus->value.leader.directory;
    return leads && consensus->call != CALL_TAKE_OVER ? peer : NULL;
}

static void choose_leader(struct node *node)
{
    struct following *following = &node->following;
    struct peer *leader = find_leader(node);
    if (leader == following->leader)
        return;
    follower_part(node);
    if (!leader)
        return;
    following->leader = leader;
    following->epoch = leader->status.epoch;
    node->consensus.patient_until = 0;
    node_say(node, LOG_INFO, "node '%s' leads, in epoch %" PRIu32, leader->name.text, following->epoch);
}

/* At rest, all that it speaks of is synced, and can be cut. */
static void ask(struct node *node)
{
    struct following *following = &node->following;
    const struct log *log = node_log(node);
    struct buffer epochs = {0};
    stretches_write(&log->epochs, log->synced, &epochs);
    *following = (struct following){following->leader, following->epoch, SESSION_ASKED,
                                    following->session + 1, .intake = NULL};
    node_send(following->leader, &(struct node_message){NODE_FOLLOW, following->session, following->epoch,
                                                        node->identity.self.directory, log->synced,
                                                        .bytes = buffer_slice(&epochs)});
    buffer_free(&epochs);
}

/* Records */

static void start(struct node *node, uint64_t agreed)
{
    struct log *log = node_log(node);
    if (agreed < log->durable || agreed > log->synced) {
        error_format(
            &node->failure, ERROR_CONFLICT,
            "the leader lacks records that %s has as durable; keep this directory, and see 'headrace "
            "cluster recover --help'",
            node->options.disk->path);
        return;
    }
    if (agreed < log->synced)
        node_say(node, LOG_INFO, "dropping %" PRIu64 " records that never became durable",
                 log->synced - agreed);
    log_cut(log, agreed);
    node->following.state = SESSION_LOG;
    node->following.acked = UINT64_MAX;
}

static void take_record(struct peer *leader, const struct node_message *message)
{
    struct node *node = leader->node;
    if (message->position != node_log(node)->open || message->epoch > node->following.epoch) {
        node_hang_up(leader, "a record is out of place");
        return;
    }
    log_receive(node_log(node),
                &(struct log_record){message->position, (uint32_t)message->epoch, message->bytes});
    node->following.durable = max_u64(node->following.durable, message->durable);
}

static bool is_behind(const struct node *node)
{
    const struct log *log = node_log(node);
    return node->role == NODE_FOLLOWING && log->applied < log->durable;
}

/* What is applied stays in memory until it is spilled. */
bool follower_can_apply(const struct node *node)
{
    const struct broker *broker = node->options.broker;
    const struct store *store = &broker->store;
    return is_behind(node) && !broker_failure(broker) &&
           store->segments.unwritten_bytes < store->options.write_backlog &&
           (segments_writable(store) || !broker->memory_alarm);
}

static void apply(struct node *node)
{
    struct following *following = &node->following;
    struct broker *broker = node->options.broker;
    struct log *log = node_log(node);
    if (following->leader && following->state == SESSION_LOG) {
        uint64_t told = max_u64(following->durable, following->leader->status.durable);
        log->durable = max_u64(log->durable, min_u64(told, log->synced));
    }
    uint64_t before = tail_bytes_after(&log->tail, log->applied);
    while (follower_can_apply(node) && before - tail_bytes_after(&log->tail, log->applied) < APPLIED_PER_TURN)
        broker_apply_next(broker);
    tail_trim(&log->tail, log->applied, broker->store.options.write_backlog / TAIL_SLACK_FRACTION);
}

/* Copies */

/* A member has all that is durable, so it never needs a copy. One that is told otherwise has an old key. */
static void begin_copy(struct peer *leader)
{
    struct node *node = leader->node;
    if (node_is_member(node)) {
        node->consensus.is_stale = true;
        node_hang_up(leader, "it would replace the data of an in-sync node");
        return;
    }
    node_say(node, LOG_INFO, "too far behind to catch up from the log: copying the files of node '%s'",
             leader->name.text);
    node_reopen_broker(node, true);
    node->identity.self.directory = node_new_id(node->options.random);
    node->identity.is_partial = true;
    if (!node_save_identity(node))
        return;
    node->following.state = SESSION_COPY;
    node->following.intake = intake_begin(node->options.disk);
}

static void finish_copy(struct node *node)
{
    struct following *following = &node->following;
    if (!intake_is_done(following->intake, &node->failure))
        return;
    intake_end(following->intake);
    following->intake = NULL;
    following->state = SESSION_NONE;
    node->identity.is_partial = false;
    if (node_save_identity(node))
        node_reopen_broker(node, false);
    if (node->is_open)
        node_say(node, LOG_INFO, "the copy is complete");
}

void follower_receive(struct peer *peer, const struct node_message *message, size_t size)
{
    struct node *node = peer->node;
    struct following *following = &node->following;
    if (following->state == SESSION_NONE)
        return;
    if (following->state == SESSION_ASKED && (message->session != following->session))
        return; /* it belongs to an earlier session */
    following->received += size;
    if (message->type == NODE_START && following->state == SESSION_ASKED)
        start(node, message->position);
    else if (message->type == NODE_RECORD && following->state == SESSION_LOG)
        take_record(peer, message);
    else if (message->type == NODE_COPY_BEGIN && following->state != SESSION_COPY)
        begin_copy(peer);
    else if (message->type == NODE_COPY_END && following->state == SESSION_COPY)
        intake_finish(following->intake);
    else if (message->type == NODE_COPY_PIECE && following->state == SESSION_COPY &&
             !intake_write(following->intake, message))
        node_hang_up(peer, "it sends a file that no store has");
}

/* Turns */

void follower_step(struct node *node)
{
    struct following *following = &node->following;
    choose_leader(node);
    if (following->intake)
        finish_copy(node);
    else if (node->identity.is_partial)
        node_reopen_broker(node, false);
    if (node->failure.kind)
        return;
    if (following->leader && following->state == SESSION_NONE && log_is_at_rest(node_log(node)))
        ask(node);
    apply(node);
}

/* The leader sends only so much more than has been credited, which is how a slow follower slows it. */
static uint64_t credit(const struct node *node)
{
    const struct following *following = &node->following;
    const struct log *log = node_log(node);
    if (following->intake)
        return following->received - intake_unwritten(following->intake);
    uint64_t backlog = node->options.broker->store.options.write_backlog;
    bool is_busy =
        log_congested(log) || (is_behind(node) && tail_bytes_after(&log->tail, log->applied) >= backlog);
    return is_busy ? following->credited : following->received;
}

void follower_acknowledge(struct node *node)
{
    struct following *following = &node->following;
    if (following->state != SESSION_LOG && following->state != SESSION_COPY)
        return;
    uint64_t synced = following->state == SESSION_LOG ? node_log(node)->synced : 0;
    uint64_t earned = credit(node);
    /* The next sync brings an acknowledgement anyway. */
    bool can_wait = following->state == SESSION_LOG && !log_is_at_rest(node_log(node));
    if (synced == following->acked && (earned == following->credited || can_wait))
        return;
    following->acked = synced;
    following->credited = earned;
    node_send(following->leader,
              &(struct node_message){NODE_ACK, following->session, .position = synced, .credit = earned});
}
