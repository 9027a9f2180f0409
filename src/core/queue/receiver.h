/* A long poll: takes a batch of messages from a queue, each under a receipt. It ends as soon as it has any,
 * or when its wait is over. While it waits it costs nothing but its memory. */
#pragma once

#include "base/memory.h"
#include "core/queue/consumer.h"
#include "core/queue/receipt.h"

/* A batch takes no further message once it has so many bytes. */
#define RECEIVER_BYTES_MAX (8 * MiB)

struct received {
    struct delivery delivery; /* it has no lease */
    struct receipt receipt;
    int64_t first_leased_at; /* when the message first had a receipt: perhaps now */
};

struct receiver;
typedef void receiver_fn(struct receiver *receiver);

struct receiver_request {
    struct slice arguments; /* a consumer's: x-selector, and for a stream x-stream-group, which it needs */
    uint32_t most;
    int64_t wait, lease; /* milliseconds */
    bool takes_runs;     /* several messages of one group, in order */
    /* Called once, from a timer, unless the receiver is closed first. The batch may be empty, as it is if the
     * queue was deleted. It may leave once broker_barrier is durable. */
    receiver_fn *done;
};

/* Embed it. */
struct receiver {
    ARRAY_OF(struct received) batch;

    struct consumer consumer;
    struct broker *broker;
    struct timer timer;
    receiver_fn *done;
    int64_t lease;
    uint32_t most;
    uint64_t bytes;
};

/* If it fails there is nothing to close. */
bool receiver_start(struct receiver *receiver, struct client *client, struct queue *queue,
                    const struct receiver_request *request, struct error *error);

/* Stops it and frees its batch. The leases go on. */
void receiver_close(struct receiver *receiver);
