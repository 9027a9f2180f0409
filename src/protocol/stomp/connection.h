/* A STOMP connection. input.c cuts its input into frames, and each is passed to the file that acts on it.
 * Such a function fills in the error and returns false to refuse the frame, which ends the connection.
 *
 * A RECEIPT promises every frame before it, so it waits for `position`, which they raise. Nothing else waits
 * for that, so a client that asks for no receipts is not held up by the disk. */
#pragma once

#include "protocol/hold.h"
#include "protocol/stomp/frame.h"
#include "protocol/stomp/stomp.h"

enum stomp_phase { STOMP_AWAITS_CONNECT, STOMP_AWAITS_LOGIN, STOMP_RUNNING, STOMP_ENDED };

/* A frame of which some is still to come. Only a SEND is taken before it is whole. */
struct stomp_incoming {
    size_t searched;         /* how much of the head has come, until all of it has */
    struct buffer head;      /* from then on */
    int64_t content_length;  /* negative: the body ends at a NUL */
    uint64_t received;       /* of the body */
    struct message *message; /* takes the body; NULL if that goes into the hold */
};

struct stomp_connection {
    struct connection *connection;
    const struct stomp_service *service;
    struct client client;
    enum stomp_phase phase;
    enum stomp_version version;
    struct slice host;          /* from CONNECT, until the login is answered */
    uint32_t beat_out, beat_in; /* milliseconds between heart-beats, or 0 */
    char session[sizeof "0123456789abcdef"];

    struct stomp_incoming incoming;
    struct hold hold;
    bool holds_acks; /* the hold has one that others must not overtake */

    uint64_t position;
    bool has_settled;        /* since the last receipt */
    uint64_t declared_queue; /* the hash of the name that a SEND last declared */

    struct map subscriptions;       /* by number, those too that have ended and still hold leases */
    struct map subscriptions_by_id; /* the live ones */
    uint64_t last_subscription;
    struct list starved; /* outlets that wait for room in the output */

    struct map transactions; /* by name */
    uint64_t uncommitted_bytes;
};

static inline struct broker *stomp_broker(const struct stomp_connection *stomp)
{
    return stomp->client.broker;
}

/* Receipts from now on wait until `position` is durable. */
static inline void stomp_promise(struct stomp_connection *stomp, uint64_t position)
{
    stomp->position = max_u64(stomp->position, position);
}

/* Acts on a whole frame, and sends its receipt if it asks for one. */
bool stomp_connection_handle(struct stomp_connection *stomp, struct stomp_frame *frame, struct error *error);

/* Sends an ERROR and closes. `receipt` is that of the frame to blame, if it had one. It does not call into
 * the core, so it may be called from there. */
void stomp_connection_fail(struct stomp_connection *stomp, const char *cause, struct slice receipt);
