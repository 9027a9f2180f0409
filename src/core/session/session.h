/* A session is a named subscriber that may outlive its connections: a queue, the bindings that lead to it,
 * and what it takes to pass each message exactly once. If it is durable, all of that is.
 *
 * Messages travel at one of three levels of assurance, MQTT's QoS: 0 is unacknowledged, 1 is acknowledged,
 * and 2 is received, released and completed under a 16-bit id. A reply that follows from one of these calls
 * must wait for session_barrier. */
#pragma once

#include "core/publish.h"

/* Where topics live. */
#define TOPIC_EXCHANGE "amq.topic"

struct session;
struct subscriber;

static inline uint8_t message_qos(const struct message *message)
{
    return message->flags & MESSAGE_EXACTLY_ONCE ? 2 : message->flags & MESSAGE_PERSISTENT ? 1 : 0;
}

/* A message as one subscriber is to get it. */
struct parcel {
    struct message *message;
    struct slice topic;
    struct slice properties;
    const uint32_t *identifiers; /* of the subscriptions that it matches */
    size_t identifier_count;
    int64_t expires;   /* or NEVER */
    uint64_t position; /* it may leave once this is durable */
    uint16_t id;       /* 0 at QoS 0 */
    uint8_t qos;
    bool slashed_topic, retained, duplicate;
    bool hides_first_header; /* that one is the session's own note */
};

enum eviction {
    EVICTION_TAKEN_OVER,
    EVICTION_DELETED, /* a queue that it was reading, a subscription, or its vhost */
};

/* These must not call into the core. */
struct subscriber_ops {
    /* After a no, call session_wake when there is room. */
    bool (*has_room)(struct subscriber *subscriber);
    /* False if this subscriber cannot be given this message. Its queue then counts it as rejected. */
    bool (*send)(struct subscriber *subscriber, const struct parcel *parcel);
    /* The message with this id will not be sent again. Say so, once `position` is durable. */
    void (*release)(struct subscriber *subscriber, uint16_t id, uint64_t position);
    /* It has lost its session, and should end its connection. */
    void (*evicted)(struct subscriber *subscriber, enum eviction eviction);
};

/* A connection's hold on a session. Embed it, and set all but `session`. */
struct subscriber {
    const struct subscriber_ops *ops;
    struct client *client;
    struct session *session; /* NULL before session_open, and after session_leave or an eviction */
    uint16_t window;         /* the most messages that it may have unacknowledged: 1 to SESSION_WINDOW_MAX */
};

enum { SESSION_WINDOW_MAX = 16384 };

struct session_request {
    struct slice name;    /* the client's id */
    bool fresh;           /* discard any session of this name */
    int64_t lifetime;     /* milliseconds that it outlives the connection; 0 if it does not, or NEVER */
    struct message *will; /* optional: published if the connection ends without session_revoke_will */
    int64_t will_delay;
};

/* Takes the session from whoever has it, or begins one. Nothing is sent before session_resume. */
bool session_open(struct subscriber *subscriber, const struct session_request *request, bool *was_present,
                  struct error *error);

/* Sends again what was in flight, and then the backlog. */
void session_resume(struct session *session);

/* Does nothing if it has no session. Call it before client_close. */
void session_leave(struct subscriber *subscriber);

/* Only a session that was opened with a lifetime can be given one that is not 0. */
void session_set_lifetime(struct session *session, int64_t lifetime);
int64_t session_lifetime(const struct session *session);

void session_revoke_will(struct session *session);

/* The position that covers every change to the session. */
uint64_t session_barrier(const struct session *session);

/* Subscriptions */

struct subscription_request {
    struct slice name;   /* all that the client wrote; it replaces the subscription of this name */
    struct slice filter; /* the end of `name`: a slashed pattern with '#' only last, or a queue's name */
    enum subscription_kind {
        SUBSCRIPTION_OWN,
        SUBSCRIPTION_SHARED, /* those of one name take turns */
        SUBSCRIPTION_QUEUE,
    } kind;
    uint32_t identifier; /* or 0 */
    uint8_t qos;
    bool no_local;          /* it does not get what its own session publishes */
    bool keeps_retain_flag; /* on messages that it gets as they are published */
};

enum retained_wish { RETAINED_ALWAYS, RETAINED_IF_NEW, RETAINED_NEVER };

bool session_subscribe(struct session *session, const struct subscription_request *request,
                       enum retained_wish wish, struct error *error);

/* ERROR_NOT_FOUND if there is no such subscription. */
bool session_unsubscribe(struct session *session, struct slice name, struct error *error);

/* From the subscriber */

/* As publish_message, and it keeps a message that is MESSAGE_RETAINED for later subscribers. A message for
 * the default exchange has its queue declared. `id` is 0 unless the message is MESSAGE_EXACTLY_ONCE: another
 * with that id is then taken for a repetition until session_forget_id, unless this one was refused. */
bool session_publish(struct session *session, struct message *message, uint16_t id,
                     struct publish_result *result, struct error *error);

/* False if the id was not in use. */
bool session_forget_id(struct session *session, uint16_t id);

/* To the subscriber */

enum parcel_answer {
    PARCEL_ACKNOWLEDGED, /* QoS 1 */
    PARCEL_RECEIVED,     /* QoS 2; `release` follows */
    PARCEL_COMPLETED,    /* QoS 2, after `release` */
    PARCEL_REJECTED,     /* in place of either of the first two */
};

/* False if no message in flight has this id. An answer that does not fit its message's state is ignored. */
bool session_take_answer(struct session *session, uint16_t id, enum parcel_answer answer);

void session_wake(struct session *session);

/* For the rest of the core */

/* After recovery: finds the vhost's sessions and retained messages in their tables. */
void sessions_restore(struct vhost *vhost);

/* For a vhost that is being destroyed. Logs nothing. */
void sessions_free(struct vhost *vhost);

/* After the client's rights have changed: if its session loses a subscription, it is evicted later in the
 * turn, since it has no other way to hear of that. */
void session_review(struct client *client);

/* For a queue that is being destroyed. The session ends later in the turn. */
void session_lose_queue(struct session *session);
