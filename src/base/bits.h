/* An array of bits, in 64-bit words. */
#pragma once

#include "base/common.h"

static inline size_t bits_words(size_t count)
{
    return (count + 63) / 64;
}

static inline bool bits_get(const uint64_t *bits, size_t index)
{
    return bits[index / 64] >> index % 64 & 1;
}

static inline void bits_set(uint64_t *bits, size_t index)
{
    bits[index / 64] |= (uint64_t)1 << index % 64;
}

static inline void bits_clear(uint64_t *bits, size_t index)
{
    bits[index / 64] &= ~((uint64_t)1 << index % 64);
}

/* The first index in [from, end) whose bit is `value`, or `end`. */
static inline size_t bits_find(const uint64_t *bits, size_t from, size_t end, bool value)
{
    while (from < end) {
        uint64_t word = (value ? bits[from / 64] : ~bits[from / 64]) >> from % 64;
        if (word)
            return min_u64(from + (size_t)__builtin_ctzll(word), end);
        from = (from | 63) + 1;
    }
    return end;
}
