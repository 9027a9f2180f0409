/* A lease is a delivered message that nobody has settled yet. Whoever got it with the delivery must end it
 * exactly once, with lease_settle, even if its consumer has stopped or its queue is gone. */
#pragma once

#include "base/list.h"
#include "base/timer.h"

struct broker;

/* Which message of a queue: the lane in the top byte and the sequence number below. */
typedef uint64_t place_t;

/* What the queue needs to know of a message to settle it, without having it in memory. */
struct claim {
    place_t place;
    uint64_t group; /* the hash of its x-group-id; 0 if it has none */
    uint32_t body_length;
    bool durable;
};

enum outcome {
    OUTCOME_ACK,
    /* These two put it back in its old place and count an attempt. x-delayed-retry-type tells them apart. */
    OUTCOME_RETURN,  /* handed back: a requeueing nack, or a timeout */
    OUTCOME_FAIL,    /* a requeueing reject, or a lost consumer */
    OUTCOME_REJECT,  /* to the dead-letter target, if there is one */
    OUTCOME_UNTRIED, /* back to its old place at once, and no attempt is counted */
};

struct lease {
    uint64_t tag; /* for the holder's own use */
    struct broker *broker;
    struct reader *reader;     /* NULL once that is gone */
    struct consumer *consumer; /* NULL once that has stopped */
    struct link link;          /* in its consumer's leases, or else its reader's */
    struct claim claim;
    int64_t delivered_at;
    struct timer deadline;
    bool lapsed; /* the deadline passed, and the message went back */
};

/* Frees the lease. It calls no consumer back; what follows from it is delivered later in the turn. */
void lease_settle(struct lease *lease, enum outcome outcome);

/* Its deadline is then `timeout` from now, which may be NEVER. It does nothing to one that has lapsed. */
void lease_set_timeout(struct lease *lease, int64_t timeout);

/* Frees a lease that was just delivered, and leaves its message held for a receipt to take over. */
void lease_dissolve(struct lease *lease);

/* For dispatch. */
struct lease *lease_create(struct consumer *consumer, const struct claim *claim);
