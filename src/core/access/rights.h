/* What a client may do in its vhost. The core's operations ask here, so an adapter need only do so for what
 * it does itself, such as keeping a retained message or browsing a queue. A refusal is ERROR_DENIED. */
#pragma once

#include "base/error.h"
#include "base/map.h"

struct client;
struct exchange;
struct message;
struct vhost;

enum right { RIGHT_CONFIGURE, RIGHT_WRITE, RIGHT_READ, RIGHT_COUNT };

extern const char *const right_names[RIGHT_COUNT];

/* A part of the client. It is brought up to date whenever a permission changes. Zeroed, it allows nothing. */
struct rights {
    const struct permission *permission;
    bool is_unlimited;       /* the broker's own client */
    bool publishes_anywhere; /* so that a publish need ask no more */
    struct map topics;       /* what has been worked out from topic permissions, by their stamps */
};

/* Whether its user has a tag that brings this `enum role`. */
bool rights_has_role(const struct client *client, unsigned role);

/* Whether client_enter_vhost would let it in, limits apart. */
bool rights_may_enter(const struct client *client, const struct vhost *vhost);

/* The default exchange goes by the name "amq.default". */
bool rights_check_queue(const struct client *client, enum right right, struct slice name,
                        struct error *error);
bool rights_check_exchange(const struct client *client, enum right right, struct slice name,
                           struct error *error);

/* By its topic permission alone: RIGHT_WRITE for a routing key, RIGHT_READ for a binding key. Patterns see a
 * slashed key as AMQP would write it. True if there is no such permission, or this is no topic exchange. */
bool rights_check_topic(struct client *client, enum right right, const struct exchange *exchange,
                        struct slice key, bool slashed, struct error *error);

/* Writing to the message's exchange, with its routing key and those in CC and BCC. `exchange` is NULL if
 * there is none of that name. */
bool rights_check_publish(struct client *client, struct exchange *exchange, const struct message *message,
                          struct error *error);

/* For client.c and for permissions */

/* Works them out again, for its user, vhost and id. */
void rights_load(struct client *client);

/* Leaves it with none. */
void rights_withdraw(struct client *client);

/* After a change: loads them, and stops what they no longer allow. It may evict the client. */
void rights_review(struct client *client);
