/* A search runs the trie as an automaton: it keeps the set of nodes that the levels so far can reach, so each
 * level costs at most one visit to each node, however the wildcards combine. */
#include "core/routing/topic_trie.h"

enum node_kind { NODE_ROOT, NODE_LITERAL, NODE_ONE, NODE_MANY };

struct topic_node {
    struct list entries;
    struct topic_node *one, *many; /* its wildcard children */
    uint64_t step;                 /* the last that reached it */
    uint32_t literal_count;
    enum node_kind kind;
    struct slice name; /* the bytes of `parent` and `level` together */
    struct topic_node *parent;
    uint8_t level[];
};

enum { PARENT_SIZE = sizeof(struct topic_node *) };
static_assert(offsetof(struct topic_node, level) == offsetof(struct topic_node, parent) + PARENT_SIZE,
              "a node's name has no padding in it");

struct levels {
    struct slice rest;
    uint8_t separator;
    bool more;
};

static struct levels levels_of(struct slice topic, bool slashed)
{
    return (struct levels){topic, slashed ? '/' : '.', topic.length > 0};
}

static bool levels_next(struct levels *levels, struct slice *level)
{
    if (!levels->more)
        return false;
    levels->more = slice_cut(&levels->rest, levels->separator, level);
    return true;
}

size_t topic_level_count(struct slice topic, bool slashed)
{
    size_t count = 0;
    struct levels levels = levels_of(topic, slashed);
    for (struct slice level; levels_next(&levels, &level);)
        count++;
    return count;
}

static enum node_kind kind_of(struct slice level, bool slashed)
{
    if (slice_is(level, "#"))
        return NODE_MANY;
    return slice_is(level, slashed ? "+" : "*") ? NODE_ONE : NODE_LITERAL;
}

static struct topic_node *create_node(struct topic_node *parent, enum node_kind kind, struct slice level)
{
    struct topic_node *node = memory_zeroed(sizeof *node + level.length);
    list_init(&node->entries);
    node->kind = kind;
    node->parent = parent;
    slice_put(node->level, level);
    node->name = slice_of((uint8_t *)node + offsetof(struct topic_node, parent), PARENT_SIZE + level.length);
    return node;
}

static struct topic_node *ensure_at(struct topic_node **place, struct topic_node *parent, enum node_kind kind)
{
    if (!*place)
        *place = create_node(parent, kind, (struct slice){0});
    return *place;
}

static struct topic_node *ensure_literal(struct topic_trie *trie, struct topic_node *parent,
                                         struct slice level)
{
    struct topic_node *node = create_node(parent, NODE_LITERAL, level);
    struct topic_node *existing = map_find(&trie->literals, node->name, struct topic_node, name);
    if (existing) {
        free(node);
        return existing;
    }
    map_add(&trie->literals, &node->name);
    parent->literal_count++;
    return node;
}

static bool avoids_dollar(struct slice pattern, bool slashed)
{
    struct levels levels = levels_of(pattern, slashed);
    struct slice first;
    return slashed && levels_next(&levels, &first) && kind_of(first, slashed) != NODE_LITERAL;
}

bool topic_filter_matches(struct slice filter, struct slice topic, bool slashed)
{
    if (slashed && slice_equal(filter, topic))
        return true;
    if (slice_starts_with(topic, SLICE("$")) && avoids_dollar(filter, true))
        return false;
    struct levels wanted = levels_of(filter, true);
    struct levels given = levels_of(topic, slashed);
    for (struct slice pattern, level; levels_next(&wanted, &pattern);) {
        enum node_kind kind = kind_of(pattern, true);
        if (kind == NODE_MANY)
            return true;
        if (!levels_next(&given, &level) || (kind == NODE_LITERAL && !slice_equal(pattern, level)))
            return false;
    }
    return !given.more;
}

struct topic_node *topic_trie_add(struct topic_trie *trie, struct slice pattern, bool slashed,
                                  struct link *entry)
{
    struct topic_node **root = avoids_dollar(pattern, slashed) ? &trie->root_without_dollar : &trie->root;
    struct topic_node *node = ensure_at(root, NULL, NODE_ROOT);
    struct levels levels = levels_of(pattern, slashed);
    for (struct slice level; levels_next(&levels, &level);) {
        enum node_kind kind = kind_of(level, slashed);
        if (kind == NODE_LITERAL)
            node = ensure_literal(trie, node, level);
        else
            node = ensure_at(kind == NODE_ONE ? &node->one : &node->many, node, kind);
    }
    list_append(&node->entries, entry);
    return node;
}

static void detach(struct topic_trie *trie, struct topic_node *node)
{
    switch (node->kind) {
    case NODE_ROOT:
        *(node == trie->root ? &trie->root : &trie->root_without_dollar) = NULL;
        break;
    case NODE_LITERAL:
        node->parent->literal_count--;
        map_remove(&trie->literals, &node->name);
        if (!trie->literals.count)
            map_free(&trie->literals);
        break;
    case NODE_ONE:
        node->parent->one = NULL;
        break;
    case NODE_MANY:
        node->parent->many = NULL;
        break;
    }
}

void topic_trie_remove(struct topic_trie *trie, struct topic_node *node, struct link *entry)
{
    link_remove(entry);
    while (node && list_empty(&node->entries) && !node->literal_count && !node->one && !node->many) {
        struct topic_node *parent = node->parent;
        detach(trie, node);
        free(node);
        node = parent;
    }
}

/* A '#' may stand for no level at all, so whatever reaches a node reaches the '#' below it too. */
static void reach(const struct topic_trie *trie, struct topic_search *search, struct topic_node *node)
{
    for (; node && node->step != trie->step; node = node->many) {
        node->step = trie->step;
        array_push(&search->next, node);
    }
}

static void end_step(struct topic_search *search)
{
    topic_nodes spent = search->reached;
    search->reached = search->next;
    search->next = spent;
    search->next.count = 0;
}

static void take_level(struct topic_trie *trie, struct topic_search *search, struct slice level)
{
    struct slice name = {.length = PARENT_SIZE + level.length};
    uint8_t *name_bytes = buffer_reserve(&search->name, name.length);
    name.data = name_bytes;
    slice_put(name_bytes + PARENT_SIZE, level);
    trie->step++;
    for (size_t i = 0; i < search->reached.count; i++) {
        struct topic_node *node = search->reached.items[i];
        if (node->literal_count) {
            memcpy(name_bytes, &node, PARENT_SIZE);
            reach(trie, search, map_find(&trie->literals, name, struct topic_node, name));
        }
        reach(trie, search, node->one);
        if (node->kind == NODE_MANY)
            reach(trie, search, node);
    }
    end_step(search);
}

void topic_trie_search(struct topic_trie *trie, struct slice topic, bool slashed, struct topic_search *search)
{
    trie->step++;
    reach(trie, search, trie->root);
    if (!slice_starts_with(topic, SLICE("$")))
        reach(trie, search, trie->root_without_dollar);
    end_step(search);
    struct levels levels = levels_of(topic, slashed);
    for (struct slice level; search->reached.count && levels_next(&levels, &level);)
        take_level(trie, search, level);
}

const struct list *topic_node_entries(const struct topic_node *node)
{
    return &node->entries;
}

void topic_search_free(struct topic_search *search)
{
    free(search->reached.items);
    free(search->next.items);
    buffer_free(&search->name);
    *search = (struct topic_search){0};
}
