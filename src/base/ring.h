/* A sequence of pointers that is cheap to change at either end and can be indexed. Zeroed, it is empty. */
#pragma once

#include "base/common.h"

struct ring {
    void **items;
    uint32_t capacity; /* a power of two, or 0 */
    uint32_t head;
    uint32_t count;
};

void ring_free(struct ring *ring);

static inline void *ring_at(const struct ring *ring, size_t index)
{
    assert(index < ring->count);
    return ring->items[(ring->head + index) & (ring->capacity - 1)];
}

/* NULL if the ring is empty. */
static inline void *ring_first(const struct ring *ring)
{
    return ring->count ? ring->items[ring->head] : NULL;
}

static inline void *ring_last(const struct ring *ring)
{
    return ring->count ? ring_at(ring, ring->count - 1) : NULL;
}

/* Both move whichever side of `index` is shorter. */
void ring_insert(struct ring *ring, size_t index, void *item);
void *ring_remove(struct ring *ring, size_t index);

static inline void ring_append(struct ring *ring, void *item)
{
    ring_insert(ring, ring->count, item);
}

/* For a ring of objects that begin with a uint64_t and are sorted by it:
 * how many have a number that is not above `number`. */
size_t ring_count_up_to(const struct ring *ring, uint64_t number);
