#include "protocol/amqp/connection.h"

#include "protocol/amqp/backpressure.h"
#include "protocol/amqp/consuming.h"
#include "protocol/amqp/handshake.h"
#include "protocol/amqp/publishing.h"
#include "protocol/peer.h"

enum { REPLY_SUCCESS = 200 };

/* Lets go of everything in the core. All consumers stop before any message is returned, so that none is
 * delivered here again. */
static void leave_broker(struct amqp_connection *amqp)
{
    if (amqp->phase == AMQP_AWAITS_CLOSE_OK)
        return;
    amqp->phase = AMQP_AWAITS_CLOSE_OK;
    amqp_send_confirms(amqp);
    struct amqp_channel *channel;
    map_each (channel, &amqp->channels)
        amqp_stop_consumers(channel);
    map_each (channel, &amqp->channels)
        amqp_channel_free(channel);
    map_free(&amqp->channels);
    amqp->recent = NULL;
    hold_discard(&amqp->hold);
    client_close(&amqp->client);
    slice_free(&amqp->properties);
}

static void send_close(struct amqp_connection *amqp, const struct amqp_fault *fault)
{
    bool was_running = amqp->phase == AMQP_RUNNING;
    leave_broker(amqp);
    if (was_running)
        amqp_await_barrier(amqp);
    uint8_t arguments[AMQP_ARGUMENTS_MAX];
    amqp_send_method(amqp->connection, 0, AMQP_CONNECTION_CLOSE, arguments, amqp_fault_put(arguments, fault));
}

void amqp_connection_fail(struct amqp_connection *amqp, const struct amqp_fault *fault)
{
    if (amqp->phase == AMQP_AWAITS_CLOSE_OK)
        return;
    connection_explain(amqp->connection, "%s - %s", amqp_fault_name(fault), fault->error.text);
    send_close(amqp, fault);
    connection_close_soon(amqp->connection);
}

/* The client hangs up first, as with RabbitMQ: some take the broker's hang-up for an error even now. */
static void accept_close(struct amqp_connection *amqp)
{
    if (amqp->phase != AMQP_AWAITS_CLOSE_OK)
        connection_close_soon(amqp->connection);
    bool was_running = amqp->phase == AMQP_RUNNING;
    leave_broker(amqp);
    if (was_running)
        connection_await(amqp->connection, broker_barrier_with_acks(amqp_broker(amqp)));
    amqp_send_method(amqp->connection, 0, AMQP_CONNECTION_CLOSE_OK, NULL, NULL);
}

static bool handle_own_method(struct amqp_connection *amqp, struct slice payload, struct amqp_fault *fault)
{
    struct amqp_method method;
    if (!amqp_decode_method(payload, &method, fault))
        return false;
    if (method.id == AMQP_CONNECTION_CLOSE) {
        if (method.close.code > REPLY_SUCCESS)
            connection_explain(amqp->connection, "it reported error %u: %.*s", method.close.code,
                               SLICE_ARGS(method.close.text));
        accept_close(amqp);
        return true;
    }
    if (amqp->phase != AMQP_RUNNING)
        return amqp_handshake_continue(amqp, &method, fault);

    switch (method.id) {
    case AMQP_CONNECTION_UPDATE_SECRET: /* a password does not expire, so there is nothing to renew */
        amqp_send_method(amqp->connection, 0, AMQP_CONNECTION_UPDATE_SECRET_OK, NULL, NULL);
        return true;
    case AMQP_CONNECTION_BLOCKED:
    case AMQP_CONNECTION_UNBLOCKED:
        return true;
    default:
        return amqp_fail(fault, AMQP_CHANNEL_ERROR, "this method is not for channel 0 of an open connection");
    }
}

/* Any frame that is not for an open channel. */
static bool handle_own_frame(struct amqp_connection *amqp, const struct amqp_frame *frame,
                             struct amqp_fault *fault)
{
    uint32_t method = amqp_frame_method(frame);
    if (amqp->phase == AMQP_AWAITS_CLOSE_OK) {
        if (method == AMQP_CONNECTION_CLOSE)
            accept_close(amqp);
        else if (method == AMQP_CONNECTION_CLOSE_OK)
            connection_close(amqp->connection);
        return true;
    }
    if (frame->channel == 0) {
        if (frame->type == AMQP_FRAME_METHOD)
            return handle_own_method(amqp, frame->payload, fault);
        return frame->type == AMQP_FRAME_HEARTBEAT ||
               amqp_fail(fault, AMQP_UNEXPECTED_FRAME, "channel 0 cannot carry a message");
    }
    if (amqp->phase != AMQP_RUNNING)
        return amqp_fail(fault, AMQP_CHANNEL_ERROR, "channel %u is used before the connection is open",
                         frame->channel);
    if (method == AMQP_CHANNEL_OPEN)
        return amqp_channel_open(amqp, frame->channel, fault);
    /* When both sides close a channel at once, the client's answer may come after the channel has gone. */
    return method == AMQP_CHANNEL_CLOSE_OK ||
           amqp_fail(fault, AMQP_CHANNEL_ERROR, "expected 'channel.open': channel %u is not open",
                     frame->channel);
}

static struct amqp_channel *find_channel(struct amqp_connection *amqp, uint16_t number)
{
    if (unlikely(!amqp->recent || amqp->recent->number != number))
        amqp->recent = map_find_number(&amqp->channels, number);
    return amqp->recent;
}

/* `rest` is the input after the frame. More frames may be taken from it. */
static void handle_frame(struct amqp_connection *amqp, const struct amqp_frame *frame, struct slice *rest,
                         struct amqp_fault *fault)
{
    struct amqp_channel *channel = find_channel(amqp, frame->channel);
    if (unlikely(hold_applies(&amqp->hold)) && amqp_hold_frame(amqp, channel, frame))
        return;
    if (channel ? amqp_channel_handle(channel, frame, rest, fault) : handle_own_frame(amqp, frame, fault))
        return;

    bool is_content = frame->type == AMQP_FRAME_HEADER || frame->type == AMQP_FRAME_BODY;
    fault->method = is_content ? AMQP_BASIC_PUBLISH : amqp_frame_method(frame);
    if (channel && !amqp_fault_ends_connection(fault))
        amqp_channel_fail(channel, fault);
    else
        amqp_connection_fail(amqp, fault);
    *fault = (struct amqp_fault){0};
}

static size_t received(void *state, struct slice bytes)
{
    struct amqp_connection *amqp = state;
    struct slice rest = bytes;
    if (amqp->phase == AMQP_AWAITS_GREETING && !amqp_handshake_begin(amqp, &rest))
        return 0;

    struct amqp_fault fault = {0};
    while (connection_is_reading(amqp->connection)) {
        struct amqp_frame frame;
        enum amqp_frame_status status = amqp_frame_take(&rest, amqp->tune.frame_max, &frame);
        if (status == AMQP_FRAME_PARTIAL)
            break;
        if (likely(status == AMQP_FRAME_WHOLE)) {
            handle_frame(amqp, &frame, &rest, &fault);
        } else {
            /* There is no telling where the next frame starts, so no close-ok can be waited for. */
            amqp_frame_explain(rest, amqp->tune.frame_max, &fault);
            amqp_connection_fail(amqp, &fault);
            connection_close(amqp->connection);
        }
    }
    amqp_send_confirms(amqp);
    return bytes.length - rest.length;
}

static void evict(struct client *client, const char *reason)
{
    struct amqp_fault fault = {.code = AMQP_CONNECTION_FORCED};
    error_format(&fault.error, ERROR_DENIED, "%s", reason);
    amqp_connection_fail(container_of(client, struct amqp_connection, client), &fault);
}

static void describe(const struct client *client, struct client_description *description)
{
    const struct amqp_connection *amqp = container_of(client, struct amqp_connection, client);
    peer_describe(amqp->connection, description);
    description->protocol = "AMQP 0-9-1";
    description->properties = amqp->properties;
    description->heartbeat = amqp->tune.heartbeat;
    description->channels = amqp->channels.count;
    description->channel_max = amqp->tune.channel_max;
    description->frame_max = amqp->tune.frame_max;
}

static bool next_channel(const struct client *client, size_t *cursor, struct channel_description *description)
{
    const struct amqp_connection *amqp = container_of(client, struct amqp_connection, client);
    const struct amqp_channel *channel = map_next(&amqp->channels, cursor);
    if (!channel)
        return false;
    *description = (struct channel_description){
        .number = channel->number,
        .consumers = channel->consumers_by_tag.count,
        .prefetch = channel->prefetch.per_consumer,
        .global_prefetch = channel->prefetch.global,
        .unacknowledged = channel->unacked.count,
        .confirms = channel->mode == AMQP_MODE_CONFIRM,
        .transactional = channel->mode == AMQP_MODE_TRANSACTION,
    };
    return true;
}

static const struct client_adapter adapter = {evict, describe, next_channel};

static void *opened(struct connection *connection, void *service)
{
    struct amqp_connection *amqp = memory_new(struct amqp_connection);
    amqp->connection = connection;
    amqp->service = service;
    amqp->tune = (struct amqp_tune){AMQP_CHANNEL_MAX, AMQP_FRAME_MAX, amqp->service->heartbeat};
    client_init(&amqp->client, amqp->service->broker, &adapter);
    amqp->hold = (struct hold){.client = &amqp->client, .connection = connection, .resume = amqp_resume};
    list_init(&amqp->confirming);
    list_init(&amqp->starved);
    return amqp;
}

static void drained(void *state)
{
    struct amqp_connection *amqp = state;
    outlet_wake_all(&amqp->starved);
}

static void stop(void *state)
{
    static const struct amqp_fault stopping = {.code = AMQP_CONNECTION_FORCED,
                                               .error.text = "the broker is shutting down"};
    struct amqp_connection *amqp = state;
    if (amqp->phase != AMQP_AWAITS_GREETING && amqp->phase != AMQP_AWAITS_CLOSE_OK)
        send_close(amqp, &stopping);
}

static void closed(void *state)
{
    leave_broker(state);
    free(state);
}

const struct protocol amqp_protocol = {
    .name = "AMQP",
    .heartbeat = SLICE_INIT("\x08\0\0\0\0\0\0\xCE"),
    .opened = opened,
    .received = received,
    .drained = drained,
    .stop = stop,
    .closed = closed,
};
