/* Keeps one link to every other node. Each dials those that it has no link to, and of two links that cross,
 * both sides keep the one that the lower name dialled. */
#pragma once

#include "cluster/node/node.h"
#include "cluster/wire.h"

struct cluster;

/* The way to one peer. */
struct contact {
    struct cluster *cluster;
    struct node_address address;
    struct hello hello;     /* its last; the name is empty if there was none */
    struct node_link *link; /* the one that the node has been told of */
    struct node_link *dialled;
    struct dial *dial;
    int64_t dial_at;
    int64_t refused_since; /* as a duplicate, without a break; or 0 */
    struct error trouble;  /* why it has no link, if that is known */
};

struct mesh {
    struct hello hello;
    struct contact contacts[NODES_MAX - 1]; /* each at its peer's index */
    struct error last_refusal;              /* so that the same is logged once */
};

/* Of the listener. Its service is the cluster. */
extern const struct protocol mesh_protocol;

struct contact *mesh_contact(struct cluster *cluster, const struct peer *peer);

/* Makes a peer known, or moves it. NULL if there are too many. */
struct peer *mesh_learn(struct cluster *cluster, const struct node_name *name,
                        const struct node_address *address);

/* For one that is not linked. */
void mesh_forget(struct cluster *cluster, struct peer *peer);

/* For the node's world. */
void mesh_send(struct peer *peer, struct slice head, struct slice rest);
void mesh_hang_up(struct peer *peer);

/* Dials whoever is due. For the end of each turn. */
void mesh_step(struct cluster *cluster);

void mesh_cancel_dials(struct cluster *cluster);
