/* Randomness, handed in: the system's in the broker, a seeded sequence in a simulation. */
#pragma once

#include "base/common.h"

struct random {
    uint64_t (*next)(struct random *random);
    uint64_t state;
    uint64_t stock[32]; /* the system's: `state` of them are unused */
};

/* Unguessable, at the price of a system call now and then. */
struct random random_system(void);

/* The same for several threads at once. It keeps no stock, so each number costs a system call. */
struct random random_system_shared(void);

struct random random_seeded(uint64_t seed);

static inline uint64_t random_next(struct random *random)
{
    return random->next(random);
}
