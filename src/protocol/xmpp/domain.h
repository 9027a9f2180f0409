/* All that the domain's clients share. What is on the shelves is durable, and the rest is rebuilt or ends
 * with the sessions. */
#pragma once

#include "core/access/user.h"
#include "core/client.h"
#include "protocol/xmpp/jid.h"
#include "protocol/xmpp/shelf.h"
#include "protocol/xmpp/xmpp.h"

#define XMPP_VHOST "/"

enum { XMPP_STANZA_MAX = 256 * KiB, XMPP_USER_MAX = 250 };

struct xmpp_domain {
    struct broker *broker;
    struct slice name, rooms_host, pubsub_host;
    struct xml_parser *parser;
    struct client clerk; /* see xmpp_clerk */
    struct user_watcher user_watcher;
    bool is_closing;

    struct list connections;
    struct map accounts; /* by user name */
    struct map sessions; /* by address */
    struct map rooms;    /* by address */
    struct map nodes;    /* by name */

    struct shelf contacts;    /* see roster.h */
    struct shelf requests;    /* for each user, by the asker's address: the unanswered stanza */
    struct shelf in_flight;   /* see inbox.h */
    struct shelf owned_nodes; /* these three: see node.h */
    struct shelf items, subscribers;
    struct xmpp_feed *feed; /* see topics.h */

    uint64_t decoy_seed; /* for the salts of users that do not exist */
    uint64_t last_serial;
    struct buffer forwarded; /* the stanza that is being passed from one client to another */
};

/* The broker's own client, in the vhost, for the queues that the domain keeps. NULL if there is no vhost. */
struct client *xmpp_clerk(struct xmpp_domain *domain, struct error *error);

/* Whether the address is that of a user who could log in, or of one of its resources. */
bool xmpp_is_user(const struct xmpp_domain *domain, const struct jid *jid);

struct xmpp_token {
    char text[40];
};

/* One that cannot be guessed. */
struct xmpp_token xmpp_random_token(const struct xmpp_domain *domain);

/* One that this broker never gives again, and that costs less. */
struct xmpp_token xmpp_serial_token(struct xmpp_domain *domain);
