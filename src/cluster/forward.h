/* Any node takes clients. One that does not serve ends their TLS and PROXY header, and pipes the rest through
 * a tunnel to the leader, which meets them as its own, under their real address:
 *
 *     client - follower - tunnel - leader - socket pair - the protocol
 *
 * The socket pair keeps the tunnel's TLS apart from what the protocol wraps its bytes in. While there is no
 * leader that serves, a new client waits for one until its handshake times out. */
#pragma once

#include "net/listener.h"

struct cluster;

/* The way in for one protocol. Set the first three members, and enter it with forward_add_door. */
struct door {
    const char *name; /* the same on every node */
    const struct protocol *protocol;
    void *service;

    struct usher usher; /* for its listeners */
    struct cluster *cluster;
    struct link link;
};

struct forwarding {
    struct list doors;
    struct list visitors;      /* clients that are on their way somewhere */
    const struct peer *leader; /* to whom the pipes lead */
    uint32_t epoch;
};

void forward_init(struct forwarding *forwarding);

/* It must last until the loop is closed. */
void forward_add_door(struct cluster *cluster, struct door *door);

/* Whether there is another node to forward to. */
bool forward_has_leader(const struct cluster *cluster);

/* From within `received`: takes a connection away from its protocol, and sends `first` ahead of the rest. */
void forward_take_over(struct door *door, struct connection *connection, struct slice first);

/* From within `received`: takes a connection that has greeted with GREETING_TUNNEL and `fields`. */
void forward_accept(struct cluster *cluster, struct connection *tunnel, struct slice fields);

/* Lets in those who wait, and ends the pipes to a leader that has gone. For the end of each turn. */
void forward_step(struct cluster *cluster);

/* Whether the connection is forwarding's, and so holds nothing of the broker. */
bool forward_owns(const struct connection *connection);
