/* An allocator for what comes and goes with every message. Freed blocks are kept by size, up to a bound,
 * so steady traffic does not reach malloc. It also counts what is in use. One thread; zeroed is ready. */
#pragma once

#include "base/memory.h"

enum { POOL_GRAIN = 32, POOL_LARGEST = 2048 };

#if defined(__SANITIZE_ADDRESS__)
#define POOL_KEPT_MAX ((size_t)0) /* reuse would hide use after free */
#else
#define POOL_KEPT_MAX (8 * MiB)
#endif

struct pool {
    size_t used;
    size_t kept;
    void *free_blocks[POOL_LARGEST / POOL_GRAIN + 1];
};

static inline void *pool_alloc(struct pool *pool, size_t size)
{
    size_t grains = (size + POOL_GRAIN - 1) / POOL_GRAIN;
    pool->used += grains * POOL_GRAIN;
    if (size > POOL_LARGEST || !pool->free_blocks[grains])
        return memory_alloc(grains * POOL_GRAIN);
    void **block = pool->free_blocks[grains];
    pool->free_blocks[grains] = *block;
    __builtin_prefetch(*block, 1);
    pool->kept -= grains * POOL_GRAIN;
    return block;
}

/* `size` is what was asked for. */
static inline void pool_free(struct pool *pool, void *block, size_t size)
{
    size_t grains = (size + POOL_GRAIN - 1) / POOL_GRAIN;
    pool->used -= grains * POOL_GRAIN;
    if (size > POOL_LARGEST || pool->kept + size > POOL_KEPT_MAX) {
        free(block);
        return;
    }
    *(void **)block = pool->free_blocks[grains];
    pool->free_blocks[grains] = block;
    pool->kept += grains * POOL_GRAIN;
}

void *pool_resize(struct pool *pool, void *block, size_t old_size, size_t size);

/* Frees the blocks that are kept for reuse. */
void pool_trim(struct pool *pool);
