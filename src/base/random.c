#include "base/random.h"

#include <stdlib.h>

#include "base/hash.h"

static uint64_t next_from_system(struct random *random)
{
    if (!random->state) {
        arc4random_buf(random->stock, sizeof random->stock);
        random->state = count_of(random->stock);
    }
    return random->stock[--random->state];
}

struct random random_system(void)
{
    return (struct random){.next = next_from_system};
}

static uint64_t next_without_stock(UNUSED struct random *random)
{
    uint64_t number;
    arc4random_buf(&number, sizeof number);
    return number;
}

struct random random_system_shared(void)
{
    return (struct random){.next = next_without_stock};
}

static uint64_t next_in_sequence(struct random *random)
{
    return hash_integer(random->state += 0x9E3779B97F4A7C15U);
}

struct random random_seeded(uint64_t seed)
{
    return (struct random){.next = next_in_sequence, .state = seed};
}
