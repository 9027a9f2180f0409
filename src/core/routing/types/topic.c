/* A binding's key is a pattern for the message's. */
#include "core/routing/exchange_type.h"

static bool configure(struct exchange *exchange, UNUSED struct error *error)
{
    exchange->topics.literals.seed = exchange->vhost->broker->hash_seed;
    return true;
}

static bool add_binding(struct binding *binding, struct error *error)
{
    struct slice pattern = binding_key(binding);
    size_t levels = topic_level_count(pattern, binding->slashed_key);
    if (levels > TOPIC_PATTERN_LEVELS_MAX)
        return error_set(error, ERROR_LIMIT, "a topic pattern may have %d levels at most, not %zu",
                         TOPIC_PATTERN_LEVELS_MAX, levels);
    binding->node =
        topic_trie_add(&binding->source->topics, pattern, binding->slashed_key, &binding->in_match);
    return true;
}

static void remove_binding(struct binding *binding)
{
    topic_trie_remove(&binding->source->topics, binding->node, &binding->in_match);
}

static void route(struct exchange *exchange, struct slice key, struct router *router)
{
    struct topic_search *search = &router->topic_search;
    topic_trie_search(&exchange->topics, key, router->subject.message->flags & MESSAGE_SLASHED_KEY, search);
    for (size_t i = 0; i < search->reached.count; i++) {
        const struct list *bindings = topic_node_entries(search->reached.items[i]);
        list_each (binding, bindings, struct binding, in_match)
            router_offer(router, binding);
    }
}

const struct exchange_type topic_exchange_type = {
    .name = "topic",
    .follows_copies = true,
    .configure = configure,
    .bind = add_binding,
    .unbind = remove_binding,
    .route = route,
};
