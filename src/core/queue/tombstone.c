#include "core/queue/tombstone.h"

struct tombstone {
    struct slice name; /* of `key` */
    struct delay_key key;
    bool durable;
};

/* Its bytes, without the padding at the end. */
static struct slice name_of(const struct delay_key *key)
{
    return slice_of(key, offsetof(struct delay_key, epoch) + sizeof key->epoch);
}

static struct tombstone *find(const struct map *tombstones, const struct delay_key *key)
{
    return tombstones->count ? map_find(tombstones, name_of(key), struct tombstone, name) : NULL;
}

void tombstone_add(struct map *tombstones, const struct delay_key *key, bool durable)
{
    struct tombstone *tombstone = memory_alloc(sizeof *tombstone);
    *tombstone = (struct tombstone){name_of(&tombstone->key), *key, durable};
    map_add(tombstones, &tombstone->name);
}

bool tombstone_covers(const struct map *tombstones, const struct delay_key *key)
{
    return find(tombstones, key) != NULL;
}

bool tombstone_take(struct map *tombstones, const struct delay_key *key)
{
    struct tombstone *tombstone = find(tombstones, key);
    if (!tombstone)
        return false;
    map_remove(tombstones, &tombstone->name);
    free(tombstone);
    return true;
}

void tombstone_write(struct journal *out, uint64_t queue, const struct delay_key *key)
{
    delay_put_key(journal_begin(out, OP_CANCEL, queue), key);
}

void tombstone_save_all(const struct map *tombstones, struct journal *out, uint64_t queue)
{
    const struct tombstone *tombstone;
    map_each (tombstone, tombstones) {
        if (tombstone->durable)
            tombstone_write(out, queue, &tombstone->key);
    }
}

void tombstone_free_all(struct map *tombstones)
{
    struct tombstone *tombstone;
    map_each (tombstone, tombstones)
        free(tombstone);
    map_free(tombstones);
}
