#include "base/ring.h"

#include "base/memory.h"

void ring_free(struct ring *ring)
{
    free(ring->items);
    *ring = (struct ring){0};
}

static void **slot(const struct ring *ring, size_t index)
{
    return &ring->items[(ring->head + index) & (ring->capacity - 1)];
}

static void resize(struct ring *ring, uint32_t capacity)
{
    void **items = memory_alloc(capacity * sizeof *items);
    for (size_t i = 0; i < ring->count; i++)
        items[i] = *slot(ring, i);
    free(ring->items);
    *ring = (struct ring){.items = items, .capacity = capacity, .count = ring->count};
}

APART void ring_insert(struct ring *ring, size_t index, void *item)
{
    assert(index <= ring->count);
    if (ring->count == ring->capacity)
        resize(ring, ring->capacity ? ring->capacity * 2 : 2);
    if (index < ring->count / 2) {
        ring->head = (ring->head - 1) & (ring->capacity - 1);
        for (size_t i = 0; i < index; i++)
            *slot(ring, i) = *slot(ring, i + 1);
    } else {
        for (size_t i = ring->count; i > index; i--)
            *slot(ring, i) = *slot(ring, i - 1);
    }
    *slot(ring, index) = item;
    ring->count++;
}

void *ring_remove(struct ring *ring, size_t index)
{
    void *item = ring_at(ring, index);
    if (index < ring->count / 2) {
        for (size_t i = index; i > 0; i--)
            *slot(ring, i) = *slot(ring, i - 1);
        ring->head = (ring->head + 1) & (ring->capacity - 1);
    } else {
        for (size_t i = index; i + 1 < ring->count; i++)
            *slot(ring, i) = *slot(ring, i + 1);
    }
    if (--ring->count < ring->capacity / 64)
        resize(ring, ring->capacity / 4);
    return item;
}

static uint64_t number_at(const struct ring *ring, size_t index)
{
    return *(const uint64_t *)*slot(ring, index);
}

size_t ring_count_up_to(const struct ring *ring, uint64_t number)
{
    /* Queues are worked on at their ends, so look there first. */
    if (!ring->count || number_at(ring, ring->count - 1) <= number)
        return ring->count;
    size_t low = 0;
    size_t high = 1;
    while (high < ring->count && number_at(ring, high) <= number) {
        low = high + 1;
        high *= 2;
    }
    for (high = min_u64(high, ring->count); low < high;) {
        size_t middle = (low + high) / 2;
        if (number_at(ring, middle) <= number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
