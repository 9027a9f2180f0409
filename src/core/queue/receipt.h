/* A receipt stands for a lease that outlives its connection and, if its message is durable, a restart.
 *
 * It names one delivery of one message and holds a random secret, which the queue keeps too. So it cannot be
 * made up, and is no good for another queue or a later delivery. A lease that runs out counts as handed back.
 * Every change here raises the barrier: answer once broker_barrier is durable. */
#pragma once

#include "base/slice.h"
#include "core/queue/lease.h"

struct queue;

#define LEASE_MAX_MS ((int64_t)12 * 3600 * 1000)

/* As a nack's delay. */
#define DELAY_OF_QUEUE ((int64_t)-1)

struct receipt {
    char text[72]; /* hexadecimal digits, and a NUL */
};

/* Frees a lease that was just delivered. Its message stays leased for `duration` milliseconds. */
struct receipt receipt_issue(struct lease *lease, int64_t duration);

/* The calls below take a queue from queue_require, which has checked that the client may read it. */
enum receipt_answer {
    RECEIPT_ACCEPTED,
    RECEIPT_EXPIRED, /* its lease has ended */
    RECEIPT_INVALID, /* it is no receipt of this queue */
};

/* It is accepted even after the lease has run out, until the message is delivered again. */
enum receipt_answer receipt_ack(struct queue *queue, struct slice receipt);

/* Counts an attempt. The message is offered again after `delay` milliseconds, or the queue's back-off. */
enum receipt_answer receipt_nack(struct queue *queue, struct slice receipt, int64_t delay);

/* To the dead-letter target, if there is one. */
enum receipt_answer receipt_reject(struct queue *queue, struct slice receipt);

/* The lease ends `duration` milliseconds from now. */
enum receipt_answer receipt_extend(struct queue *queue, struct slice receipt, int64_t duration);

/* The same, but it also takes up a lease that has run out, until the message is delivered again. */
enum receipt_answer receipt_renew(struct queue *queue, struct slice receipt, int64_t duration);

struct receipt_status {
    bool is_settled; /* its message is, by whatever means */
    bool is_running;
    /* Of a lease that is running. */
    place_t place;
    uint32_t attempts;
    int64_t delivered_at; /* 0 if that was before a restart */
    int64_t first_leased_at;
};

/* False if it is no receipt of this queue. */
bool receipt_inspect(struct queue *queue, struct slice receipt, struct receipt_status *status);
