/* An AMQP connection. It cuts the input into frames and passes each to the handshake or to its channel.
 *
 * Every reply goes through the gate. A delivery, a confirm and a commit wait for their own positions; a reply
 * that follows from a change, or may reveal one, waits for the broker's barrier; the rest wait for nothing,
 * so that transient traffic is not held up by the disk. */
#pragma once

#include "protocol/amqp/amqp.h"
#include "protocol/amqp/method.h"
#include "protocol/hold.h"
#include "protocol/outlet.h"

enum { AMQP_CHANNEL_MAX = 2047 };

/* What is expected next. */
enum amqp_phase {
    AMQP_AWAITS_GREETING,
    AMQP_AWAITS_START_OK,
    AMQP_AWAITS_LOGIN, /* from the core; input is paused */
    AMQP_AWAITS_TUNE_OK,
    AMQP_AWAITS_OPEN,
    AMQP_RUNNING,
    AMQP_AWAITS_CLOSE_OK, /* it has let go of all that it had in the core */
};

/* A basic.get that is not answered yet. Input is paused meanwhile, so a connection has at most one. */
struct amqp_fetch {
    struct consumer consumer;
    struct amqp_channel *channel; /* NULL if there is none */
    struct queue *queue;
    bool found;
};

struct amqp_connection {
    struct connection *connection;
    const struct amqp_service *service;
    struct client client;
    enum amqp_phase phase;
    struct amqp_tune tune;
    struct slice properties; /* the client's, as fields */
    bool understands_cancel, understands_blocked;

    struct map channels;         /* by number */
    struct amqp_channel *recent; /* the last one that was looked up, or NULL */
    struct list confirming;      /* channels that owe confirms for this batch of input */
    struct list starved;         /* consumers that wait for room in the output */
    struct amqp_fetch fetch;
    uint64_t unfinished_bytes; /* in the messages whose bodies are still arriving */
    struct hold hold;
};

static inline struct broker *amqp_broker(const struct amqp_connection *amqp)
{
    return amqp->client.broker;
}

/* Closes the connection, telling the client why. */
void amqp_connection_fail(struct amqp_connection *amqp, const struct amqp_fault *fault);

/* Output from now on waits until every change so far is durable. */
static inline void amqp_await_barrier(struct amqp_connection *amqp)
{
    connection_await(amqp->connection, broker_barrier(amqp_broker(amqp)));
}
