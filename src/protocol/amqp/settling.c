#include "protocol/amqp/settling.h"

#include <inttypes.h>

static void settle_now(struct amqp_channel *channel, struct lease *lease, enum outcome outcome)
{
    channel->prefetch.used -= (lease->tag & AMQP_LEASE_PREFETCHED) != 0;
    lease_settle(lease, outcome);
}

static void settle(struct amqp_channel *channel, struct lease *lease, enum outcome outcome)
{
    if (likely(channel->mode != AMQP_MODE_TRANSACTION)) {
        settle_now(channel, lease, outcome);
        return;
    }
    channel->prefetch.uncommitted += (lease->tag & AMQP_LEASE_PREFETCHED) != 0;
    transaction_settle(&channel->transaction, lease, outcome);
}

static bool settle_one(struct amqp_channel *channel, uint64_t tag, enum outcome outcome)
{
    struct lease *lease = unacked_take(&channel->unacked, tag);
    if (lease)
        settle(channel, lease, outcome);
    return lease != NULL;
}

/* Tag 0 stands for all. */
static bool settle_up_to(struct amqp_channel *channel, uint64_t tag, enum outcome outcome)
{
    if (tag && !unacked_has(&channel->unacked, tag))
        return false;
    for (struct lease *lease; (lease = unacked_take_oldest(&channel->unacked, tag ? tag : UINT64_MAX));)
        settle(channel, lease, outcome);
    return true;
}

/* As in RabbitMQ 4.3, a requeueing reject says that the work failed, and a nack only hands the message back.
 */
static enum outcome outcome_of(uint32_t method, bool requeue)
{
    if (method == AMQP_BASIC_ACK)
        return OUTCOME_ACK;
    if (!requeue)
        return OUTCOME_REJECT;
    return method == AMQP_BASIC_REJECT ? OUTCOME_FAIL : OUTCOME_RETURN;
}

bool amqp_basic_settle(struct amqp_channel *channel, uint32_t method, struct slice payload,
                       struct amqp_fault *fault)
{
    struct amqp_settle request;
    if (!amqp_decode_settle(payload, &request, fault))
        return false;
    enum outcome outcome = outcome_of(method, request.requeue);
    /* Before settling, which wakes the message's own queue: that one must not be first in line every time. */
    outlet_wake_all(&channel->prefetch.waiting);
    if (request.multiple ? !settle_up_to(channel, request.tag, outcome)
                         : !settle_one(channel, request.tag, outcome))
        return amqp_fail(fault, AMQP_PRECONDITION_FAILED, "unknown delivery tag %" PRIu64, request.tag);
    return true;
}

void amqp_return_unacked(struct amqp_channel *channel)
{
    for (struct lease *lease; (lease = unacked_take_oldest(&channel->unacked, UINT64_MAX));)
        settle_now(channel, lease, OUTCOME_FAIL);
    outlet_wake_all(&channel->prefetch.waiting);
}

bool amqp_basic_recover(struct amqp_channel *channel, const struct amqp_method *method,
                        struct amqp_fault *fault)
{
    if (!method->requeue)
        return amqp_fail(fault, AMQP_NOT_IMPLEMENTED, "requeue=false; recover with requeue=true instead");
    amqp_return_unacked(channel);
    amqp_channel_reply(channel, method, AMQP_BASIC_RECOVER_OK, NULL, NULL);
    return true;
}
