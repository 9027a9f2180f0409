#include "base/number_set.h"

#include "base/bits.h"
#include "base/memory.h"

enum { BLOCK_BITS = 1024 };

struct block {
    uint64_t base; /* a multiple of BLOCK_BITS; first, for ring_count_up_to */
    uint32_t count;
    uint32_t lowest; /* no bit below this one is set */
    uint64_t bits[BLOCK_BITS / 64];
};

void number_set_free(struct number_set *set)
{
    for (size_t i = 0; i < set->blocks.count; i++)
        free(ring_at(&set->blocks, i));
    ring_free(&set->blocks);
    set->tail = 0;
}

void number_set_copy(struct number_set *to, const struct number_set *from)
{
    number_set_free(to);
    to->tail = from->tail;
    for (size_t i = 0; i < from->blocks.count; i++) {
        struct block *copy = memory_alloc(sizeof *copy);
        *copy = *(struct block *)ring_at(&from->blocks, i);
        ring_append(&to->blocks, copy);
    }
}

/* The index of the block that covers `number`, or else of the first one after it. */
static size_t locate(const struct number_set *set, uint64_t number)
{
    return number < BLOCK_BITS ? 0 : ring_count_up_to(&set->blocks, number - BLOCK_BITS);
}

static struct block *block_at(const struct number_set *set, size_t index)
{
    return index < set->blocks.count ? ring_at(&set->blocks, index) : NULL;
}

static void add_to_blocks(struct number_set *set, uint64_t from, uint64_t end)
{
    while (from < end) {
        size_t index = locate(set, from);
        struct block *block = block_at(set, index);
        if (!block || block->base > from) {
            block = memory_new(struct block);
            block->base = from - from % BLOCK_BITS;
            ring_insert(&set->blocks, index, block);
        }
        block->lowest = (uint32_t)min_u64(block->lowest, from - block->base);
        for (; from < end && from - block->base < BLOCK_BITS; from++) {
            block->count += !bits_get(block->bits, from - block->base);
            bits_set(block->bits, from - block->base);
        }
    }
}

APART void number_set_add(struct number_set *set, uint64_t number)
{
    if (number < set->tail)
        add_to_blocks(set, number, number + 1);
}

static void remove_from_block(struct block *block, uint64_t from, uint64_t end)
{
    size_t first = from > block->base ? from - block->base : 0;
    size_t stop = min_u64(end - block->base, BLOCK_BITS);
    for (size_t i = first; (i = bits_find(block->bits, i, stop, true)) < stop; i++) {
        bits_clear(block->bits, i);
        block->count--;
    }
    if (first <= block->lowest)
        block->lowest = (uint32_t)max_u64(block->lowest, stop);
}

APART void number_set_remove_range(struct number_set *set, uint64_t from, uint64_t end)
{
    if (from >= end)
        return;
    size_t index = locate(set, from);
    for (struct block *block; (block = block_at(set, index)) && block->base < end;) {
        remove_from_block(block, from, end);
        if (block->count)
            index++;
        else
            free(ring_remove(&set->blocks, index));
    }
    if (end > set->tail) {
        add_to_blocks(set, set->tail, from);
        set->tail = end;
    }
}

APART uint64_t number_set_next_in_blocks(const struct number_set *set, uint64_t from)
{
    size_t index = locate(set, from);
    for (const struct block *block; (block = block_at(set, index)); index++) {
        size_t first = max_u64(from > block->base ? from - block->base : 0, block->lowest);
        size_t found = bits_find(block->bits, first, BLOCK_BITS, true);
        if (found < BLOCK_BITS)
            return block->base + found;
    }
    return set->tail;
}

uint64_t number_set_next_absent(const struct number_set *set, uint64_t from)
{
    size_t index = locate(set, from);
    for (const struct block *block; (block = block_at(set, index)) && block->base <= from; index++)
        from = block->base + bits_find(block->bits, from - block->base, BLOCK_BITS, false);
    return from < set->tail ? from : UINT64_MAX;
}
