/* Open addressing with linear probing. Removal shifts later slots back, so there are no tombstones. */
#include "base/map.h"

#include "base/hash.h"
#include "base/memory.h"

enum { SMALLEST = 4 };

void map_free(struct map *map)
{
    free(map->slots);
    *map = (struct map){.seed = map->seed};
}

static size_t wrap(const struct map *map, uint64_t index)
{
    return index & (map->capacity - 1);
}

static void place(struct map *map, struct map_slot slot)
{
    size_t i = wrap(map, slot.hash);
    while (map->slots[i].value)
        i = wrap(map, i + 1);
    map->slots[i] = slot;
}

static void resize(struct map *map, uint32_t capacity)
{
    struct map old = *map;
    map->capacity = capacity;
    map->slots = memory_zeroed(capacity * sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].value)
            place(map, old.slots[i]);
    }
    free(old.slots);
}

static void add(struct map *map, uint64_t hash, void *value)
{
    if (map->count >= map->capacity / 4 * 3)
        resize(map, map->capacity ? map->capacity * 2 : SMALLEST);
    place(map, (struct map_slot){hash, value});
    map->count++;
}

static void vacate(struct map *map, size_t hole)
{
    for (size_t i = wrap(map, hole + 1); map->slots[i].value; i = wrap(map, i + 1)) {
        if (wrap(map, i - map->slots[i].hash) >= wrap(map, i - hole)) {
            map->slots[hole] = map->slots[i];
            hole = i;
        }
    }
    map->slots[hole].value = NULL;
    if (--map->count < map->capacity / 16)
        resize(map, map->capacity / 4);
}

/* The empty name is that of the default exchange, which most messages are published to. */
static uint64_t name_hash(const struct map *map, struct slice name)
{
    return name.length ? hash_bytes(name, map->seed) : 0;
}

void map_add(struct map *map, struct slice *name)
{
    add(map, name_hash(map, *name), name);
}

void map_remove(struct map *map, const struct slice *name)
{
    size_t i = wrap(map, name_hash(map, *name));
    for (; map->slots[i].value != name; i = wrap(map, i + 1))
        assert(map->slots[i].value);
    vacate(map, i);
}

void *map_find_object(const struct map *map, struct slice name, size_t offset)
{
    if (!map->count)
        return NULL;
    uint64_t hash = name_hash(map, name);
    for (size_t i = wrap(map, hash); map->slots[i].value; i = wrap(map, i + 1)) {
        struct slice *candidate = map->slots[i].value;
        if (map->slots[i].hash == hash && slice_equal(*candidate, name))
            return (char *)candidate - offset;
    }
    return NULL;
}

/* No two numbers share a hash, so the hash is the key. */
static uint64_t number_hash(const struct map *map, uint64_t number)
{
    return hash_integer(number ^ map->seed);
}

/* The number's slot, or else a free one. */
static size_t number_slot(const struct map *map, uint64_t number)
{
    uint64_t hash = number_hash(map, number);
    size_t i = wrap(map, hash);
    while (map->slots[i].value && map->slots[i].hash != hash)
        i = wrap(map, i + 1);
    return i;
}

void map_add_number(struct map *map, uint64_t number, void *value)
{
    add(map, number_hash(map, number), value);
}

void map_remove_number(struct map *map, uint64_t number)
{
    size_t i = number_slot(map, number);
    assert(map->slots[i].value);
    vacate(map, i);
}

void *map_find_number(const struct map *map, uint64_t number)
{
    return map->count ? map->slots[number_slot(map, number)].value : NULL;
}

void *map_next(const struct map *map, size_t *index)
{
    while (*index < map->capacity) {
        void *value = map->slots[(*index)++].value;
        if (value)
            return value;
    }
    return NULL;
}

void **map_values(const struct map *map)
{
    void **values = memory_alloc(map->count * sizeof *values);
    size_t index = 0;
    for (size_t i = 0; i < map->count; i++)
        values[i] = map_next(map, &index);
    return values;
}
