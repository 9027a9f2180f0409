/* A consumer is a credit count and a callback. A subscription is one, and so is a single fetch. */
#pragma once

#include "base/number_set.h"
#include "core/client.h"
#include "core/message/message.h"
#include "core/queue/lease.h"

struct consumer;
struct queue;

struct delivery {
    struct message *message; /* retain it to keep it beyond the callback */
    struct lease *lease;     /* the callee's from now on; NULL if the consumer does not acknowledge */
    const struct claim *claim;
    int64_t arrived_at;
    uint64_t position; /* it may leave once this is durable */
    uint64_t sequence; /* in a stream, its offset */
    uint32_t attempts; /* earlier ones that failed */
    bool redelivered;
    bool shows_offset, shows_attempts; /* the headers that delivery_properties adds */
};

static inline bool delivery_adds_headers(const struct delivery *delivery)
{
    return delivery->shows_offset || delivery->shows_attempts;
}

/* Writes the message's properties with x-stream-offset and x-delivery-count among the headers, as due. */
void delivery_properties(const struct delivery *delivery, struct buffer *out);

/* What its client calls a consumer. */
struct consumer_label {
    struct slice tag;
    uint32_t channel;
};

/* These are called from broker_dispatch, broker_end_turn and consumer_fetch, and from calls that publish to
 * a queue or delete it. They must not call into the core, but for queue_ready_count and the two
 * calls that take a delivery. */
struct consumer_ops {
    /* Asked before each delivery. After saying no, it is not asked again until consumer_wake. */
    bool (*has_room)(struct consumer *consumer);
    void (*deliver)(struct consumer *consumer, const struct delivery *delivery);
    /* The core has stopped the consumer, which may be freed now. For a fetch this is the end, after its one
     * delivery or with none. For a subscription it means that the queue was deleted, or that the client may
     * no longer read it. */
    void (*stopped)(struct consumer *consumer);
    struct consumer_label (*label)(const struct consumer *consumer); /* optional */
};

struct consumer_request {
    const struct consumer_ops *ops;
    struct slice arguments; /* valid fields */
    uint32_t prefetch;      /* the most leases at a time; 0 for no limit */
    bool no_ack;
    bool exclusive;
    bool takes_runs; /* see group.h; only for a poll that takes a receipt for each message */
};

/* Embed it. The members are the core's. */
struct consumer {
    const struct consumer_ops *ops;
    struct reader *reader; /* NULL while it is stopped */
    struct link link;      /* in its reader's consumers */
    struct link turn;      /* in its reader's line, while it may have room */
    struct client *client;
    struct link of_client;
    struct list leases;
    uint32_t prefetch;
    uint32_t unsettled;
    uint32_t lapsed; /* leases that it still holds after their deadline */
    int32_t priority;
    bool no_ack, exclusive, fetches, has_own_timeout;
    bool settles_delivery; /* the one in hand, when `deliver` returns */
    bool polls;            /* a fetch that takes as many as it has room for */
    bool takes_runs;
    int64_t timeout;       /* for an acknowledgement, or NEVER */
    int64_t overdue_until; /* it let a lease lapse, and others go first until then */
    struct selector *selector;
    struct number_set *unseen; /* with a selector, for each lane: what it has not turned down */
};

/* That of a fetch which does not wait. No subscription has it. */
#define PRIORITY_OF_FETCH INT32_MIN

/* Subscribes. Deliveries begin later in the turn, never within this call. */
bool consumer_start(struct consumer *consumer, struct client *client, struct queue *queue,
                    const struct consumer_request *request, struct error *error);

/* Asks for one message. If it succeeds, `stopped` is called when the answer is known: usually within this
 * call, but in a later turn if the message is on disk. `has_room` is not asked. */
bool consumer_fetch(struct consumer *consumer, struct client *client, struct queue *queue,
                    const struct consumer_ops *ops, bool no_ack, struct error *error);

/* Whether the client may read the queue. Direct replies need no permission. */
bool consumer_check_rights(const struct client *client, const struct queue *queue, struct error *error);

/* A fetch of as many messages as it has room for, which may begin within this call. With `waits` it takes
 * turns with the subscriptions until it is stopped. Otherwise `stopped` says when there are no more. */
bool consumer_poll(struct consumer *consumer, struct client *client, struct queue *queue,
                   const struct consumer_request *request, bool waits, struct error *error);

/* Its leases go on. Does not call `stopped`, and does nothing to a consumer that is stopped or zeroed.
 * An auto-delete queue goes with its last consumer. */
void consumer_stop(struct consumer *consumer);

/* A consumer that does not acknowledge may call one of these from `deliver`: to acknowledge this message
 * after all, or to turn it down as OUTCOME_REJECT does. */
struct lease *consumer_lease(struct consumer *consumer, const struct delivery *delivery);
void consumer_reject(struct consumer *consumer, const struct delivery *delivery);

/* It may have room again. */
void consumer_wake(struct consumer *consumer);

void consumer_set_prefetch(struct consumer *consumer, uint32_t prefetch);

/* For the queue, when its timeout changes. The leases that the consumer holds get that long from now. */
void consumer_set_timeout(struct consumer *consumer, int64_t timeout);

/* For the queue: stops the consumer and tells it so. */
void consumer_dismiss(struct consumer *consumer);

/* For the lease: its deadline has passed. */
void consumer_note_lapse(struct consumer *consumer);

/* For dispatch: puts it in line behind the others of its priority. */
void consumer_join_line(struct consumer *consumer);
