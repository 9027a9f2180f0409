/* Allocation that cannot fail: running out of memory ends the process, here and nowhere else.
 * Limits and backpressure are what keep that from happening. Release with free(). */
#pragma once

#include <stdlib.h>

#include "base/common.h"

void *memory_alloc(size_t size) __attribute__((malloc, returns_nonnull));
void *memory_zeroed(size_t size) __attribute__((malloc, returns_nonnull));
void *memory_aligned(size_t alignment, size_t size) __attribute__((malloc, returns_nonnull));
void *memory_resize(void *old, size_t size) __attribute__((returns_nonnull));

/* Has the allocator keep what is freed, until memory_give_back. By default it would return the memory of
 * each batch to the system, and fault it in again for the next. For the start of the process. */
void memory_keep_freed(void);

/* Returns to the system what has been freed. It takes a while, so it is for after a burst. */
void memory_give_back(void);

/* A zeroed object of this type. */
#define memory_new(type) ((type *)memory_zeroed(sizeof(type)))

/* Returns `array`, enlarged if need be so that it has room for element number `count`. */
static inline void *memory_grow(void *array, size_t element_size, size_t count, size_t *capacity)
{
    if (likely(count < *capacity))
        return array;
    *capacity = max_u64(count + 1, *capacity * 2);
    return memory_resize(array, *capacity * element_size);
}

/* A growable array is any struct with these three members. Zeroed, it is empty; free() its `items`. */
#define ARRAY_OF(type)                                                                                       \
    struct {                                                                                                 \
        type *items;                                                                                         \
        size_t count, capacity;                                                                              \
    }

#define array_push(array, ...)                                                                               \
    do {                                                                                                     \
        (array)->items = memory_grow((array)->items, sizeof(__typeof__(*(array)->items)), (array)->count,    \
                                     &(array)->capacity);                                                    \
        (array)->items[(array)->count++] = __VA_ARGS__;                                                      \
    } while (0)
