/* A client of another broker: one AMQP 0-9-1 connection with one channel, which is made again, with back-off,
 * whenever it is lost. Each URI is tried in turn. */
#pragma once

#include "base/ring.h"
#include "bus/bus.h"
#include "bus/link/amqp_uri.h"
#include "protocol/amqp/method.h"

enum { AMQP_CLIENT_CHANNEL = 1, AMQP_CLIENT_RETRY_MS = 5000 };

struct amqp_client;

/* A delivery, or a message of ours that was returned. */
struct amqp_arrival {
    uint64_t tag;
    bool redelivered, returned;
    struct error fault; /* why there is no message, if there is none */
};

/* Any of them may call amqp_client_fail, and none may close the client. */
struct amqp_client_ops {
    /* The channel is open, and nothing has been asked on it yet. */
    void (*connected)(struct amqp_client *client);
    /* The answer to a request, or basic.ack or basic.nack. `payload` is all of the frame's. */
    void (*told)(struct amqp_client *client, uint32_t method, struct slice payload);
    /* The reference is handed over. It is NULL if this broker cannot hold the message. */
    void (*arrived)(struct amqp_client *client, struct message *message, const struct amqp_arrival *arrival);
    /* Optional. It has room again, or `blocked` has changed. */
    void (*drained)(struct amqp_client *client);
    /* A connection has ended, or could not be made. `code` and `method` are 0 unless the far end closed it.
     */
    void (*lost)(struct amqp_client *client, const struct amqp_fault *fault);
};

/* Embed it, zeroed, and fill in the first group. */
struct amqp_client {
    struct bus *bus;
    const struct amqp_client_ops *ops;
    amqp_uris uris;      /* freed with the client */
    struct slice name;   /* what the far end lists the connection as; freed with the client */
    int64_t retry_limit; /* the longest wait between attempts, in ms; with 0 it gives up at once */

    size_t attempts; /* chooses the URI */
    int64_t retry_delay;
    struct timer retry;
    struct dial *dial;
    struct amqp_wire *wire;

    /* These hold while it is connected. */
    struct connection *connection; /* NULL until the channel is open */
    uint32_t frame_max;
    struct slice far_name; /* its cluster_name */
    struct slice blocked;  /* has data while the far end takes no messages, and says why */
    struct ring requests;  /* not yet answered, oldest first */
    uint32_t requests_sent;
};

/* No callback comes from within these two. Closing says goodbye, after all that was sent. */
void amqp_client_open(struct amqp_client *client);
void amqp_client_close(struct amqp_client *client);

/* The one that is in use, or being tried. */
static inline const struct amqp_uri *amqp_client_uri(const struct amqp_client *client)
{
    return &client->uris.items[client->attempts % client->uris.count];
}

/* While it is connected. Requests are answered in order, and one that is refused loses the connection.
 * With `if_missing`, a declaration is made only if a passive one finds nothing. */
void amqp_client_ask(struct amqp_client *client, const struct amqp_method *method, bool if_missing);

/* Ends the connection, and calls `lost`. */
void amqp_client_fail(struct amqp_client *client, const char *format, ...) PRINTF_LIKE(2);

/* The link has proved to work, so after the next loss it is made again at once. */
static inline void amqp_client_succeed(struct amqp_client *client)
{
    client->retry_delay = 0;
}

/* For amqp_wire.c */

void amqp_client_attend(struct amqp_client *client, uint32_t method, struct slice payload);
void amqp_client_lose(struct amqp_client *client, struct amqp_fault *fault);
