/* The one way to read bytes from a peer or a file. Reading past the end gives zeros and sets an error
 * that sticks, so a decoder is a list of fields and one check. */
#pragma once

#include <endian.h>

#include "base/slice.h"

struct input {
    const uint8_t *at;
    size_t left;
    bool failed;
};

static inline struct input input_of(struct slice bytes)
{
    return (struct input){.at = bytes.data, .left = bytes.length};
}

static inline bool input_ok(const struct input *in)
{
    return !in->failed;
}

/* True if everything was read, and no more. */
static inline bool input_finished(const struct input *in)
{
    return !in->failed && in->left == 0;
}

static inline void input_fail(struct input *in)
{
    in->failed = true;
    in->left = 0;
}

/* What is unread. It stays unread. */
static inline struct slice input_rest(const struct input *in)
{
    return slice_of(in->at, in->left);
}

static inline struct slice input_bytes(struct input *in, size_t length)
{
    if (unlikely(length > in->left)) {
        input_fail(in);
        return (struct slice){0};
    }
    struct slice bytes = slice_of(in->at, length);
    in->at += length;
    in->left -= length;
    return bytes;
}

static inline void input_skip(struct input *in, size_t length)
{
    input_bytes(in, length);
}

static inline uint8_t input_u8(struct input *in)
{
    struct slice bytes = input_bytes(in, 1);
    return bytes.length ? bytes.data[0] : 0;
}

static inline uint16_t input_be16(struct input *in)
{
    uint16_t value = 0;
    struct slice bytes = input_bytes(in, sizeof value);
    if (bytes.length)
        memcpy(&value, bytes.data, sizeof value);
    return be16toh(value);
}

static inline uint32_t input_be32(struct input *in)
{
    uint32_t value = 0;
    struct slice bytes = input_bytes(in, sizeof value);
    if (bytes.length)
        memcpy(&value, bytes.data, sizeof value);
    return be32toh(value);
}

static inline uint64_t input_be64(struct input *in)
{
    uint64_t value = 0;
    struct slice bytes = input_bytes(in, sizeof value);
    if (bytes.length)
        memcpy(&value, bytes.data, sizeof value);
    return be64toh(value);
}

static inline uint32_t input_le32(struct input *in)
{
    uint32_t value = 0;
    struct slice bytes = input_bytes(in, sizeof value);
    if (bytes.length)
        memcpy(&value, bytes.data, sizeof value);
    return le32toh(value);
}

static inline uint64_t input_le64(struct input *in)
{
    uint64_t value = 0;
    struct slice bytes = input_bytes(in, sizeof value);
    if (bytes.length)
        memcpy(&value, bytes.data, sizeof value);
    return le64toh(value);
}

static inline uint64_t input_varint(struct input *in)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = input_u8(in);
        value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return value;
    }
    input_fail(in);
    return 0;
}

static inline int64_t input_signed_varint(struct input *in)
{
    uint64_t value = input_varint(in);
    return (int64_t)(value >> 1 ^ -(value & 1));
}

/* Bytes after a varint that counts them. */
static inline struct slice input_counted(struct input *in)
{
    return input_bytes(in, input_varint(in));
}
