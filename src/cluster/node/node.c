#include <stdarg.h>
#include <stdio.h>

#include "cluster/node/intake.h"
#include "cluster/node/parts.h"
#include "cluster/node/report.h"

/* In percent of the timeout. Between roles it looks more often, so that no short wait needs a timer. */
enum { HEARTBEAT = 10, UNSETTLED_TICK = 1 };

void node_say(const struct node *node, enum log_level level, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    logger_say(node->options.logger, level, "cluster: %s", text);
}

uint64_t node_new_id(struct random *random)
{
    return max_u64(random_next(random), 1);
}

/* The broker */

bool node_save_identity(struct node *node)
{
    return !node->failure.kind && identity_write(&node->identity, node->options.disk, &node->failure);
}

static bool discard_partial_copy(struct node *node)
{
    if (!node->identity.is_partial)
        return true;
    node->identity.is_partial = false;
    return intake_erase(node->options.disk, &node->failure) && node_save_identity(node);
}

static void open_broker(struct node *node, int64_t wall_time, bool leaves_blank)
{
    const struct node_options *options = &node->options;
    if (leaves_blank) {
        broker_init(options->broker, &options->broker_options, options->disk, options->random,
                    options->logger, wall_time);
        node_log(node)->role = LOG_FOLLOWING;
    }
    node->is_open =
        leaves_blank || (discard_partial_copy(node) &&
                         broker_open_to_follow(options->broker, &options->broker_options, options->disk,
                                               options->random, options->logger, wall_time, &node->failure));
    if (node->is_open)
        options->world->opened_broker(node);
}

static void close_broker(struct node *node)
{
    struct error error;
    broker_begin_stop(node->options.broker);
    node->options.world->closing_broker(node);
    node->is_open = false;
    if (!broker_close(node->options.broker, &error) && !node->failure.kind)
        node->failure = error;
}

void node_reopen_broker(struct node *node, bool leaves_blank)
{
    int64_t wall_time = broker_now(node->options.broker);
    close_broker(node);
    if (!node->failure.kind)
        open_broker(node, wall_time, leaves_blank);
}

/* A name that a killed process gave the file may not be synced yet, and nothing may be built on that. */
static bool load_identity(struct node *node)
{
    struct identity *identity = &node->identity;
    const struct node_options *options = &node->options;
    if (!identity_read(identity, options->disk, &node->failure))
        return false;
    if (!identity->cluster) {
        identity->self.name = options->name;
        identity->self.directory =
            identity->self.directory ? identity->self.directory : node_new_id(options->random);
        return true;
    }
    if (!node_name_equal(&identity->self.name, &options->name))
        return error_set(&node->failure, ERROR_CONFLICT,
                         "%s belongs to node '%s'; give --node %s, or choose another --data-dir",
                         options->disk->path, identity->self.name.text, identity->self.name.text);
    return file_sync_directory(options->disk, &node->failure);
}

bool node_open(struct node *node, const struct node_options *options, int64_t now, int64_t wall_time,
               struct error *error)
{
    *node = (struct node){.options = *options, .now = now, .consensus.failing_since = NEVER};
    if (load_identity(node))
        open_broker(node, wall_time, false);
    *error = node->failure;
    return node->is_open;
}

bool node_close(struct node *node, struct error *error)
{
    if (node->role == NODE_LEADING)
        leader_resign(node, "it is stopping");
    follower_part(node);
    if (node->is_open)
        close_broker(node);
    buffer_free(&node->head);
    *error = node->failure;
    return !node->failure.kind;
}

/* Links */

struct peer *node_find_peer(struct node *node, const struct node_name *name)
{
    node_each_peer (peer, node) {
        if (node_name_equal(&peer->name, name))
            return peer;
    }
    return NULL;
}

struct peer *node_add_peer(struct node *node, const struct node_name *name)
{
    struct peer *peer = node_find_peer(node, name);
    for (size_t i = 0; !peer && i < count_of(node->peers); i++) {
        if (!node->peers[i].node) {
            peer = &node->peers[i];
            *peer = (struct peer){.node = node, .name = *name};
        }
    }
    return peer;
}

void node_forget_peer(struct peer *peer)
{
    assert(!peer->is_linked);
    peer->node = NULL;
}

void node_link_opened(struct peer *peer)
{
    struct node *node = peer->node;
    peer->is_linked = true;
    peer->heard_at = node->heartbeat_due = node->now;
    peer->expected_by = node->now + node_span(node, HEARTBEAT);
}

void node_link_closed(struct peer *peer)
{
    peer->is_linked = peer->has_status = false;
    feed_end(peer);
    if (peer->node->following.leader == peer)
        follower_part(peer->node);
}

void node_hang_up(struct peer *peer, const char *reason)
{
    node_say(peer->node, LOG_WARNING, "dropped the link to node '%s': %s", peer->name.text, reason);
    peer->node->options.world->hang_up(peer);
    node_link_closed(peer);
}

size_t node_send(struct peer *peer, const struct node_message *message)
{
    struct buffer *head = &peer->node->head;
    head->length = 0;
    node_message_write(message, head);
    peer->node->options.world->send(peer, buffer_slice(head), message->bytes);
    return head->length + message->bytes.length;
}

static void take_status(struct peer *peer, struct slice bytes)
{
    struct node *node = peer->node;
    struct node_status status;
    if (!node_status_read(&status, bytes)) {
        node_hang_up(peer, "its status makes no sense");
        return;
    }
    if (status.cluster && node->identity.cluster && status.cluster != node->identity.cluster) {
        node_hang_up(peer, "it belongs to another cluster");
        return;
    }
    bool names_successor = *status.successor.text && !(peer->has_status && *peer->status.successor.text);
    if (names_successor && !node_name_equal(&status.successor, &node->options.name))
        node->consensus.patient_until = node->now + node->options.timeout;
    peer->status = status;
    peer->has_status = true;
}

void node_receive(struct peer *peer, struct slice frame)
{
    struct node *node = peer->node;
    struct node_message message;
    if (node->failure.kind)
        return;
    if (!node_message_read(&message, frame))
        node_hang_up(peer, "a message makes no sense");
    else if (message.type == NODE_STATUS)
        take_status(peer, message.bytes);
    else if (node->following.leader == peer)
        follower_receive(peer, &message, frame.length);
    else if (node->role == NODE_LEADING && message.type == NODE_FOLLOW)
        feed_begin(peer, &message);
    else if (node->role == NODE_LEADING && message.type == NODE_ACK)
        feed_take_ack(peer, &message);
}

/* Turns */

static bool is_news(const struct node_status *status, const struct node_status *announced)
{
    return status->stance != announced->stance || status->epoch != announced->epoch ||
           status->revision != announced->revision || status->directory != announced->directory ||
           status->serves != announced->serves;
}

static void announce(struct node *node)
{
    struct node_status status;
    report_stance(node, &status);
    bool is_urgent = node->urgent && node->urgent <= node_log(node)->durable;
    if (node->now < node->heartbeat_due && !is_urgent && !is_news(&status, &node->announced))
        return;
    if (is_urgent)
        node->urgent = 0;
    if (node->role == NODE_LEADING)
        report_leadership(node, &status);
    node->announced = status;
    node->heartbeat_due = node->now + node_span(node, HEARTBEAT);
    struct buffer bytes = {0};
    node_status_write(&status, &bytes);
    node_each_peer (peer, node) {
        if (peer->is_linked)
            node_send(peer, &(struct node_message){NODE_STATUS, .bytes = buffer_slice(&bytes)});
    }
    buffer_free(&bytes);
}

static void drop_silent_links(struct node *node)
{
    node_each_peer (peer, node) {
        if (peer->is_linked && node->now - peer->heard_at >= node->options.timeout)
            node_hang_up(peer, "it has been silent for the --cluster-timeout");
    }
}

/* Opening blocks, so the others are told first; and it would block for good while the disk hangs. */
static void follow_again(struct node *node)
{
    if (node->stopping || node->now == node->resigned_at || node_log(node)->state != LOG_IDLE)
        return;
    node->role = NODE_FOLLOWING;
    node_reopen_broker(node, false);
}

static bool is_well(struct node *node)
{
    if (!node->failure.kind && broker_failure(node->options.broker))
        node->failure = *broker_failure(node->options.broker);
    return !node->failure.kind;
}

static void take_role(struct node *node)
{
    drop_silent_links(node);
    if (node->role == NODE_RESIGNED)
        follow_again(node);
    else if (node->role == NODE_FOLLOWING)
        follower_step(node);
    else
        leader_step(node);
}

void node_end_turn(struct node *node)
{
    if (is_well(node))
        take_role(node);
    if (is_well(node))
        broker_end_turn(node->options.broker);
    if (!is_well(node))
        return;
    node_each_peer (peer, node)
        feed_send(peer);
    follower_acknowledge(node);
    consensus_step(node);
    announce(node);
}

int64_t node_next_turn(const struct node *node)
{
    if (follower_can_apply(node))
        return node->now;
    bool is_settled =
        node_serves(node) ? node->leadership.blocked_since == NEVER : node->following.leader != NULL;
    int64_t due = is_settled ? node->heartbeat_due : node->now + node_span(node, UNSETTLED_TICK);
    node_each_peer (peer, node) {
        if (peer->is_linked)
            due = min_i64(due, peer->heard_at + node->options.timeout);
    }
    return due;
}
