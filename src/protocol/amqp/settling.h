/* What becomes of deliveries: their tags, and ack, nack, reject and recover. */
#pragma once

#include "protocol/amqp/channel.h"

/* A lease's `tag` is its delivery tag, plus this if it counts against the channel's prefetch limit. */
#define AMQP_LEASE_PREFETCHED ((uint64_t)1 << 63)

/* Returns the tag for a new delivery, and keeps its lease, if it has one, until the client settles it. */
static inline uint64_t amqp_issue_tag(struct amqp_channel *channel, struct lease *lease, bool prefetched)
{
    uint64_t tag = ++channel->last_tag;
    if (lease) {
        lease->tag = prefetched ? tag | AMQP_LEASE_PREFETCHED : tag;
        channel->prefetch.used += prefetched;
        unacked_add(&channel->unacked, tag, lease);
    }
    return tag;
}

/* `method` is basic.ack, basic.nack or basic.reject. */
bool amqp_basic_settle(struct amqp_channel *channel, uint32_t method, struct slice payload,
                       struct amqp_fault *fault);

bool amqp_basic_recover(struct amqp_channel *channel, const struct amqp_method *method,
                        struct amqp_fault *fault);

/* Puts every unacknowledged message back in its queue. */
void amqp_return_unacked(struct amqp_channel *channel);
