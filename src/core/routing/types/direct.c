/* A binding matches if its key is the message's. */
#include "core/routing/exchange_type.h"

/* The bindings that have one key. */
struct key_group {
    struct list bindings;
    struct slice key;
    uint8_t bytes[];
};

static bool configure(struct exchange *exchange, UNUSED struct error *error)
{
    exchange->keys.seed = exchange->vhost->broker->hash_seed;
    return true;
}

static bool add_binding(struct binding *binding, UNUSED struct error *error)
{
    struct slice key = binding_key(binding);
    struct key_group *group = map_find(&binding->source->keys, key, struct key_group, key);
    if (!group) {
        group = memory_alloc(sizeof *group + key.length);
        list_init(&group->bindings);
        slice_put(group->bytes, key);
        group->key = slice_of(group->bytes, key.length);
        map_add(&binding->source->keys, &group->key);
    }
    list_append(&group->bindings, &binding->in_match);
    binding->group = group;
    return true;
}

static void remove_binding(struct binding *binding)
{
    struct map *keys = &binding->source->keys;
    link_remove(&binding->in_match);
    if (!list_empty(&binding->group->bindings))
        return;
    map_remove(keys, &binding->group->key);
    free(binding->group);
    if (!keys->count)
        map_free(keys);
}

static void route(struct exchange *exchange, struct slice key, struct router *router)
{
    const struct key_group *group = map_find(&exchange->keys, key, struct key_group, key);
    if (!group)
        return;
    list_each (binding, &group->bindings, struct binding, in_match)
        router_offer(router, binding);
}

const struct exchange_type direct_exchange_type = {
    .name = "direct",
    .follows_copies = true,
    .configure = configure,
    .bind = add_binding,
    .unbind = remove_binding,
    .route = route,
};
