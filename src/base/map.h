/* A hash table of pointers, keyed either by name or by number. Zeroed, it is empty and holds no memory.
 *
 * The map owns nothing. A name is not copied: the value is the address of a `struct slice` that holds it,
 * normally a member of the object to be found. Set `seed` to a random number if clients choose the names. */
#pragma once

#include "base/slice.h"

struct map_slot {
    uint64_t hash;
    void *value; /* NULL: free */
};

struct map {
    struct map_slot *slots;
    uint32_t capacity; /* a power of two, or 0 */
    uint32_t count;
    uint64_t seed;
};

void map_free(struct map *map);

/* Adding needs a key that is absent, and removing one that is present. */
void map_add(struct map *map, struct slice *name);
void map_remove(struct map *map, const struct slice *name);
void *map_find_object(const struct map *map, struct slice name, size_t offset);

/* The object of `type` whose `member` is this name, or NULL. */
#define map_find(map, name, type, member) ((type *)map_find_object(map, name, offsetof(type, member)))

void map_add_number(struct map *map, uint64_t number, void *value);
void map_remove_number(struct map *map, uint64_t number);
void *map_find_number(const struct map *map, uint64_t number);

/* The first value in slot `*index` or later, or NULL. Moves `*index` past it. */
void *map_next(const struct map *map, size_t *index);

/* All `count` values in a new array, for a walk that changes the map. */
void **map_values(const struct map *map);

/* Visits the values in no particular order. The map must not change meanwhile. */
#define map_each(value, map) for (size_t value##_index = 0; ((value) = map_next(map, &value##_index));)
