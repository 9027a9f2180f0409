/* Bytes that grow at the end. Zeroed, it is empty and holds no memory. */
#pragma once

#include "base/put.h"
#include "base/slice.h"

struct buffer {
    uint8_t *data;
    size_t length;
    size_t capacity;
};

void buffer_free(struct buffer *buffer);
RARE void buffer_grow(struct buffer *buffer, size_t more);

/* Makes room for `more` bytes and returns where they go. buffer_commit then says where the writing ended. */
static inline uint8_t *buffer_reserve(struct buffer *buffer, size_t more)
{
    if (unlikely(more >= buffer->capacity - buffer->length))
        buffer_grow(buffer, more);
    return buffer->data + buffer->length;
}

static inline void buffer_commit(struct buffer *buffer, const uint8_t *end)
{
    buffer->length = (size_t)(end - buffer->data);
}

/* Valid until the buffer next grows. */
static inline struct slice buffer_slice(const struct buffer *buffer)
{
    return slice_of(buffer->data, buffer->length);
}

static inline void buffer_append(struct buffer *buffer, struct slice bytes)
{
    buffer_commit(buffer, slice_put(buffer_reserve(buffer, bytes.length), bytes));
}

static inline void buffer_u8(struct buffer *buffer, uint8_t value)
{
    buffer_commit(buffer, put_u8(buffer_reserve(buffer, sizeof value), value));
}

static inline void buffer_be16(struct buffer *buffer, uint16_t value)
{
    buffer_commit(buffer, put_be16(buffer_reserve(buffer, sizeof value), value));
}

static inline void buffer_be32(struct buffer *buffer, uint32_t value)
{
    buffer_commit(buffer, put_be32(buffer_reserve(buffer, sizeof value), value));
}

static inline void buffer_be64(struct buffer *buffer, uint64_t value)
{
    buffer_commit(buffer, put_be64(buffer_reserve(buffer, sizeof value), value));
}

static inline void buffer_le32(struct buffer *buffer, uint32_t value)
{
    buffer_commit(buffer, put_le32(buffer_reserve(buffer, sizeof value), value));
}

static inline void buffer_le64(struct buffer *buffer, uint64_t value)
{
    buffer_commit(buffer, put_le64(buffer_reserve(buffer, sizeof value), value));
}

static inline void buffer_varint(struct buffer *buffer, uint64_t value)
{
    buffer_commit(buffer, put_varint(buffer_reserve(buffer, VARINT_MAX), value));
}

static inline void buffer_signed_varint(struct buffer *buffer, int64_t value)
{
    buffer_commit(buffer, put_signed_varint(buffer_reserve(buffer, VARINT_MAX), value));
}

/* Bytes after a varint that counts them. */
static inline void buffer_counted(struct buffer *buffer, struct slice bytes)
{
    buffer_varint(buffer, bytes.length);
    buffer_append(buffer, bytes);
}

/* Bytes after 32 big-endian bits that count them. */
static inline void buffer_sized(struct buffer *buffer, struct slice bytes)
{
    buffer_be32(buffer, (uint32_t)bytes.length);
    buffer_append(buffer, bytes);
}

/* A NUL follows the text but is not counted. */
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);

/* Removes the first `count` bytes, moving the rest down. */
void buffer_drop(struct buffer *buffer, size_t count);

/* Returns the contents, memory and all, and leaves the buffer zeroed. */
struct buffer buffer_take(struct buffer *buffer);
