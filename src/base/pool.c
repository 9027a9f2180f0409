#include "base/pool.h"

void *pool_resize(struct pool *pool, void *block, size_t old_size, size_t size)
{
    pool->used += round_up(size, POOL_GRAIN) - round_up(old_size, POOL_GRAIN);
    return memory_resize(block, round_up(size, POOL_GRAIN));
}

void pool_trim(struct pool *pool)
{
    for (size_t i = 0; i < count_of(pool->free_blocks); i++) {
        while (pool->free_blocks[i]) {
            void **block = pool->free_blocks[i];
            pool->free_blocks[i] = *block;
            free(block);
        }
    }
    pool->kept = 0;
}
