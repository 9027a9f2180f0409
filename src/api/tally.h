/* Counts and rates of messages, summed over any number of queues. */
#pragma once

#include "api/call.h"

struct queue;

/* Zeroed, it has counted no queue. */
struct tally {
    uint64_t queues, consumers;
    uint64_t messages, ready, unacknowledged, retrying;
    uint64_t delayed;   /* these are not among `messages` until they are due */
    uint64_t footprint; /* as a vhost's quota counts it */
    uint64_t published, delivered, redelivered, acknowledged;
    struct rates rates;
};

void tally_add(struct tally *tally, const struct queue *queue);

/* Sets the members messages, messages_ready and so on. */
void tally_put_depths(const struct tally *tally, json_t *object);

/* Sets the member message_stats. */
void tally_put_stats(const struct tally *tally, json_t *object);

/* Makes an answer of the sums, and returns a reference to it. */
typedef json_t *tally_describe_fn(struct call *call, const struct tally *tally);

/* Sums up the queues that the call covers, over as many turns as that takes, and then answers. True. */
bool tally_answer(struct call *call, tally_describe_fn *describe);
