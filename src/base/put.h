/* Writes integers to memory that is known to have room. Each returns the address after what it wrote. */
#pragma once

#include <endian.h>

#include "base/common.h"

enum { VARINT_MAX = 10, DECIMAL_MAX = 20 };

static inline uint8_t *put_u8(uint8_t *to, uint8_t value)
{
    *to = value;
    return to + 1;
}

static inline uint8_t *put_be16(uint8_t *to, uint16_t value)
{
    value = htobe16(value);
    memcpy(to, &value, sizeof value);
    return to + sizeof value;
}

static inline uint8_t *put_be32(uint8_t *to, uint32_t value)
{
    value = htobe32(value);
    memcpy(to, &value, sizeof value);
    return to + sizeof value;
}

static inline uint8_t *put_be64(uint8_t *to, uint64_t value)
{
    value = htobe64(value);
    memcpy(to, &value, sizeof value);
    return to + sizeof value;
}

static inline uint8_t *put_le32(uint8_t *to, uint32_t value)
{
    value = htole32(value);
    memcpy(to, &value, sizeof value);
    return to + sizeof value;
}

static inline uint8_t *put_le64(uint8_t *to, uint64_t value)
{
    value = htole64(value);
    memcpy(to, &value, sizeof value);
    return to + sizeof value;
}

/* Seven bits a byte, the lowest first; a set top bit says that more follow. */
static inline uint8_t *put_varint(uint8_t *to, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *to++ = (uint8_t)(value | 0x80);
    return put_u8(to, (uint8_t)value);
}

/* The sign goes into the lowest bit, so that small numbers of either sign are short. */
static inline uint8_t *put_signed_varint(uint8_t *to, int64_t value)
{
    return put_varint(to, (uint64_t)value << 1 ^ (uint64_t)(value >> 63));
}

static inline uint8_t *put_decimal(uint8_t *to, uint64_t value)
{
    uint8_t *end = to + 1;
    for (uint64_t rest = value; rest >= 10; rest /= 10)
        end++;
    for (uint8_t *at = end; at > to; value /= 10)
        *--at = (uint8_t)('0' + value % 10);
    return end;
}
