/* Hashes of byte strings: XXH3, which gives the same value on every machine and in every release. */
#pragma once

#include "base/slice.h"

struct hash128 {
    uint64_t low, high;
};

uint64_t hash_bytes(struct slice bytes, uint64_t seed);
struct hash128 hash_bytes_128(struct slice bytes, uint64_t seed);

/* Spreads the bits of a number. No two numbers give the same result. */
static inline uint64_t hash_integer(uint64_t value)
{
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9U;
    value = (value ^ value >> 27) * 0x94D049BB133111EBU;
    return value ^ value >> 31;
}
