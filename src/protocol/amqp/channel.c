#include "protocol/amqp/channel.h"

#include "protocol/amqp/consuming.h"
#include "protocol/amqp/publishing.h"
#include "protocol/amqp/settling.h"
#include "protocol/amqp/topology.h"
#include "protocol/amqp/tx.h"

bool amqp_channel_open(struct amqp_connection *amqp, uint16_t number, struct amqp_fault *fault)
{
    if (number > amqp->tune.channel_max)
        return amqp_fail(fault, AMQP_NOT_ALLOWED, "channel %u is above channel_max, which is %u", number,
                         amqp->tune.channel_max);
    struct amqp_channel *channel = memory_new(struct amqp_channel);
    channel->amqp = amqp;
    channel->number = number;
    channel->consumers_by_tag.seed = amqp_broker(amqp)->hash_seed;
    list_init(&channel->consumers);
    list_init(&channel->prefetch.waiting);
    map_add_number(&amqp->channels, number, channel);

    uint8_t reserved[4];
    amqp_channel_send(channel, AMQP_CHANNEL_OPEN_OK, reserved, put_be32(reserved, 0));
    return true;
}

static void leave_broker(struct amqp_channel *channel)
{
    amqp_stop_consumers(channel);
    amqp_discard_incoming(channel);
    amqp_tx_abandon(channel);
    amqp_return_unacked(channel);
    channel->phase = AMQP_CHANNEL_AWAITS_CLOSE_OK;
}

void amqp_channel_free(struct amqp_channel *channel)
{
    assert(!link_in_list(&channel->confirms.link));
    leave_broker(channel);
    unacked_free(&channel->unacked);
    map_free(&channel->consumers_by_tag);
    slice_free(&channel->last_queue);
    free(channel);
}

static void remove_channel(struct amqp_channel *channel)
{
    map_remove_number(&channel->amqp->channels, channel->number);
    channel->amqp->recent = NULL;
    amqp_channel_free(channel);
}

void amqp_channel_fail(struct amqp_channel *channel, const struct amqp_fault *fault)
{
    connection_log(channel->amqp->connection, LOG_INFO, "channel %u closed: %s - %s", channel->number,
                   amqp_fault_name(fault), fault->error.text);
    amqp_send_confirms(channel->amqp);
    leave_broker(channel);
    amqp_await_barrier(channel->amqp);
    uint8_t arguments[AMQP_ARGUMENTS_MAX];
    amqp_channel_send(channel, AMQP_CHANNEL_CLOSE, arguments, amqp_fault_put(arguments, fault));
}

static void accept_close(struct amqp_channel *channel)
{
    leave_broker(channel);
    connection_await(channel->amqp->connection, broker_barrier_with_acks(amqp_broker(channel->amqp)));
    amqp_channel_send(channel, AMQP_CHANNEL_CLOSE_OK, NULL, NULL);
    remove_channel(channel);
}

bool amqp_channel_resolve_queue(const struct amqp_channel *channel, struct slice *name,
                                struct amqp_fault *fault)
{
    if (!name->length)
        *name = channel->last_queue;
    return name->length || amqp_fail(fault, AMQP_NOT_FOUND, "no previously declared queue");
}

void amqp_channel_reply(struct amqp_channel *channel, const struct amqp_method *request, uint32_t reply,
                        const uint8_t *arguments, const uint8_t *end)
{
    if (request->no_wait)
        return;
    amqp_await_barrier(channel->amqp);
    amqp_channel_send(channel, reply, arguments, end);
}

static bool on_open(struct amqp_channel *channel, UNUSED const struct amqp_method *method,
                    struct amqp_fault *fault)
{
    return amqp_fail(fault, AMQP_CHANNEL_ERROR, "second 'channel.open' seen: channel %u is open already",
                     channel->number);
}

static bool on_close(struct amqp_channel *channel, UNUSED const struct amqp_method *method,
                     UNUSED struct amqp_fault *fault)
{
    accept_close(channel);
    return true;
}

static bool on_flow(struct amqp_channel *channel, const struct amqp_method *method, struct amqp_fault *fault)
{
    if (!method->active)
        return amqp_fail(fault, AMQP_NOT_IMPLEMENTED, "active=false; use basic.qos or basic.cancel instead");
    uint8_t active[1];
    amqp_channel_send(channel, AMQP_CHANNEL_FLOW_OK, active, put_u8(active, true));
    return true;
}

/* Clients that were written for AMQP 0-8 ask for a ticket, which nothing looks at. */
static bool on_access_request(struct amqp_channel *channel, UNUSED const struct amqp_method *method,
                              UNUSED struct amqp_fault *fault)
{
    uint8_t ticket[2];
    amqp_channel_send(channel, AMQP_ACCESS_REQUEST_OK, ticket, put_be16(ticket, 1));
    return true;
}

static bool ignore(UNUSED struct amqp_channel *channel, UNUSED const struct amqp_method *method,
                   UNUSED struct amqp_fault *fault)
{
    return true;
}

static const struct {
    uint32_t id;
    bool (*act)(struct amqp_channel *channel, const struct amqp_method *method, struct amqp_fault *fault);
} actions[] = {
    {AMQP_BASIC_GET, amqp_basic_get},
    {AMQP_BASIC_QOS, amqp_basic_qos},
    {AMQP_BASIC_CONSUME, amqp_basic_consume},
    {AMQP_BASIC_CANCEL, amqp_basic_cancel},
    {AMQP_BASIC_CANCEL_OK, ignore},
    {AMQP_BASIC_RECOVER, amqp_basic_recover},
    {AMQP_BASIC_RECOVER_ASYNC, amqp_basic_recover},
    {AMQP_TX_COMMIT, amqp_tx_commit},
    {AMQP_TX_ROLLBACK, amqp_tx_rollback},
    {AMQP_TX_SELECT, amqp_tx_select},
    {AMQP_CONFIRM_SELECT, amqp_confirm_select},
    {AMQP_QUEUE_DECLARE, amqp_queue_declare},
    {AMQP_QUEUE_BIND, amqp_queue_bind},
    {AMQP_QUEUE_UNBIND, amqp_queue_unbind},
    {AMQP_QUEUE_PURGE, amqp_queue_purge},
    {AMQP_QUEUE_DELETE, amqp_queue_delete},
    {AMQP_EXCHANGE_DECLARE, amqp_exchange_declare},
    {AMQP_EXCHANGE_BIND, amqp_exchange_bind},
    {AMQP_EXCHANGE_UNBIND, amqp_exchange_unbind},
    {AMQP_EXCHANGE_DELETE, amqp_exchange_delete},
    {AMQP_CHANNEL_OPEN, on_open},
    {AMQP_CHANNEL_CLOSE, on_close},
    {AMQP_CHANNEL_FLOW, on_flow},
    {AMQP_CHANNEL_FLOW_OK, ignore},
    {AMQP_ACCESS_REQUEST, on_access_request},
};

static bool handle_request(struct amqp_channel *channel, struct slice payload, struct amqp_fault *fault)
{
    struct amqp_method method;
    if (!amqp_decode_method(payload, &method, fault))
        return false;
    /* A request must not overtake what is owed for the publishes and acknowledgements before it. */
    amqp_send_confirms(channel->amqp);
    broker_dispatch(amqp_broker(channel->amqp));
    for (size_t i = 0; i < count_of(actions); i++) {
        if (actions[i].id == method.id)
            return actions[i].act(channel, &method, fault);
    }
    return amqp_fail(fault, AMQP_COMMAND_INVALID, "this method has no place on open channel %u",
                     channel->number);
}

static bool refuse_frame(const struct amqp_frame *frame, const char *expected, struct amqp_fault *fault)
{
    const char *found = frame->type == AMQP_FRAME_METHOD   ? "a method"
                        : frame->type == AMQP_FRAME_HEADER ? "a content header"
                        : frame->type == AMQP_FRAME_BODY   ? "a content body"
                                                           : "a heartbeat";
    return amqp_fail(fault, AMQP_UNEXPECTED_FRAME, "expected %s on channel %u, not %s", expected,
                     frame->channel, found);
}

bool amqp_channel_handle(struct amqp_channel *channel, const struct amqp_frame *frame, struct slice *rest,
                         struct amqp_fault *fault)
{
    uint32_t method = amqp_frame_method(frame);
    switch (channel->phase) {
    case AMQP_CHANNEL_AWAITS_METHOD:
        if (method == AMQP_BASIC_PUBLISH)
            return amqp_basic_publish(channel, frame->payload, rest, fault);
        if (amqp_method_settles(method))
            return amqp_basic_settle(channel, method, frame->payload, fault);
        if (frame->type != AMQP_FRAME_METHOD)
            return refuse_frame(frame, "a method", fault);
        return handle_request(channel, frame->payload, fault);
    case AMQP_CHANNEL_AWAITS_HEADER:
        if (frame->type != AMQP_FRAME_HEADER)
            return refuse_frame(frame, "a content header", fault);
        return amqp_receive_header(channel, frame->payload, fault);
    case AMQP_CHANNEL_AWAITS_BODY:
        if (frame->type != AMQP_FRAME_BODY)
            return refuse_frame(frame, "a content body", fault);
        return amqp_receive_body(channel, frame->payload, fault);
    case AMQP_CHANNEL_AWAITS_CLOSE_OK:
        if (method == AMQP_CHANNEL_CLOSE)
            accept_close(channel);
        else if (method == AMQP_CHANNEL_CLOSE_OK)
            remove_channel(channel);
        break;
    }
    return true;
}
