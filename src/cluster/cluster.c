#include "cluster/cluster.h"

#include "cluster/node/report.h"
#include "store/key.h"

/* The node's world */

static void answered(struct etcd_call *call, const json_t *json, const struct error *failure)
{
    struct cluster *cluster = container_of(call, struct cluster, register_call);
    struct error scratch;
    struct register_answer answer = etcd_register_answer(json, failure, &scratch);
    node_take_answer(&cluster->node, &answer);
}

static void read_register(struct node *node)
{
    etcd_read_register(&cluster_of(node)->register_call, &cluster_of(node)->etcd);
}

static void swap_register(struct node *node, int64_t revision, const struct register_value *value)
{
    etcd_swap_register(&cluster_of(node)->register_call, &cluster_of(node)->etcd, revision, value);
}

static bool uses_broker(const struct connection *connection)
{
    return connection->protocol != &mesh_protocol && !forward_owns(connection);
}

static void begin_serving(struct node *node)
{
    cluster_of(node)->owner->begin_serving(cluster_of(node));
}

static void end_serving(struct node *node, bool politely)
{
    struct cluster *cluster = cluster_of(node);
    if (!cluster->loop)
        return;
    cluster->owner->end_serving(cluster);
    list_each (connection, &cluster->loop->connections, struct connection, link) {
        if (uses_broker(connection))
            (politely ? connection_stop : connection_drop)(connection);
    }
}

static void closing_broker(struct node *node)
{
    struct cluster *cluster = cluster_of(node);
    if (cluster->loop) {
        list_each_safe (connection, &cluster->loop->connections, struct connection, link) {
            if (uses_broker(connection))
                connection_destroy(connection);
        }
    }
    cluster->owner->closing_broker(cluster);
}

static void opened_broker(struct node *node)
{
    cluster_of(node)->owner->opened_broker(cluster_of(node));
}

static const struct node_world world = {mesh_send,     mesh_hang_up, read_register,  swap_register,
                                        begin_serving, end_serving,  closing_broker, opened_broker};

/* Its life */

bool cluster_open(struct cluster *cluster, struct loop *loop, const struct cluster_options *options,
                  struct error *error)
{
    struct node_options node = options->node;
    node.world = &world;
    *cluster = (struct cluster){
        .owner = options->owner,
        .loop = loop,
        .register_call.done = answered,
        .mesh.hello = {WIRE_VERSION, WIRE_OLDEST_VERSION, STORE_FORMAT, HEADRACE_VERSION, node.name,
                       random_next(node.random), key_id(node.disk->key), options->address},
        .unready_since = NEVER,
    };
    forward_init(&cluster->forwarding);
    etcd_open(&cluster->etcd, loop, &options->etcd);
    if (tls_context_load_shared(&cluster->tls, options->secret, error) &&
        node_open(&cluster->node, &node, loop->timers.now, loop->wall_time, error))
        return true;
    tls_context_free(&cluster->tls);
    return false;
}

void cluster_begin_turn(struct cluster *cluster)
{
    cluster->node.now = cluster->loop->timers.now;
}

bool cluster_is_ready(const struct cluster *cluster, struct error *reason)
{
    if (report_readiness(&cluster->node, reason))
        return true;
    for (const struct contact *contact = cluster->mesh.contacts;
         contact < cluster->mesh.contacts + NODES_MAX - 1; contact++) {
        if (contact->trouble.kind == ERROR_DENIED) {
            struct error general = *reason;
            return error_set(reason, general.kind, "%s; %s", general.text, contact->trouble.text);
        }
    }
    return false;
}

/* A failover is over before it is worth a line. */
static void log_readiness(struct cluster *cluster)
{
    const struct node *node = &cluster->node;
    struct error reason;
    if (report_readiness(node, &reason)) {
        if (cluster->unreadiness.kind)
            logger_say(cluster->loop->logger, LOG_INFO, "cluster: clients are served again");
        cluster->unreadiness.kind = ERROR_NONE;
        cluster->unready_since = NEVER;
        return;
    }
    cluster->unready_since = min_i64(cluster->unready_since, node->now);
    if (node->now - cluster->unready_since < node->options.timeout / 2 ||
        (cluster->unreadiness.kind && strcmp(reason.text, cluster->unreadiness.text) == 0))
        return;
    logger_say(cluster->loop->logger, LOG_WARNING, "cluster: %s", reason.text);
    cluster->unreadiness = reason;
}

/* The node's last status, which may name a successor, is in the links' output by now. */
static void leave(struct cluster *cluster)
{
    cluster->has_left = true;
    list_each (connection, &cluster->loop->connections, struct connection, link)
        connection_stop(connection);
}

void cluster_end_turn(struct cluster *cluster)
{
    struct node *node = &cluster->node;
    node_end_turn(node);
    if (node->failure.kind)
        return;
    address_book_step(cluster);
    mesh_step(cluster);
    forward_step(cluster);
    if (!node->stopping)
        log_readiness(cluster);
    else if (node->role != NODE_LEADING && !cluster->has_left)
        leave(cluster);
}

int64_t cluster_next_turn(const struct cluster *cluster)
{
    return cluster->loop->wall_time + (node_next_turn(&cluster->node) - cluster->node.now);
}

void cluster_begin_stop(struct cluster *cluster)
{
    node_begin_stop(&cluster->node);
    mesh_cancel_dials(cluster);
}

void cluster_leave_loop(struct cluster *cluster)
{
    if (node_serves(&cluster->node))
        cluster->owner->end_serving(cluster);
    mesh_cancel_dials(cluster);
    etcd_cancel(&cluster->register_call);
    etcd_cancel(&cluster->address_book.call);
    etcd_close(&cluster->etcd);
    cluster->loop = NULL;
}

bool cluster_close(struct cluster *cluster, struct error *error)
{
    tls_context_free(&cluster->tls);
    return node_close(&cluster->node, error);
}
