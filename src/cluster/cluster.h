/* A node (node/node.h) in the real world: its links to the others, etcd, and the clients that it forwards. */
#pragma once

#include "cluster/address_book.h"
#include "cluster/forward.h"
#include "cluster/mesh.h"

struct cluster;

/* Embed the cluster, and get back to its owner with container_of. */
struct cluster_owner {
    /* The broker has been opened, at the start or afresh. */
    void (*opened_broker)(struct cluster *cluster);
    /* Whatever works on the broker runs only between these two. By the second, clients are being closed. */
    void (*begin_serving)(struct cluster *cluster);
    void (*end_serving)(struct cluster *cluster);
    /* The clients have gone, and the broker is about to be freed. */
    void (*closing_broker)(struct cluster *cluster);
};

struct cluster_options {
    const struct cluster_owner *owner;
    struct node_options node; /* but for its world */
    struct node_address address;
    struct slice secret;
    struct etcd_options etcd;
};

struct cluster {
    const struct cluster_owner *owner;
    struct loop *loop; /* NULL once that is closed */
    struct node node;
    struct tls_context tls; /* for the listener of mesh_protocol */

    struct etcd etcd;
    struct etcd_call register_call;
    struct address_book address_book;
    struct mesh mesh;
    struct forwarding forwarding;

    int64_t unready_since;    /* or NEVER */
    struct error unreadiness; /* as it was last logged */
    bool has_left;
};

static inline struct cluster *cluster_of(const struct node *node)
{
    return container_of(node, struct cluster, node);
}

/* Opens the broker too. Blocks. It must stay at its address. If it fails there is nothing to close. */
bool cluster_open(struct cluster *cluster, struct loop *loop, const struct cluster_options *options,
                  struct error *error);

/* For the loop's owner. The second takes the place of broker_end_turn, and the third is a `wall_time`. */
void cluster_begin_turn(struct cluster *cluster);
void cluster_end_turn(struct cluster *cluster);
int64_t cluster_next_turn(const struct cluster *cluster);

/* Whether a client of this node would be served now. If not, the error says why. */
bool cluster_is_ready(const struct cluster *cluster, struct error *reason);

/* Hands over if it leads, and then closes its links. */
void cluster_begin_stop(struct cluster *cluster);

/* Before the loop is closed, and after. The second closes the broker, and is false if the node has failed. */
void cluster_leave_loop(struct cluster *cluster);
bool cluster_close(struct cluster *cluster, struct error *error);
