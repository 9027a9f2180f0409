/* Deliveries that a client has yet to acknowledge, by tag. Zeroed, there are none.
 *
 * They are kept in an array, in the order of their tags. Taking one leaves a hole, and the holes are closed
 * before the array is made larger. So taking the oldest is O(1), taking any other is O(log n), and one that
 * is never taken costs only its own entry. */
#pragma once

#include "base/memory.h"
#include "core/queue/lease.h"

struct unacked_entry {
    uint64_t tag;
    struct lease *lease; /* NULL: a hole */
};

struct unacked {
    struct unacked_entry *entries;
    size_t first, end; /* the entries in use; the first is never a hole */
    size_t capacity;
    size_t count; /* not counting holes */
};

void unacked_free(struct unacked *unacked);

void unacked_make_room(struct unacked *unacked);

/* `tag` must be above all that are there, or else unacked_sort must follow before anything is looked up. */
static inline void unacked_add(struct unacked *unacked, uint64_t tag, struct lease *lease)
{
    if (unlikely(unacked->end == unacked->capacity))
        unacked_make_room(unacked);
    unacked->entries[unacked->end++] = (struct unacked_entry){tag, lease};
    unacked->count++;
}

void unacked_sort(struct unacked *unacked);

bool unacked_has(const struct unacked *unacked, uint64_t tag);

/* NULL if there is no such tag. */
struct lease *unacked_take(struct unacked *unacked, uint64_t tag);

/* The one with the lowest tag, or NULL if there is none up to `most`. */
struct lease *unacked_take_oldest(struct unacked *unacked, uint64_t most);
