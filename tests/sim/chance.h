/* Choices made from a seeded sequence. */
#pragma once

#include "base/random.h"

static inline uint64_t chance_below(struct random *random, uint64_t end)
{
    return random_next(random) % end;
}

static inline int64_t chance_between(struct random *random, int64_t least, int64_t most)
{
    return least + (int64_t)chance_below(random, (uint64_t)(most - least + 1));
}

static inline bool chance_percent(struct random *random, unsigned percent)
{
    return chance_below(random, 100) < percent;
}

/* A number in the range, `percent` times in a hundred; otherwise 0. */
static inline int64_t chance_perhaps(struct random *random, unsigned percent, int64_t least, int64_t most)
{
    return chance_percent(random, percent) ? chance_between(random, least, most) : 0;
}

#define chance_one_of(random, ...)                                                                           \
    (((const int64_t[]){__VA_ARGS__})[chance_below(random, count_of(((const int64_t[]){__VA_ARGS__})))])
