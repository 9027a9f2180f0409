/* Leading: says what is durable, keeps the in-sync set up to date, and knows when to give up. */
#include <inttypes.h>

#include "cluster/node/parts.h"

/* In percent of the timeout. */
enum {
    TO_ASK_FOR_A_FEED = 10,
    FOLLOWER_STALL = 500, /* without progress it leaves the set, */
    FOLLOWER_HANG = 6000, /* and at last loses its link */
    OWN_DISK_HANG = 1000,
    CUT_OFF = 300,
    HANDOVER_CLOSING_TIME = 2, /* for the clients' last acknowledgements to be logged, and replies to leave */
    HANDOVER_MOST = 200,
};

/* An absent node can catch up from the log until it is this many files behind. */
enum { FILES_KEPT_FOR_ABSENT = 32 };

void leader_begin(struct node *node)
{
    struct broker *broker = node->options.broker;
    struct log *log = node_log(node);
    while (log->applied + 1 < log->open && !broker_failure(broker))
        broker_apply_next(broker);
    if (broker_failure(broker))
        return;
    node->role = NODE_LEADING;
    node->leadership =
        (struct leadership){.first = log->open, .blocked_since = NEVER, .synced_at = node->now};
    broker_lead(broker, node->consensus.value.epoch);
    node_each_peer (peer, node) {
        peer->expected_by = node->now + node_span(node, TO_ASK_FOR_A_FEED);
        peer->keep_from = log_oldest(log);
    }
    node_say(node, LOG_INFO, "this node leads, in epoch %" PRIu32, log->epoch);
}

void leader_resign(struct node *node, const char *reason)
{
    node_say(node, *node->successor.text ? LOG_INFO : LOG_WARNING, "this node no longer leads: %s", reason);
    broker_begin_stop(node->options.broker);
    if (node->leadership.serves)
        node->options.world->end_serving(node, false);
    node->role = NODE_RESIGNED;
    node->resigned_at = node->now;
    node->consensus.patient_until = node->now + node->options.timeout;
    node_each_peer (peer, node)
        feed_end(peer);
}

/* What is durable */

static uint64_t acked_by(struct node *node, const struct member *member)
{
    if (member_equal(member, &node->identity.self))
        return node_log(node)->synced;
    const struct peer *peer = node_find_peer(node, &member->name);
    return peer && member_equal(&peer->feed.member, member) ? peer->feed.acked : 0;
}

static uint64_t acked_by_all(struct node *node, const struct members *members)
{
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < members->count; i++)
        least = min_u64(least, acked_by(node, &members->items[i]));
    return least;
}

static void advance_durable(struct node *node)
{
    const struct leadership *leadership = &node->leadership;
    const struct members *set = &node->consensus.value.in_sync;
    struct log *log = node_log(node);
    uint64_t position = set->count < 2 ? 0 : acked_by_all(node, set);
    if (leadership->is_resizing)
        position = min_u64(position, acked_by_all(node, &leadership->next_set));
    node_each_peer (peer, node) {
        if (peer->feed.is_awaited)
            position = min_u64(position, peer->feed.acked);
    }
    if (position >= leadership->first)
        log->durable = max_u64(log->durable, position);

    uint64_t backlog = node->options.broker->store.options.write_backlog;
    log->outruns_cluster = tail_bytes_after(&log->tail, log->durable) >= 2 * backlog;
    tail_trim(&log->tail, log->durable, backlog / TAIL_SLACK_FRACTION);
}

/* The set */

bool leader_can_count_on(const struct peer *peer)
{
    const struct node *node = peer->node;
    return peer->feed.state == FEED_LOG &&
           node->now - peer->feed.progress_at < node_span(node, FOLLOWER_STALL);
}

static bool should_stay(struct node *node, const struct member *member)
{
    const struct peer *peer = node_find_peer(node, &member->name);
    if (!peer || !peer->is_linked)
        return false;
    if (peer->feed.state == FEED_NONE)
        return node->now < peer->expected_by;
    return leader_can_count_on(peer) && member_equal(&peer->feed.member, member);
}

/* It is waited for from when it is fed from the tail, so that it does catch up. */
static bool should_join(struct peer *peer)
{
    const struct node *node = peer->node;
    const struct log *log = node_log(node);
    struct feed *feed = &peer->feed;
    bool is_near = feed->acked && (feed->acked + 1 >= log->open || tail_find(&log->tail, feed->acked + 1));
    feed->is_awaited = leader_can_count_on(peer) && (feed->is_awaited || is_near) &&
                       !members_have(&node->consensus.value.in_sync, &feed->member);
    return feed->is_awaited && feed->acked >= max_u64(log->durable, node->leadership.first);
}

static bool can_count_on_all(struct node *node, const struct members *members)
{
    for (size_t i = 0; i < members->count; i++) {
        if (!member_equal(&members->items[i], &node->identity.self) && !should_stay(node, &members->items[i]))
            return false;
    }
    return members->count >= 2;
}

static void review_set(struct node *node)
{
    struct leadership *leadership = &node->leadership;
    const struct members *set = &node->consensus.value.in_sync;
    struct members wanted = {{node->identity.self}, 1};
    for (size_t i = 0; i < set->count; i++) {
        if (should_stay(node, &set->items[i]))
            wanted.items[wanted.count++] = set->items[i];
    }
    bool is_blocked = !can_count_on_all(node, set) ||
                      (leadership->is_resizing && !can_count_on_all(node, &leadership->next_set));
    leadership->blocked_since = is_blocked ? min_i64(leadership->blocked_since, node->now) : NEVER;
    node_each_peer (peer, node) {
        if (should_join(peer) && !members_have_name(&wanted, &peer->name))
            wanted.items[wanted.count++] = peer->feed.member;
    }
    if (leadership->is_resizing || wanted.count < 2 || members_equal(&wanted, set))
        return;
    leadership->is_resizing = true;
    leadership->next_set = wanted;
    struct buffer names = {0};
    for (size_t i = 0; i < wanted.count; i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", wanted.items[i].name.text);
    node_say(node, LOG_INFO, "the in-sync nodes become %.*s", SLICE_ARGS(buffer_slice(&names)));
    buffer_free(&names);
}

static void keep_log_for_peers(struct node *node)
{
    struct log *log = node_log(node);
    log->keep_from = 0;
    node_each_peer (peer, node) {
        if (peer->feed.state != FEED_NONE &&
            node->now - peer->feed.progress_at >= node_span(node, FOLLOWER_HANG))
            node_hang_up(peer, "it makes no progress");
        const struct stretch *file = stretches_find(&log->files, peer->keep_from);
        if (!file || (!peer->is_linked && log->end.file - file->number > FILES_KEPT_FOR_ABSENT))
            peer->keep_from = 0;
        else if (!log->keep_from || peer->keep_from < log->keep_from)
            log->keep_from = peer->keep_from;
    }
}

/* Giving up */

static const char *reason_to_resign(struct node *node)
{
    struct leadership *leadership = &node->leadership;
    const struct log *log = node_log(node);
    node_each_peer (peer, node) {
        if (peer->has_status && peer->status.epoch > log->epoch)
            return "another node has taken over";
    }
    if (log->state == LOG_IDLE || log->synced != leadership->synced) {
        leadership->synced = log->synced;
        leadership->synced_at = node->now;
    }
    if (node->now - leadership->synced_at >= node_span(node, OWN_DISK_HANG))
        return "its disk takes no more";
    int64_t cut_off_since = max_i64(leadership->blocked_since, node->consensus.failing_since);
    if (cut_off_since <= node->now - node_span(node, CUT_OFF))
        return "it can neither confirm nor reach etcd";
    return NULL;
}

static void begin_handover(struct node *node)
{
    struct leadership *leadership = &node->leadership;
    node_say(node, LOG_INFO, "handing over to node '%s'", node->successor.text);
    leadership->handover = HANDOVER_CLOSING;
    leadership->handover_began = node->now;
    broker_begin_stop(node->options.broker);
    if (leadership->serves)
        node->options.world->end_serving(node, true);
    leadership->serves = false;
}

static void go_on_with_handover(struct node *node)
{
    struct leadership *leadership = &node->leadership;
    struct broker *broker = node->options.broker;
    if (leadership->handover == HANDOVER_ASKED)
        begin_handover(node);
    int64_t spent = node->now - leadership->handover_began;
    if (leadership->handover == HANDOVER_CLOSING && spent >= node_span(node, HANDOVER_CLOSING_TIME)) {
        broker_withdraw_marks(broker);
        leadership->handover = HANDOVER_FLUSHING;
        leadership->last = broker_barrier_with_acks(broker);
    }
    if ((leadership->handover == HANDOVER_FLUSHING && broker_durable(broker) >= leadership->last) ||
        spent >= node_span(node, HANDOVER_MOST))
        leader_resign(node, "it has handed over");
}

static bool can_succeed(const struct peer *peer)
{
    return leader_can_count_on(peer) &&
           members_have(&peer->node->consensus.value.in_sync, &peer->feed.member);
}

bool node_hand_over(struct node *node, const struct node_name *successor, struct error *error)
{
    const struct peer *peer = node_find_peer(node, successor);
    if (!node_serves(node))
        return error_set(error, ERROR_CONFLICT, "this node does not lead");
    if (node_name_equal(successor, &node->options.name))
        return true;
    if (!peer)
        return error_set(error, ERROR_NOT_FOUND, "the cluster has no node '%s'", successor->text);
    if (!can_succeed(peer))
        return error_set(error, ERROR_CONFLICT, "node '%s' is not in sync; wait until it is",
                         successor->text);
    node->successor = peer->name;
    node->leadership.handover = HANDOVER_ASKED;
    return true;
}

void node_begin_stop(struct node *node)
{
    node->stopping = true;
    if (node->role != NODE_LEADING || node->leadership.handover > HANDOVER_ASKED)
        return;
    const struct peer *best = NULL;
    node_each_peer (peer, node) {
        if (can_succeed(peer) && (!best || peer->feed.acked > best->feed.acked))
            best = peer;
    }
    if (!best) {
        leader_resign(node, "it is stopping");
        return;
    }
    node->successor = best->name;
    begin_handover(node);
}

void leader_step(struct node *node)
{
    struct leadership *leadership = &node->leadership;
    const char *reason = reason_to_resign(node);
    if (reason) {
        leader_resign(node, reason);
        return;
    }
    keep_log_for_peers(node);
    review_set(node);
    advance_durable(node);
    if (leadership->handover) {
        go_on_with_handover(node);
    } else if (!leadership->serves && node_log(node)->durable >= leadership->first) {
        leadership->serves = true;
        node->options.world->begin_serving(node);
    }
}
