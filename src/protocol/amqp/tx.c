#include "protocol/amqp/tx.h"

#include "protocol/amqp/publishing.h"
#include "protocol/amqp/settling.h"

bool amqp_tx_select(struct amqp_channel *channel, UNUSED const struct amqp_method *method,
                    struct amqp_fault *fault)
{
    if (channel->mode == AMQP_MODE_CONFIRM)
        return amqp_fail(fault, AMQP_PRECONDITION_FAILED, "cannot switch from confirm to tx mode");
    channel->mode = AMQP_MODE_TRANSACTION;
    amqp_channel_send(channel, AMQP_TX_SELECT_OK, NULL, NULL);
    return true;
}

static bool check_selected(const struct amqp_channel *channel, struct amqp_fault *fault)
{
    return channel->mode == AMQP_MODE_TRANSACTION ||
           amqp_fail(fault, AMQP_PRECONDITION_FAILED, "channel is not transactional; send tx.select first");
}

static void return_message(void *channel, struct message *message)
{
    amqp_send_return(channel, message);
}

bool amqp_tx_commit(struct amqp_channel *channel, UNUSED const struct amqp_method *method,
                    struct amqp_fault *fault)
{
    struct amqp_connection *amqp = channel->amqp;
    if (!check_selected(channel, fault))
        return false;
    /* A commit that fails closes the channel, so this need not wait for the outcome. */
    channel->prefetch.used -= channel->prefetch.uncommitted;
    channel->prefetch.uncommitted = 0;
    outlet_wake_all(&channel->prefetch.waiting);

    struct publish_result result;
    if (!transaction_commit(&channel->transaction, &amqp->client, return_message, channel, &result,
                            &fault->error))
        return false;
    connection_await(amqp->connection, result.position);
    amqp_channel_send(channel, AMQP_TX_COMMIT_OK, NULL, NULL);
    if (result.slow_down)
        hold_slow_down(&amqp->hold);
    return true;
}

static void restore_lease(void *unacked, struct lease *lease)
{
    unacked_add(unacked, lease->tag & ~AMQP_LEASE_PREFETCHED, lease);
}

void amqp_tx_abandon(struct amqp_channel *channel)
{
    bool has_settled = channel->transaction.settlements.count > 0;
    transaction_rollback(&channel->transaction, restore_lease, &channel->unacked);
    if (has_settled)
        unacked_sort(&channel->unacked);
    channel->prefetch.uncommitted = 0;
}

bool amqp_tx_rollback(struct amqp_channel *channel, UNUSED const struct amqp_method *method,
                      struct amqp_fault *fault)
{
    if (!check_selected(channel, fault))
        return false;
    amqp_tx_abandon(channel);
    amqp_channel_send(channel, AMQP_TX_ROLLBACK_OK, NULL, NULL);
    return true;
}
