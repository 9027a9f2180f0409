/* The core's side of one connection or request, whatever its protocol: who it is, what it may do, and what
 * ends with it. Its life is client_init, a login, client_enter_vhost, its work, client_close. */
#pragma once

#include "core/access/rights.h"
#include "core/vhost.h"

struct client;

struct endpoint {
    char host[46]; /* numeric */
    uint16_t port;
};

/* What an operator sees of a connection, besides what is in struct client. */
struct client_description {
    struct endpoint peer, local;
    const char *protocol;    /* as in "AMQP 0-9-1" */
    struct slice properties; /* what it said about itself, as fields; valid until the adapter next runs */
    uint32_t heartbeat;      /* seconds */
    uint32_t channels, channel_max, frame_max;
    uint64_t bytes_in, bytes_out;
    bool encrypted;
};

struct channel_description {
    uint32_t number;
    uint32_t consumers, prefetch, global_prefetch;
    uint64_t unacknowledged;
    bool confirms, transactional;
};

/* How the core reaches whatever embeds a client. */
struct client_adapter {
    /* The client must go: its user or vhost is deleted, its access is withdrawn, or an operator says so.
     * Before it returns, it lets go of all that it has in the core and calls client_close. It closes no
     * other client. `reason` is a sentence for the peer. */
    void (*evict)(struct client *client, const char *reason);
    /* Fills in a zeroed description. NULL for what is not a connection, such as a request or a job: that is
     * not listed, and does not count towards a vhost's max-connections. */
    void (*describe)(const struct client *client, struct client_description *description);
    /* For a protocol that has channels: describes one, and moves `cursor` on from 0. False after the last. */
    bool (*next_channel)(const struct client *client, size_t *cursor,
                         struct channel_description *description);
};

struct credentials {
    struct slice user, password;
    struct slice origin; /* any bytes that stand for the peer's host, so that one host cannot starve others */
    bool from_loopback;
};

/* `refusal` is NULL if the client is now logged in, and otherwise has a sentence that is safe to send. */
typedef void client_login_fn(struct client *client, const struct error *refusal);
typedef void client_resume_fn(struct client *client);

/* Embed it. */
struct client {
    struct broker *broker;
    const struct client_adapter *adapter;
    struct slice user;   /* empty until it has logged in */
    struct slice id;     /* see client_set_id */
    struct vhost *vhost; /* NULL until it has entered one; every call that does work needs it */
    int64_t connected_at;
    bool is_verified; /* it logged in without a password */
    struct rights rights;
    struct user *account;    /* NULL until it has logged in */
    struct attempt *attempt; /* a login that is not answered yet */
    struct link of_user, in_vhost;
    struct link connected; /* in the broker's `connections` */
    struct list consumers;
    struct list exclusive_queues;

    struct link waiting;
    client_resume_fn *resume;
};

/* `adapter` may be NULL for a client that holds no consumer, lease or transaction from one turn to the next.
 * In place of being evicted, such a client is closed: it is left with no user, no vhost and no rights. */
void client_init(struct client *client, struct broker *broker, const struct client_adapter *adapter);

/* A client with every right, for the broker's own work. It needs no login, and may enter any vhost. */
void client_init_internal(struct client *client, struct broker *broker, const struct client_adapter *adapter);

/* Cancels a login or a wait, and deletes its exclusive queues. Stop its consumers and end its leases first.
 * Every client must be closed, and it does no harm to do so twice. */
void client_close(struct client *client);

/* True if it is logged in at once, as it is when the password has been seen to be right before. Otherwise
 * `answer` is called once, later, unless the client is closed first: read nothing from the peer meanwhile.
 * A refusal always comes that way, after a delay. The credentials are copied. */
bool client_log_in(struct client *client, const struct credentials *credentials, client_login_fn *answer);

/* For a peer that has proved its name in another way, as with a certificate. The password is not read. */
bool client_log_in_verified(struct client *client, const struct credentials *credentials,
                            struct error *error);

/* What {client_id} stands for in topic permissions. It is copied. */
void client_set_id(struct client *client, struct slice id);

/* ERROR_NOT_FOUND, ERROR_DENIED if the user has no permissions there, or ERROR_LIMIT for max-connections.
 * A client that holds nothing in its vhost may go on to another. */
bool client_enter_vhost(struct client *client, struct slice name, struct error *error);

/* Has its adapter end it. */
void client_evict(struct client *client, const char *reason);

/* Why it must not publish now, in words, or NULL: the broker's alarm, or its vhost's disk quota. */
static inline const char *client_alarm(const struct client *client)
{
    const char *alarm = broker_alarm(client->broker);
    if (likely(!alarm) && client->vhost && unlikely(client->vhost->over_quota))
        return "the vhost is over its disk quota";
    return alarm;
}

/* For a publisher that has met an alarm or was told to slow down. Calls `resume` once, within a later
 * broker_end_turn, when that alarm is over and the disk has caught up. It may publish from there, having
 * asked client_alarm as before any publish. */
void client_wait(struct client *client, client_resume_fn *resume);

/* Visits the connections that have entered a vhost, oldest first. The body may evict the one in hand. */
#define client_each_connection(item, broker)                                                                 \
    list_each_safe (item, &(broker)->connections.members, struct client, connected)

/* For one of those. */
struct client_description client_describe(const struct client *client);

struct client_name {
    char text[2 * sizeof(struct endpoint) + 32];
};

/* As in "127.0.0.1:50000 -> 127.0.0.1:5672". */
struct client_name client_name(const struct client_description *description);
