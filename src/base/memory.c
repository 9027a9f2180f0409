#include "base/memory.h"

#include <malloc.h>
#include <stdio.h>

static void *checked(void *memory, size_t size)
{
    if (unlikely(!memory)) {
        fprintf(stderr, "headrace: out of memory asking for %zu bytes; lower --memory-limit\n", size);
        abort();
    }
    return memory;
}

APART void *memory_alloc(size_t size)
{
    return checked(malloc(size ? size : 1), size);
}

void *memory_zeroed(size_t size)
{
    return checked(calloc(1, size ? size : 1), size);
}

void *memory_aligned(size_t alignment, size_t size)
{
    return checked(aligned_alloc(alignment, round_up(size, alignment)), size);
}

APART void *memory_resize(void *old, size_t size)
{
    return checked(realloc(old, size ? size : 1), size);
}

void memory_keep_freed(void)
{
    mallopt(M_MMAP_THRESHOLD, 4 * MiB);
    mallopt(M_TRIM_THRESHOLD, 64 * MiB);
    mallopt(M_TOP_PAD, 1 * MiB);
    mallopt(M_ARENA_MAX, 1); /* malloc_trim leaves the top of every other arena alone */
}

void memory_give_back(void)
{
    malloc_trim(0);
}
