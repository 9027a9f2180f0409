/* All that a node does with the key: reading it, taking over, and the leader's changes to the set. */
#include "cluster/node/parts.h"

/* In percent of the timeout. */
enum {
    POLL_WHEN_SETTLED = 500,
    POLL_IN_TROUBLE = 25,
    REST_AFTER_FAILURE = 10,
    REST_AFTER_NO_NEWS = 2,
    PATIENCE = 25, /* and up to as much again, at random */
};

static void be_patient(struct node *node)
{
    uint64_t span = (uint64_t)node_span(node, PATIENCE);
    node->consensus.patient_until = node->now + (int64_t)(span + random_next(node->options.random) % span);
}

/* Asking */

bool consensus_is_behind(const struct node *node)
{
    node_each_peer (peer, node) {
        if (peer->has_status && peer->status.stance == STANCE_LEADING &&
            peer->status.epoch > node->consensus.value.epoch)
            return true;
    }
    return false;
}

static bool has_witness(const struct node *node)
{
    node_each_peer (peer, node) {
        if (peer->has_status && peer->status.stance == STANCE_LEADERLESS)
            return true;
    }
    return false;
}

static bool should_take_over(const struct node *node)
{
    const struct consensus *consensus = &node->consensus;
    return node->role == NODE_FOLLOWING && !node->following.leader && !node->stopping &&
           node_is_member(node) && !consensus->trouble.kind && node->now >= consensus->patient_until &&
           !consensus_is_behind(node) && has_witness(node) && log_is_at_rest(node_log(node));
}

static bool should_read(const struct node *node)
{
    const struct consensus *consensus = &node->consensus;
    node_each_peer (peer, node) {
        if (peer->has_status && peer->status.revision > consensus->revision)
            return true;
    }
    bool is_settled =
        node->role == NODE_LEADING ? node->leadership.blocked_since == NEVER : node->following.leader != NULL;
    int64_t interval =
        node_span(node, is_settled && !consensus->trouble.kind ? POLL_WHEN_SETTLED : POLL_IN_TROUBLE);
    return !consensus->revision || node->now >= consensus->answered_at + interval;
}

void consensus_step(struct node *node)
{
    struct consensus *consensus = &node->consensus;
    const struct node_world *world = node->options.world;
    if (consensus->call || node->now < consensus->rests_until)
        return;
    struct register_value value = consensus->value;
    if (node->role == NODE_LEADING && node->leadership.is_resizing) {
        value.in_sync = node->leadership.next_set;
        consensus->call = CALL_RESIZE;
        world->swap_register(node, consensus->revision, &value);
    } else if (!consensus->is_stale && should_take_over(node)) {
        value.epoch++;
        value.leader = node->identity.self;
        consensus->call = CALL_TAKE_OVER;
        world->swap_register(node, consensus->revision, &value);
    } else if (consensus->is_stale || should_read(node)) {
        consensus->call = CALL_READ;
        world->read_register(node);
    }
}

/* Answers */

static bool has_data(const struct node *node)
{
    return node->identity.cluster || node_log(node)->open > 1;
}

static bool check_key(const struct node *node, const struct register_answer *answer, struct error *error)
{
    const char *path = node->options.disk->path;
    const struct identity *identity = &node->identity;
    const struct register_value *value = &answer->value;
    if (!answer->revision && !identity->cluster)
        return error_set(error, ERROR_NOT_FOUND,
                         "etcd knows no cluster; found one with 'headrace cluster init'");
    if (!answer->revision)
        return error_set(
            error, ERROR_CONFLICT,
            "etcd has no key for the cluster that %s belongs to, so it was emptied or is another "
            "etcd; check --etcd, or see 'headrace cluster recover --help'",
            path);
    if (identity->cluster && identity->cluster != value->cluster)
        return error_set(
            error, ERROR_CONFLICT,
            "%s belongs to another cluster than the one in etcd; check --etcd and --data-dir, or "
            "join with an empty directory",
            path);
    if (!identity->cluster && has_data(node) && !members_have(&value->in_sync, &identity->self))
        return error_set(error, ERROR_CONFLICT,
                         "%s has data that is not this cluster's; join with an empty directory", path);
    if (answer->revision < node->consensus.revision || value->epoch < node_log(node)->epoch)
        return error_set(error, ERROR_CONFLICT,
                         "the key in etcd is older than %s, as if etcd was restored from a backup; see "
                         "'headrace cluster recover --help'",
                         path);
    return true;
}

static void note_trouble(struct node *node, const struct error *trouble)
{
    struct consensus *consensus = &node->consensus;
    if (consensus->trouble.kind != trouble->kind)
        node_say(node, LOG_WARNING, "%s", trouble->text);
    consensus->trouble = *trouble;
    consensus->failing_since = min_i64(consensus->failing_since, node->now);
    consensus->rests_until = node->now + node_span(node, REST_AFTER_FAILURE);
}

/* A running cluster does not need etcd, so it outlasts one that was emptied. Only at the start, or once the
 * key has really moved on, is there nothing to wait for. */
static void refuse_key(struct node *node, const struct register_answer *answer, const struct error *refusal)
{
    if (has_data(node) && (!node->consensus.revision || answer->revision > node->consensus.revision))
        node->failure = *refusal;
    else
        note_trouble(node, refusal);
}

static void adopt(struct node *node, const struct register_answer *answer)
{
    struct consensus *consensus = &node->consensus;
    bool is_new_epoch = answer->value.epoch != consensus->value.epoch;
    if (consensus->trouble.kind)
        node_say(node, LOG_INFO, "etcd answers as it should");
    consensus->trouble.kind = ERROR_NONE;
    consensus->failing_since = NEVER;
    consensus->is_stale = false;
    if (answer->revision == consensus->revision) {
        consensus->rests_until = node->now + node_span(node, REST_AFTER_NO_NEWS);
        return;
    }
    consensus->revision = answer->revision;
    consensus->value = answer->value;
    node->leadership.is_resizing = false;
    if (!node->identity.cluster) {
        node->identity.cluster = answer->value.cluster;
        node_save_identity(node);
    }
    if (!is_new_epoch)
        return;
    node->successor = (struct node_name){0};
    follower_part(node);
    if (node->role == NODE_LEADING)
        leader_resign(node, "another node has taken over");
    if (!member_equal(&answer->value.leader, &node->identity.self))
        be_patient(node);
}

void node_take_answer(struct node *node, const struct register_answer *answer)
{
    struct consensus *consensus = &node->consensus;
    bool took_over = consensus->call == CALL_TAKE_OVER;
    struct error refusal;
    consensus->call = CALL_NONE;
    consensus->answered_at = node->now;
    if (node->failure.kind)
        return;
    if (answer->failure) {
        note_trouble(node, answer->failure);
        consensus->is_stale |= took_over;
        if (took_over)
            be_patient(node);
    } else if (!check_key(node, answer, &refusal)) {
        refuse_key(node, answer, &refusal);
    } else {
        adopt(node, answer);
        if (took_over && answer->swapped && !node->stopping)
            leader_begin(node);
    }
}
