#include "protocol/amqp/publishing.h"

#include <inttypes.h>

/* A connection's unfinished messages may take this much more than one message of the largest size. */
enum { UNFINISHED_EXTRA_MAX = 64 * MiB };

/* Confirms and returns */

bool amqp_confirm_select(struct amqp_channel *channel, const struct amqp_method *method,
                         struct amqp_fault *fault)
{
    if (channel->mode == AMQP_MODE_TRANSACTION)
        return amqp_fail(fault, AMQP_PRECONDITION_FAILED, "cannot switch from tx to confirm mode");
    channel->mode = AMQP_MODE_CONFIRM;
    if (!method->no_wait)
        amqp_channel_send(channel, AMQP_CONFIRM_SELECT_OK, NULL, NULL);
    return true;
}

/* basic.ack or basic.nack for every message up to number `last` that has had neither. */
APART static void send_verdict(struct amqp_channel *channel, uint32_t verdict, uint64_t last)
{
    struct amqp_confirms *confirms = &channel->confirms;
    if (last == confirms->confirmed)
        return;
    uint8_t arguments[9];
    bool multiple = last > confirms->confirmed + 1;
    connection_await(channel->amqp->connection, confirms->position);
    amqp_channel_send(channel, verdict, arguments, put_u8(put_be64(arguments, last), multiple));
    confirms->confirmed = last;
}

void amqp_send_confirms(struct amqp_connection *amqp)
{
    struct amqp_channel *channel;
    while ((channel = list_pop(&amqp->confirming, struct amqp_channel, confirms.link)))
        send_verdict(channel, AMQP_BASIC_ACK, channel->confirms.published);
}

static void owe_confirm(struct amqp_channel *channel, const struct publish_result *result)
{
    struct amqp_confirms *confirms = &channel->confirms;
    confirms->published++;
    confirms->position = max_u64(confirms->position, result->position);
    if (likely(!result->refused)) {
        list_include(&channel->amqp->confirming, &confirms->link);
        return;
    }
    send_verdict(channel, AMQP_BASIC_ACK, confirms->published - 1);
    send_verdict(channel, AMQP_BASIC_NACK, confirms->published);
}

APART void amqp_send_return(struct amqp_channel *channel, struct message *message)
{
    struct amqp_connection *amqp = channel->amqp;
    uint8_t arguments[AMQP_ARGUMENTS_MAX];
    uint8_t *end = amqp_put_string(put_be16(arguments, AMQP_NO_ROUTE), SLICE("NO_ROUTE"));
    amqp_channel_send(channel, AMQP_BASIC_RETURN, arguments, amqp_put_address(end, message));
    amqp_send_content(amqp->connection, channel->number, amqp->tune.frame_max, message_properties(message),
                      message);
}

/* Whole messages */

static bool publish_now(struct amqp_channel *channel, struct message *message, bool mandatory,
                        struct amqp_fault *fault)
{
    struct amqp_connection *amqp = channel->amqp;
    struct publish_result result;
    if (!publish_message(&amqp->client, message, channel->reply_queue, &result, &fault->error))
        return false;
    if (unlikely(mandatory && !result.routed)) {
        connection_await(amqp->connection, result.position);
        amqp_send_return(channel, message);
    }
    if (channel->mode == AMQP_MODE_CONFIRM)
        owe_confirm(channel, &result);
    if (unlikely(result.slow_down))
        hold_slow_down(&amqp->hold);
    return true;
}

/* Releases the message. */
static bool submit(struct amqp_channel *channel, struct message *message, bool mandatory,
                   struct amqp_fault *fault)
{
    bool accepted = channel->mode == AMQP_MODE_TRANSACTION
                        ? transaction_publish(&channel->transaction, &channel->amqp->client, message,
                                              channel->reply_queue, mandatory, &fault->error)
                        : publish_now(channel, message, mandatory, fault);
    message_release(message);
    return accepted;
}

/* `body` is as much of the body as there is so far. */
static struct message *create(struct amqp_connection *amqp, const struct amqp_publish *publish,
                              const struct amqp_header *header, struct slice body, struct amqp_fault *fault)
{
    if (!publish_check_size(&amqp->client, header->body_length, &fault->error))
        return NULL;
    struct message_parts parts = {
        .exchange = publish->exchange,
        .key = publish->key,
        .properties = header->properties,
        .body = body,
        .room = min_u64(header->body_length - body.length, amqp->tune.frame_max),
    };
    struct message *message = message_create(&amqp_broker(amqp)->pool, &parts, &fault->error);
    if (unlikely(!message) && fault->error.kind == ERROR_INVALID)
        fault->code = AMQP_FRAME_ERROR;
    return message;
}

static inline bool take_frame(const struct amqp_channel *channel, struct slice *bytes, uint8_t type,
                              struct slice *payload)
{
    struct amqp_frame frame;
    if (amqp_frame_take(bytes, channel->amqp->tune.frame_max, &frame) != AMQP_FRAME_WHOLE ||
        frame.type != type || frame.channel != channel->number)
        return false;
    *payload = frame.payload;
    return true;
}

/* Nearly always the header and the whole body come next. Anything else, a mistake too, is left where it is,
 * to be handled frame by frame. */
static bool take_content(const struct amqp_channel *channel, struct slice *rest, struct amqp_header *header,
                         struct slice *body)
{
    struct slice ahead = *rest;
    struct slice payload;
    struct amqp_fault ignored;
    if (!take_frame(channel, &ahead, AMQP_FRAME_HEADER, &payload) ||
        !amqp_decode_header(payload, header, &ignored) ||
        !take_frame(channel, &ahead, AMQP_FRAME_BODY, body) || body->length != header->body_length)
        return false;
    *rest = ahead;
    return true;
}

HOT bool amqp_basic_publish(struct amqp_channel *channel, struct slice payload, struct slice *rest,
                            struct amqp_fault *fault)
{
    struct amqp_publish publish;
    if (!amqp_decode_publish(payload, &publish, fault))
        return false;
    if (unlikely(publish.immediate))
        return amqp_fail(fault, AMQP_NOT_IMPLEMENTED, "immediate=true; use an expiration of 0 instead");

    struct amqp_header header;
    struct slice body;
    if (likely(take_content(channel, rest, &header, &body))) {
        struct message *message = create(channel->amqp, &publish, &header, body, fault);
        return message && submit(channel, message, publish.mandatory, fault);
    }
    struct amqp_incoming *incoming = &channel->incoming;
    buffer_append(&incoming->address, publish.exchange);
    buffer_append(&incoming->address, publish.key);
    incoming->exchange_length = publish.exchange.length;
    incoming->mandatory = publish.mandatory;
    channel->phase = AMQP_CHANNEL_AWAITS_HEADER;
    return true;
}

/* Messages that come frame by frame */

static struct message *take_incoming(struct amqp_channel *channel)
{
    struct message *message = channel->incoming.message;
    channel->incoming.message = NULL;
    if (message)
        channel->amqp->unfinished_bytes -= message->size;
    return message;
}

void amqp_discard_incoming(struct amqp_channel *channel)
{
    struct message *message = take_incoming(channel);
    if (message)
        message_release(message);
    buffer_free(&channel->incoming.address);
}

/* Publishes the message if it is whole now, or else keeps it for the next frame. */
static bool advance(struct amqp_channel *channel, struct message *message, struct amqp_fault *fault)
{
    struct amqp_connection *amqp = channel->amqp;
    if (message->body_length == channel->incoming.body_length) {
        channel->phase = AMQP_CHANNEL_AWAITS_METHOD;
        return submit(channel, message, channel->incoming.mandatory, fault);
    }
    channel->phase = AMQP_CHANNEL_AWAITS_BODY;
    channel->incoming.message = message;
    amqp->unfinished_bytes += message->size;
    uint64_t limit = amqp_broker(amqp)->options.max_message_size + UNFINISHED_EXTRA_MAX;
    return amqp->unfinished_bytes <= limit ||
           amqp_fail(fault, AMQP_PRECONDITION_FAILED,
                     "the unfinished messages of this connection take more than %" PRIu64
                     " bytes; send large messages one after another",
                     limit);
}

bool amqp_receive_header(struct amqp_channel *channel, struct slice payload, struct amqp_fault *fault)
{
    struct amqp_incoming *incoming = &channel->incoming;
    struct amqp_header header;
    if (!amqp_decode_header(payload, &header, fault))
        return false;
    struct amqp_publish publish = {
        .exchange = slice_of(incoming->address.data, incoming->exchange_length),
        .key = slice_after(buffer_slice(&incoming->address), incoming->exchange_length),
    };
    struct message *message = create(channel->amqp, &publish, &header, (struct slice){0}, fault);
    incoming->address.length = 0;
    incoming->body_length = header.body_length;
    return message && advance(channel, message, fault);
}

bool amqp_receive_body(struct amqp_channel *channel, struct slice payload, struct amqp_fault *fault)
{
    uint64_t body_length = channel->incoming.body_length;
    if (payload.length > body_length - channel->incoming.message->body_length)
        return amqp_fail(fault, AMQP_FRAME_ERROR,
                         "the body is longer than the %" PRIu64 " bytes that its header announced",
                         body_length);
    return advance(channel, message_extend(take_incoming(channel), payload, body_length), fault);
}
