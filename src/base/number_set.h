/* A set of sequence numbers that starts with all of them and is mostly emptied from the low end.
 * Taking them in order costs no memory; what is left behind is kept in bitmaps. Zeroed, it is full. */
#pragma once

#include "base/ring.h"

struct number_set {
    uint64_t tail;      /* this and every higher number is in the set */
    struct ring blocks; /* the members below `tail`, in order; no block is empty */
};

/* Makes the set full again, which frees its memory. */
void number_set_free(struct number_set *set);

void number_set_copy(struct number_set *to, const struct number_set *from);

void number_set_add(struct number_set *set, uint64_t number);

/* Removes [from, end). */
void number_set_remove_range(struct number_set *set, uint64_t from, uint64_t end);

static inline void number_set_remove(struct number_set *set, uint64_t number)
{
    if (likely(number == set->tail))
        set->tail++;
    else
        number_set_remove_range(set, number, number + 1);
}

uint64_t number_set_next_in_blocks(const struct number_set *set, uint64_t from);

/* The lowest member that is not below `from`. There always is one. */
static inline uint64_t number_set_next(const struct number_set *set, uint64_t from)
{
    if (likely(!set->blocks.count) || from >= set->tail)
        return max_u64(from, set->tail);
    return number_set_next_in_blocks(set, from);
}

/* The lowest number from `from` on that is not a member, or UINT64_MAX. */
uint64_t number_set_next_absent(const struct number_set *set, uint64_t from);

static inline bool number_set_has(const struct number_set *set, uint64_t number)
{
    return number_set_next(set, number) == number;
}
