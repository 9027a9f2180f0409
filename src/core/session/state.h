/* What the files of this folder share.
 *
 * A durable session is a durable queue with these rows in its table. Numbers are varints.
 *
 *     key              value
 *     'S'              lifetime, the time that it was left or 0, name
 *     'W'              delay, the will as a stored message
 *     'F' name         kind, QoS, no-local, keeps the retain flag, identifier, length of the filter
 *     'I' 16-bit id    nothing: a message from the subscriber has this id
 *     'O' 16-bit id    the place of the message to the subscriber that has this id; nothing once released
 *
 * The durable queue of a shared subscription has the one row 'G'. */
#pragma once

#include "core/queue/queue.h"
#include "core/session/session.h"

enum session_row {
    ROW_SESSION = 'S',
    ROW_WILL = 'W',
    ROW_SUBSCRIPTION = 'F',
    ROW_INCOMING = 'I',
    ROW_OUTGOING = 'O',
    ROW_SHARE = 'G',
};

/* The reading of one queue, while the session has a subscriber. */
struct feed {
    struct consumer consumer;
    struct session *session;
    struct subscription *subscription; /* NULL for the session's own queue */
    struct link starved;
};

struct subscription {
    struct subscription_request terms; /* its texts are in `bytes` */
    struct link link;                  /* in its session's `unindexed`, or else in the index */
    struct topic_node *node;
    struct feed *feed; /* NULL for SUBSCRIPTION_OWN */
    uint8_t bytes[];
};

struct session {
    struct vhost *vhost;
    struct slice name;
    struct subscriber *subscriber; /* NULL while it is offline */
    struct queue *queue;           /* one that is not durable has none until it subscribes */
    bool durable;
    bool lost_queue;
    int64_t lifetime, left_at;
    struct timer timer;

    struct message *will;
    int64_t will_delay;

    struct map subscriptions; /* by name */
    struct list unindexed;    /* a few are tried one by one */
    struct topic_trie *index; /* and more go in here */

    struct feed feed;
    struct list starved; /* feeds that wait for room */
    struct map flights;  /* by id */
    struct list flights_by_age;
    struct map returned; /* the flights that wait to be sent again, by place */
    uint16_t last_id;

    struct map incoming_ids;
};

/* What a vhost has of all this. */
struct sessions {
    struct map by_name;
    struct map shares; /* by the name of their queue */
    struct topic_search search;
    ARRAY_OF(uint32_t) identifiers; /* of the parcel in hand */
};

static inline struct broker *session_broker(const struct session *session)
{
    return session->vhost->broker;
}

/* rows.c */

/* Both do nothing to a session that is not durable. `subject` is the key after its first byte. */
void session_put_row(struct session *session, enum session_row kind, struct slice subject,
                     struct slice value);
void session_delete_row(struct session *session, enum session_row kind, struct slice subject);

bool session_check_room(const struct session *session, size_t bytes, struct error *error);

/* The arguments of these queues, as fields: they are classic, whatever the vhost's default. */
#define BACKLOG_ARGUMENTS "\x0Cx-queue-typeS\0\0\0\7classic"

struct queue_name {
    char text[256];
};

/* The prefix and the name, or a hash in place of the end of a name that is too long. */
struct queue_name session_name_queue(const char *prefix, struct slice name);

/* session.c */

/* Declares the session's queue and starts to read it, as far as that is not done. */
bool session_ensure_queue(struct session *session, struct error *error);

/* One of its queues is gone: evicts the subscriber later in the turn. */
void session_lose_feed(struct session *session);

/* subscription.c */

/* What the subscriptions of a session that match a message ask for together. */
struct match {
    bool found, keeps_retain_flag;
    uint8_t qos;
};

/* Adds their identifiers to those of the vhost's `sessions`. */
struct match subscriptions_match(struct session *session, const struct message *message);

/* Ends those that the subscriber may not have, and starts the feeds of the others. False if it ended any. */
bool subscriptions_attach(struct session *session);
void subscriptions_detach(struct session *session);

/* With `for_good`, a shared subscription that is left with no member is deleted. */
void subscriptions_free(struct session *session, bool for_good);

void subscription_restore(struct session *session, struct slice name, struct input *value);

/* share.c */

/* Declares the queue of a shared subscription and binds it. It becomes durable with a durable session. */
struct queue *share_declare(struct session *session, const struct subscription_request *terms,
                            struct error *error);
void share_join(struct vhost *vhost, struct slice name);
void share_leave(struct vhost *vhost, struct slice name, bool for_good);

/* Deletes the queue of a shared subscription if that has no member. */
void share_collect(struct queue *queue);

/* outgoing.c */

bool feed_start(struct feed *feed, struct queue *queue, struct error *error);
void feed_stop(struct feed *feed);

/* Adds a copy of the message to the session's queue that is for this subscription alone. */
void session_address(struct session *session, const struct subscription_request *terms,
                     const struct parcel *parcel);

/* After the feeds have stopped: puts the messages in flight back into their queues. */
void flights_return(struct session *session);
void flights_free(struct session *session);
void flight_restore(struct session *session, uint16_t id, struct input *value);

/* incoming.c */

/* A new reference to the will as it is to be routed, or NULL if the client may not publish it. */
struct message *will_prepare(struct client *client, struct message *will, struct error *error);

/* Takes the reference. */
void will_set(struct session *session, struct message *will, int64_t delay);

/* Does nothing if there is none. */
void will_publish(struct session *session);
