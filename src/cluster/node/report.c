#include "cluster/node/report.h"

#include <stdio.h>

#include "cluster/node/intake.h"
#include "cluster/node/parts.h"

static enum stance stance_of(const struct node *node)
{
    if (node->role == NODE_LEADING)
        return STANCE_LEADING;
    return node->following.leader || consensus_is_behind(node) ? STANCE_FOLLOWING : STANCE_LEADERLESS;
}

void report_stance(const struct node *node, struct node_status *status)
{
    bool leads = node->role == NODE_LEADING;
    *status = (struct node_status){
        .cluster = node->identity.cluster,
        .directory = node->identity.self.directory,
        .epoch = node->consensus.value.epoch,
        .revision = node->consensus.revision,
        .stance = stance_of(node),
        .successor = leads ? (struct node_name){""} : node->successor,
        .serves = node_serves(node),
        .durable = leads ? node_log(node)->durable : 0,
    };
}

const char *report_leader(const struct node *node)
{
    if (node->role == NODE_LEADING)
        return node->options.name.text;
    return node->following.leader ? node->following.leader->name.text : NULL;
}

static struct node_report report_peer(const struct peer *peer)
{
    const struct node *node = peer->node;
    const struct members *set = &node->consensus.value.in_sync;
    const struct feed *feed = &peer->feed;
    struct node_report report = {peer->name, STANDING_ABSENT, .lag = LAG_UNKNOWN};
    if (!peer->has_status)
        return report;
    report.in_sync = leader_can_count_on(peer) && members_have(set, &feed->member);
    report.standing = report.in_sync ? STANDING_FOLLOWER : STANDING_JOINING;
    if (feed->state == FEED_LOG)
        report.lag = node_log(node)->open - 1 - feed->acked;
    return report;
}

static void report_nodes(const struct node *node, struct node_status *status)
{
    bool leads = node->role == NODE_LEADING;
    status->reports[0] = (struct node_report){node->options.name, leads ? STANDING_LEADER : STANDING_JOINING,
                                              leads, leads ? 0 : LAG_UNKNOWN};
    status->report_count = 1;
    node_each_peer (peer, node)
        status->reports[status->report_count++] = report_peer(peer);
}

static void explain_holding_back(const struct node *node, struct error *reason)
{
    const struct members *set = &node->consensus.value.in_sync;
    size_t able = 1;
    node_each_peer (peer, node)
        able += leader_can_count_on(peer);
    if (able < 2)
        error_format(
            reason, ERROR_LOCKED,
            "confirms are held back, because no other node is in sync and one copy is not enough; start "
            "another node");
    else if (node->consensus.trouble.kind)
        error_format(reason, ERROR_LOCKED,
                     "confirms are held back until the in-sync nodes can be changed: %s",
                     node->consensus.trouble.text);
    else
        error_format(reason, ERROR_LOCKED, "confirms are held back until %s node has caught up",
                     set->count < 2 ? "a second" : "another");
}

static bool check_leadership(const struct node *node, struct error *reason)
{
    const struct leadership *leadership = &node->leadership;
    if (leadership->handover)
        return error_set(reason, ERROR_LOCKED, "the leader is handing over to node '%s'",
                         node->successor.text);
    if (leadership->serves && leadership->blocked_since == NEVER)
        return true;
    explain_holding_back(node, reason);
    return false;
}

static void set_problem(struct node_status *status, const struct error *problem)
{
    snprintf(status->problem, sizeof status->problem, "%.*s", (int)sizeof status->problem - 1, problem->text);
}

void report_leadership(const struct node *node, struct node_status *status)
{
    struct error reason;
    report_nodes(node, status);
    if (!check_leadership(node, &reason))
        set_problem(status, &reason);
}

static bool explain_no_leader(const struct node *node, struct error *reason)
{
    bool has_company = false;
    node_each_peer (peer, node)
        has_company |= peer->has_status;
    const char *cause = "it waits for an in-sync node to take over";
    if (node->role == NODE_RESIGNED)
        cause = "it has just given up leading";
    else if (node->consensus.trouble.kind)
        cause = node->consensus.trouble.text;
    else if (!node->consensus.revision)
        cause = "it waits for etcd";
    else if (!has_company)
        cause = "it reaches no other node, and nothing is confirmed on one copy";
    return error_set(reason, ERROR_LOCKED, "node '%s' has no leader: %s", node->options.name.text, cause);
}

bool report_readiness(const struct node *node, struct error *reason)
{
    const struct peer *leader = node->following.leader;
    if (node->role == NODE_LEADING)
        return check_leadership(node, reason);
    if (!leader)
        return explain_no_leader(node, reason);
    return !*leader->status.problem || error_set(reason, ERROR_LOCKED, "%s", leader->status.problem);
}

void report_cluster(const struct node *node, struct node_status *status)
{
    const struct following *following = &node->following;
    struct error problem;
    if (following->leader) {
        *status = following->leader->status;
    } else {
        report_stance(node, status);
        report_nodes(node, status);
    }
    if (!report_readiness(node, &problem))
        set_problem(status, &problem);
    else if (node->consensus.trouble.kind)
        set_problem(status, &node->consensus.trouble);
    else if (following->intake)
        snprintf(status->problem, sizeof status->problem,
                 "node '%s' is copying the leader's files: %u%% so far", node->options.name.text,
                 intake_percent(following->intake));
}
