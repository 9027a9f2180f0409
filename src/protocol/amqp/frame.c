#include "protocol/amqp/frame.h"

#include "protocol/outlet.h"
#include "protocol/translate.h"

enum { HEADER_FIXED_SIZE = 12 };

void amqp_frame_explain(struct slice bytes, uint32_t frame_max, struct amqp_fault *fault)
{
    struct amqp_frame frame = {0};
    enum amqp_frame_status status = amqp_frame_take(&bytes, frame_max, &frame);
    struct input size = input_of(slice_after(bytes, AMQP_FRAME_HEAD - sizeof(uint32_t)));
    fault->code = AMQP_FRAME_ERROR;
    if (status == AMQP_FRAME_UNKNOWN)
        error_format(&fault->error, ERROR_INVALID, "%u is not a type of frame", frame.type);
    else if (status == AMQP_FRAME_TOO_LARGE)
        error_format(&fault->error, ERROR_LIMIT, "a frame of %u bytes is larger than frame_max, which is %u",
                     input_be32(&size), frame_max);
    else
        error_format(&fault->error, ERROR_INVALID, "a frame of %u bytes does not end with the byte 0xCE",
                     input_be32(&size));
}

APART uint8_t *amqp_put_foreign_key(uint8_t *to, const struct message *message)
{
    struct slice key = amqp_shorten(message_key(message));
    if (!(message->flags & MESSAGE_SLASHED_KEY))
        return amqp_put_string(to, key);
    return translate_separators(put_u8(to, (uint8_t)key.length), key);
}

void amqp_send_method(struct connection *connection, uint16_t channel, uint32_t method,
                      const uint8_t *arguments, const uint8_t *end)
{
    struct slice bytes = slice_of(arguments, arguments ? (size_t)(end - arguments) : 0);
    size_t size = sizeof method + bytes.length;
    uint8_t *at = connection_reserve(connection, AMQP_FRAME_OVERHEAD + size);
    at = put_be32(amqp_put_frame_head(at, AMQP_FRAME_METHOD, channel, size), method);
    connection_commit(connection, put_u8(slice_put(at, bytes), AMQP_FRAME_END));
}

APART static void lend_body(struct connection *connection, uint16_t channel, uint32_t frame_max,
                            struct message *message)
{
    for (struct slice rest = message_body(message); rest.length;) {
        struct slice piece = slice_of(rest.data, min_u64(rest.length, frame_max - AMQP_FRAME_OVERHEAD));
        uint8_t *at = connection_reserve(connection, AMQP_FRAME_HEAD);
        connection_commit(connection, amqp_put_frame_head(at, AMQP_FRAME_BODY, channel, piece.length));
        outlet_lend(connection, message, piece);
        connection_commit(connection, put_u8(connection_reserve(connection, 1), AMQP_FRAME_END));
        rest = slice_after(rest, piece.length);
    }
}

void amqp_send_content(struct connection *connection, uint16_t channel, uint32_t frame_max,
                       struct slice properties, struct message *message)
{
    struct slice body = message_body(message);
    bool copied = body.length <= min_u64(OUTLET_COPIED_BODY_MAX, frame_max - AMQP_FRAME_OVERHEAD);
    size_t header_size = HEADER_FIXED_SIZE + properties.length;
    size_t body_room = copied ? AMQP_FRAME_OVERHEAD + body.length : 0;

    uint8_t *at = connection_reserve(connection, AMQP_FRAME_OVERHEAD + header_size + body_room);
    at = amqp_put_frame_head(at, AMQP_FRAME_HEADER, channel, header_size);
    at = put_be64(put_be16(put_be16(at, AMQP_CLASS_BASIC), 0), body.length);
    at = put_u8(slice_put(at, properties), AMQP_FRAME_END);
    if (copied && body.length)
        at = amqp_put_frame(at, AMQP_FRAME_BODY, channel, body);
    connection_commit(connection, at);
    if (!copied)
        lend_body(connection, channel, frame_max, message);
}
