/* Destinations, which name an exchange and a routing key or a queue. A slash within a name is written %2F. */
#pragma once

#include "core/message/message.h"
#include "protocol/stomp/writer.h"

#define STOMP_TEMP_QUEUE_PREFIX "/temp-queue/"
#define STOMP_REPLY_QUEUE_PREFIX "/reply-queue/"

enum { STOMP_KEY_MAX = 255 };

enum stomp_destination_kind {
    STOMP_TO_QUEUE,          /* /queue/NAME, or a bare NAME: declared on first use */
    STOMP_TO_EXISTING_QUEUE, /* /amq/queue/NAME and /reply-queue/NAME */
    STOMP_TO_EXCHANGE,       /* /exchange/NAME/KEY, and /topic/KEY for amq.topic */
};

/* It points into the text that it was read from, or into itself. */
struct stomp_destination {
    enum stomp_destination_kind kind;
    struct slice exchange;
    struct slice key; /* for a queue, its name */
    uint8_t decoded[2][STOMP_KEY_MAX];
};

/* Reads the frame's `destination` header. */
bool stomp_destination_read(struct stomp_destination *destination, const struct stomp_frame *frame,
                            struct error *error);

/* Whether a valid destination is of the kind STOMP_TO_QUEUE. */
static inline bool stomp_destination_declares(struct slice text)
{
    return !slice_starts_with(text, SLICE("/")) || slice_starts_with(text, SLICE("/queue/"));
}

/* Writes the `destination` header that says where the message was published. */
void stomp_destination_write(struct connection *connection, enum stomp_version version,
                             const struct message *message);

/* Writes the `reply-to` header: a destination as it is, and the name of a queue as a destination. */
void stomp_reply_to_write(struct connection *connection, enum stomp_version version, struct slice reply_to);
