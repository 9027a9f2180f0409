/* Frames, in and out. All numbers are big-endian.
 *
 *     frame:   type (1)  channel (2)  size (4)  payload (size)  0xCE
 *     method:  class and method (4)  arguments
 *     header:  class (2)  0 (2)  size of the body (8)  properties
 *
 * A message is a method frame, a header frame and as many body frames as it needs. */
#pragma once

#include "base/text.h"
#include "core/message/message.h"
#include "net/connection.h"
#include "protocol/amqp/fault.h"

enum amqp_frame_type {
    AMQP_FRAME_METHOD = 1,
    AMQP_FRAME_HEADER = 2,
    AMQP_FRAME_BODY = 3,
    AMQP_FRAME_HEARTBEAT = 8,
};

enum {
    AMQP_FRAME_HEAD = 7,
    AMQP_FRAME_OVERHEAD = AMQP_FRAME_HEAD + 1,
    AMQP_FRAME_END = 0xCE,
    AMQP_FRAME_MIN = 4096,
    AMQP_FRAME_MAX = 128 * KiB,
    AMQP_CLASS_BASIC = 60,
    AMQP_STRING_MAX = 255,
    /* Room for the arguments of any method that the broker sends, but connection.start. */
    AMQP_ARGUMENTS_MAX = 3 * (1 + AMQP_STRING_MAX) + 16,
};

struct amqp_frame {
    uint8_t type;
    uint16_t channel;
    struct slice payload;
};

enum amqp_frame_status {
    AMQP_FRAME_WHOLE,
    AMQP_FRAME_PARTIAL,
    AMQP_FRAME_UNKNOWN,
    AMQP_FRAME_TOO_LARGE,
    AMQP_FRAME_UNTERMINATED,
};

/* Takes the first frame off `bytes` if it is whole. Some clients leave the overhead out of `frame_max`, and
 * RabbitMQ lets them, so it limits only the payload. */
static inline enum amqp_frame_status amqp_frame_take(struct slice *bytes, uint32_t frame_max,
                                                     struct amqp_frame *frame)
{
    if (bytes->length < AMQP_FRAME_HEAD)
        return AMQP_FRAME_PARTIAL;
    struct input in = input_of(*bytes);
    frame->type = input_u8(&in);
    frame->channel = input_be16(&in);
    uint32_t size = input_be32(&in);
    if (unlikely((frame->type < AMQP_FRAME_METHOD || frame->type > AMQP_FRAME_BODY) &&
                 frame->type != AMQP_FRAME_HEARTBEAT))
        return AMQP_FRAME_UNKNOWN;
    if (unlikely(size > frame_max))
        return AMQP_FRAME_TOO_LARGE;
    if (size >= in.left)
        return AMQP_FRAME_PARTIAL;
    frame->payload = input_bytes(&in, size);
    if (unlikely(input_u8(&in) != AMQP_FRAME_END))
        return AMQP_FRAME_UNTERMINATED;
    *bytes = input_rest(&in);
    return AMQP_FRAME_WHOLE;
}

/* All of a frame that was taken, as it was on the wire. */
static inline struct slice amqp_frame_bytes(const struct amqp_frame *frame)
{
    return slice_of(frame->payload.data - AMQP_FRAME_HEAD, frame->payload.length + AMQP_FRAME_OVERHEAD);
}

/* For bytes that begin with neither a whole frame nor a partial one. */
void amqp_frame_explain(struct slice bytes, uint32_t frame_max, struct amqp_fault *fault);

/* The method that a frame holds, or 0 if it holds none. */
static inline uint32_t amqp_frame_method(const struct amqp_frame *frame)
{
    struct input in = input_of(frame->payload);
    return frame->type == AMQP_FRAME_METHOD ? input_be32(&in) : 0;
}

static inline uint8_t *amqp_put_frame_head(uint8_t *to, uint8_t type, uint16_t channel, size_t size)
{
    return put_be32(put_be16(put_u8(to, type), channel), (uint32_t)size);
}

static inline uint8_t *amqp_put_frame(uint8_t *to, uint8_t type, uint16_t channel, struct slice payload)
{
    return put_u8(slice_put(amqp_put_frame_head(to, type, channel, payload.length), payload), AMQP_FRAME_END);
}

/* A short string. */
static inline uint8_t *amqp_put_string(uint8_t *to, struct slice text)
{
    assert(text.length <= AMQP_STRING_MAX);
    return slice_put(put_u8(to, (uint8_t)text.length), text);
}

/* As much as fits a short string, cut between characters. */
static inline struct slice amqp_shorten(struct slice text)
{
    return text_beginning(text, AMQP_STRING_MAX);
}

uint8_t *amqp_put_foreign_key(uint8_t *to, const struct message *message);

/* A message's exchange and routing key, as two short strings. */
static inline uint8_t *amqp_put_address(uint8_t *to, const struct message *message)
{
    to = amqp_put_string(to, message_exchange(message));
    if (unlikely((message->flags & MESSAGE_SLASHED_KEY) || message->key_length > AMQP_STRING_MAX))
        return amqp_put_foreign_key(to, message);
    return amqp_put_string(to, message_key(message));
}

/* The arguments are the bytes from `arguments` to `end`, which are both NULL if there are none. */
void amqp_send_method(struct connection *connection, uint16_t channel, uint32_t method,
                      const uint8_t *arguments, const uint8_t *end);

/* The header frame and the body frames. A large body is not copied: the message is retained instead. */
void amqp_send_content(struct connection *connection, uint16_t channel, uint32_t frame_max,
                       struct slice properties, struct message *message);
