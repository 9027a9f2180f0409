/* One connection to the broker, whatever it speaks. Any failure of it ends the run. */
#pragma once

#include <openssl/types.h>

#include "load/run.h"

enum { CLIENT_OUTPUT_SIZE = 4 << 20 };
enum role { CONSUMER, PUBLISHER, HOLDER };

struct client {
    struct run *run;
    enum role role;
    int id; /* counts from 0 among the consumers, and among the others */
    int socket;
    SSL *tls; /* NULL for plain text */
    struct bytes in, out;
    size_t out_sent;
    long replies; /* to requests, so not deliveries or confirms */

    long sent;
    long confirmed;        /* every message below this number is */
    bool *confirmed_early; /* a ring, for those above it */

    uint64_t tag; /* of the delivery that is arriving */
    bool redelivered;
    long first_deliveries;
    uint64_t tag_to_ack;
    long unacked;
};

struct protocol {
    /* Logs in, and makes the client ready for its role. The first client of a run declares the queues. */
    void (*open)(struct client *client, bool first);

    /* Writes message number `sent`. */
    void (*publish)(struct client *client);

    /* Handles the whole packets at the start of `in`, and returns their size. */
    size_t (*parse)(struct client *client);

    /* Waits until the broker has read all that was sent. May be NULL. */
    void (*settle)(struct client *client);
};

extern const struct protocol amqp_protocol, mqtt_protocol;

void client_connect(struct client *client, struct run *run, enum role role, int id);

/* Neither of these waits. */
void client_flush(struct client *client);
void client_receive(struct client *client);

/* Sends and receives until `counter`, which is one of the client's, has moved. */
void client_await(struct client *client, const long *counter);

bool client_reads_queue(const struct client *client, long queue);

/* When the next message is to be sent. */
int64_t client_next_due(const struct client *client);

void client_put_body(struct client *client);

/* Records the broker's confirm of the messages numbered `first` to `last`. */
void client_confirm(struct client *client, long first, long last);
