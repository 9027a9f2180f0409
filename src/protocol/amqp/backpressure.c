#include "protocol/amqp/backpressure.h"

void amqp_resume(struct client *client)
{
    struct amqp_connection *amqp = container_of(client, struct amqp_connection, client);
    if (amqp->hold.blocked) {
        struct amqp_channel *channel;
        map_each (channel, &amqp->channels)
            channel->holding = AMQP_HOLDS_NOTHING;
        if (amqp->understands_blocked)
            amqp_send_method(amqp->connection, 0, AMQP_CONNECTION_UNBLOCKED, NULL, NULL);
    }
    hold_release(&amqp->hold);
}

static void send_blocked(struct amqp_connection *amqp)
{
    uint8_t arguments[AMQP_ARGUMENTS_MAX];
    uint8_t *end = amqp_put_string(arguments, slice_of_string(client_alarm(&amqp->client)));
    amqp_send_method(amqp->connection, 0, AMQP_CONNECTION_BLOCKED, arguments, end);
}

static bool must_hold(struct amqp_channel *channel, uint32_t method)
{
    switch (channel->holding) {
    case AMQP_HOLDS_NOTHING:
        if (method != AMQP_BASIC_PUBLISH || channel->phase != AMQP_CHANNEL_AWAITS_METHOD)
            return false;
        channel->holding = channel->mode == AMQP_MODE_TRANSACTION ? AMQP_HOLDS_ALL : AMQP_HOLDS_ALL_BUT_ACKS;
        return true;
    case AMQP_HOLDS_ALL_BUT_ACKS:
        if (amqp_method_settles(method))
            return false;
        if (method && method != AMQP_BASIC_PUBLISH)
            channel->holding = AMQP_HOLDS_ALL;
        return true;
    case AMQP_HOLDS_ALL:
        break;
    }
    return true;
}

bool amqp_hold_frame(struct amqp_connection *amqp, struct amqp_channel *channel,
                     const struct amqp_frame *frame)
{
    uint32_t method = amqp_frame_method(frame);
    if (channel ? !must_hold(channel, method) : !amqp->hold.blocked || method != AMQP_CONNECTION_CLOSE)
        return false;
    if (!amqp->hold.blocked && amqp->understands_blocked)
        send_blocked(amqp);
    hold_add(&amqp->hold, amqp_frame_bytes(frame));
    return true;
}
