/* A publish-subscribe node is a topic of amq.topic, named as MQTT names it. What other protocols publish
 * there comes through one queue, which has a binding for each node. The rest is on three shelves:
 *
 *     owned_nodes    group: the owner    name: the node
 *     items          group: the node     name: the item's id    value: its publisher, counted; its payload
 *     subscribers    group: the node     name: an address */
#pragma once

#include "protocol/xmpp/session.h"

enum {
    XMPP_NODE_NAME_MAX = 255,
    XMPP_NODES_MAX = 1000, /* of one owner */
    XMPP_ITEMS_KEPT = 256,
    XMPP_ITEM_BYTES_KEPT = 1 * MiB,
    XMPP_SUBSCRIBERS_MAX = 10000,
    XMPP_SUBSCRIPTIONS_KEPT = 32, /* of one user's addresses to one node */
};

struct xmpp_node {
    struct slice name, owner;
};

struct xmpp_item {
    struct slice id;
    struct slice publisher; /* a user; empty if it came by another protocol */
    struct slice payload;   /* XML that can stand anywhere */
};

void xmpp_nodes_open(struct xmpp_domain *domain);
void xmpp_nodes_close(struct xmpp_domain *domain);

/* For a user that is being deleted: deletes its nodes and its subscriptions. */
void xmpp_nodes_forget(struct xmpp_domain *domain, struct slice user);

struct xmpp_node *xmpp_node_find(const struct xmpp_domain *domain, struct slice name);

/* RIGHT_READ or RIGHT_WRITE, as for a subscription or a publish of any other protocol. */
bool xmpp_node_check_right(struct xmpp_session *session, enum right right, struct slice name,
                           struct error *error);

bool xmpp_node_create(struct xmpp_session *owner, struct slice name, struct error *error);
void xmpp_node_delete(struct xmpp_domain *domain, struct xmpp_node *node);

bool xmpp_node_subscribe(struct xmpp_session *session, const struct xmpp_node *node, struct slice address,
                         struct error *error);

/* Keeps the item, if the tables have room, and tells the subscribers. */
void xmpp_node_add_item(struct xmpp_domain *domain, const struct xmpp_node *node,
                        const struct xmpp_item *item);

/* Its payload has no data if there is no such item. */
struct xmpp_item xmpp_node_item(struct xmpp_domain *domain, const struct xmpp_node *node, struct slice id);

void xmpp_put_item(struct buffer *out, const struct xmpp_item *item);

/* Sends the subscribers an event with these contents, and frees them. */
void xmpp_node_announce(struct xmpp_domain *domain, const struct xmpp_node *node, struct buffer *contents);
