/* A channel: its state, its opening and closing, and the passing of each method to the file that acts on it.
 *
 * A function that acts on a method sends the reply itself, or fills in the fault and returns false. */
#pragma once

#include "core/transaction.h"
#include "protocol/amqp/connection.h"
#include "protocol/unacked.h"

enum amqp_channel_phase {
    AMQP_CHANNEL_AWAITS_METHOD,
    AMQP_CHANNEL_AWAITS_HEADER,
    AMQP_CHANNEL_AWAITS_BODY,
    AMQP_CHANNEL_AWAITS_CLOSE_OK, /* it has failed, and has let go of all that it had in the core */
};

enum amqp_channel_mode { AMQP_MODE_PLAIN, AMQP_MODE_CONFIRM, AMQP_MODE_TRANSACTION };

/* Which of its frames are set aside while the connection is blocked. */
enum amqp_holding { AMQP_HOLDS_NOTHING, AMQP_HOLDS_ALL_BUT_ACKS, AMQP_HOLDS_ALL };

/* A message of which some frames are still to come. */
struct amqp_incoming {
    struct buffer address; /* the exchange and then the key, until the header comes */
    size_t exchange_length;
    bool mandatory;
    struct message *message; /* from then on */
    uint64_t body_length;
};

struct amqp_confirms {
    uint64_t published, confirmed; /* counts of messages since confirm.select */
    uint64_t position;             /* what those in between wait for */
    struct link link;              /* in the connection's `confirming` */
};

/* Only deliveries to consumers count against the prefetch limits: basic.get does not. */
struct amqp_prefetch {
    uint16_t per_consumer, global; /* 0 is no limit */
    uint64_t used;
    uint64_t uncommitted; /* the part of `used` that the transaction has settled */
    struct list waiting;  /* consumers that have met the global limit */
};

struct amqp_channel {
    struct amqp_connection *amqp;
    uint16_t number;
    enum amqp_channel_phase phase;
    enum amqp_channel_mode mode;
    enum amqp_holding holding;
    struct slice last_queue;  /* what an empty queue name stands for */
    struct slice reply_queue; /* the name of its queue for direct replies, or empty */

    struct amqp_incoming incoming;
    struct amqp_confirms confirms;
    struct transaction transaction;

    struct list consumers;
    struct map consumers_by_tag;
    struct amqp_prefetch prefetch;
    uint64_t last_tag;
    struct unacked unacked;
};

bool amqp_channel_open(struct amqp_connection *amqp, uint16_t number, struct amqp_fault *fault);

/* `rest` is the input after the frame; the rest of a message may be taken from it. A channel that the client
 * closes is freed within this call. */
bool amqp_channel_handle(struct amqp_channel *channel, const struct amqp_frame *frame, struct slice *rest,
                         struct amqp_fault *fault);

/* Closes it from this side. It stays until the client has answered. */
void amqp_channel_fail(struct amqp_channel *channel, const struct amqp_fault *fault);

/* Stops its consumers, returns their messages and frees it. The caller takes it out of the connection. */
void amqp_channel_free(struct amqp_channel *channel);

/* Puts the last queue that was declared on the channel in place of an empty name. */
bool amqp_channel_resolve_queue(const struct amqp_channel *channel, struct slice *name,
                                struct amqp_fault *fault);

static inline void amqp_channel_send(struct amqp_channel *channel, uint32_t method, const uint8_t *arguments,
                                     const uint8_t *end)
{
    amqp_send_method(channel->amqp->connection, channel->number, method, arguments, end);
}

/* Sends the reply to a request that changed something or looked at it, unless the client wants none. */
void amqp_channel_reply(struct amqp_channel *channel, const struct amqp_method *request, uint32_t reply,
                        const uint8_t *arguments, const uint8_t *end);

/* A count of messages, which has 32 bits on the wire. */
static inline uint8_t *amqp_put_count(uint8_t *to, uint64_t count)
{
    return put_be32(to, (uint32_t)min_u64(count, UINT32_MAX));
}
