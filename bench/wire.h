/* Big-endian fields and AMQP 0-9-1 frames, for the load generator and the relay.
 * Nothing here checks bounds: each program sizes its buffers for the most that it puts in them. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct bytes {
    uint8_t *data;
    size_t length;
};

/* Zeroed memory, or the end of the process. */
static inline void *allocate(size_t size)
{
    void *memory = calloc(1, size);
    if (!memory)
        abort();
    return memory;
}

static inline void put(struct bytes *out, const void *data, size_t size)
{
    memcpy(out->data + out->length, data, size);
    out->length += size;
}

/* `width` is from 1 to 8 bytes. */
static inline void put_int(struct bytes *out, uint64_t value, size_t width)
{
    uint64_t field = htobe64(value << (64 - 8 * width));
    put(out, &field, width);
}

/* A string after its length, which takes `width` bytes. */
static inline void put_string(struct bytes *out, const char *text, size_t width)
{
    size_t size = strlen(text);
    put_int(out, size, width);
    put(out, text, size);
}

static inline uint64_t get_int(const uint8_t *data, size_t width)
{
    uint64_t field = 0;
    memcpy(&field, data, width);
    return be64toh(field) >> (64 - 8 * width);
}

static inline void drop_front(struct bytes *buffer, size_t size)
{
    buffer->length -= size;
    memmove(buffer->data, buffer->data + size, buffer->length);
}

/* Leaves room for a 32-bit size, and returns the mark with which sized_end fills it in. */
static inline size_t sized_begin(struct bytes *out)
{
    return out->length += 4;
}

static inline void sized_end(struct bytes *out, size_t mark)
{
    uint32_t size = htobe32(out->length - mark);
    memcpy(out->data + mark - sizeof size, &size, sizeof size);
}

/* A frame is: type (1), channel (2), payload size (4), payload, FRAME_END (1). */
enum { FRAME_HEAD = 7, FRAME_OVERHEAD = 8, FRAME_END = 0xCE };
enum frame_type { FRAME_METHOD = 1, FRAME_HEADER = 2, FRAME_BODY = 3 };
enum { CLASS_CONNECTION = 10, CLASS_BASIC = 60 };
enum { PROTOCOL_HEADER_SIZE = 8 };
enum { MODE_TRANSIENT = 1, MODE_PERSISTENT = 2 };

enum property {
    HAS_HEADERS = 0x2000,
    HAS_DELIVERY_MODE = 0x1000,
    HAS_PRIORITY = 0x0800,
    HAS_EXPIRATION = 0x0100,
    HAS_MESSAGE_ID = 0x0080,
};

/* The class and the method's number, as the first four bytes of a method frame hold them. */
enum method {
    CONNECTION_START_OK = 10 << 16 | 11,
    CONNECTION_TUNE_OK = 10 << 16 | 31,
    CONNECTION_OPEN = 10 << 16 | 40,
    CONNECTION_CLOSE = 10 << 16 | 50,
    CHANNEL_OPEN = 20 << 16 | 10,
    CHANNEL_CLOSE = 20 << 16 | 40,
    EXCHANGE_DECLARE = 40 << 16 | 10,
    QUEUE_DECLARE = 50 << 16 | 10,
    QUEUE_BIND = 50 << 16 | 20,
    BASIC_QOS = 60 << 16 | 10,
    BASIC_CONSUME = 60 << 16 | 20,
    BASIC_PUBLISH = 60 << 16 | 40,
    BASIC_DELIVER = 60 << 16 | 60,
    BASIC_GET = 60 << 16 | 70,
    BASIC_GET_EMPTY = 60 << 16 | 72,
    BASIC_ACK = 60 << 16 | 80,
    BASIC_REJECT = 60 << 16 | 90,
    BASIC_NACK = 60 << 16 | 120,
    CONFIRM_SELECT = 85 << 16 | 10,
};

/* The `begin` functions return the mark for frame_end. All but the connection's methods use channel 1. */
static inline size_t frame_begin(struct bytes *out, enum frame_type type, unsigned channel)
{
    put_int(out, type, 1);
    put_int(out, channel, 2);
    return sized_begin(out);
}

static inline size_t method_begin(struct bytes *out, enum method method)
{
    size_t mark = frame_begin(out, FRAME_METHOD, method >> 16 != CLASS_CONNECTION);
    put_int(out, method, 4);
    return mark;
}

static inline size_t header_begin(struct bytes *out, size_t body_size, unsigned properties)
{
    size_t mark = frame_begin(out, FRAME_HEADER, 1);
    put_int(out, CLASS_BASIC << 16, 4);
    put_int(out, body_size, 8);
    put_int(out, properties, 2);
    return mark;
}

static inline void frame_end(struct bytes *out, size_t mark)
{
    sized_end(out, mark);
    put_int(out, FRAME_END, 1);
}

/* The size of the frame that starts at `data`, or 0 if it is not all there. */
static inline size_t frame_size(const uint8_t *data, size_t available)
{
    if (available < FRAME_OVERHEAD)
        return 0;
    size_t size = get_int(data + 3, 4) + FRAME_OVERHEAD;
    return size <= available ? size : 0;
}
