/* Topic patterns, for every protocol. A topic or a pattern is a list of levels, written in one of two ways:
 *
 *               separator   one level   any number of levels
 *     dotted        .           *                #
 *     slashed       /           +                #
 *
 * Either kind of pattern matches either kind of topic. The empty string has no level. A slashed pattern that
 * starts with a wildcard does not match a topic that starts with '$'. */
#pragma once

#include "base/buffer.h"
#include "base/list.h"
#include "base/map.h"
#include "base/memory.h"

enum { TOPIC_PATTERN_LEVELS_MAX = 256 };

struct topic_node;

/* Zeroed, it is empty, and it holds no memory whenever it is empty. Set `literals.seed`. */
struct topic_trie {
    struct topic_node *root;
    struct topic_node *root_without_dollar; /* of the patterns that do not match a leading '$' */
    struct map literals;                    /* the nodes that are no wildcard, by parent and level */
    uint64_t step;
};

typedef ARRAY_OF(struct topic_node *) topic_nodes;

/* Scratch space, which any number of tries can share. Zeroed, it is ready. */
struct topic_search {
    topic_nodes reached, next;
    struct buffer name;
};

size_t topic_level_count(struct slice topic, bool slashed);

/* Tries one slashed pattern, which has '#' only as its last level. */
bool topic_filter_matches(struct slice filter, struct slice topic, bool slashed);

/* Files `entry` under the pattern. Returns its node, which removing it needs. */
struct topic_node *topic_trie_add(struct topic_trie *trie, struct slice pattern, bool slashed,
                                  struct link *entry);
void topic_trie_remove(struct topic_trie *trie, struct topic_node *node, struct link *entry);

/* Sets `search->reached` to the nodes whose patterns match, each once. Some may have no entries. */
void topic_trie_search(struct topic_trie *trie, struct slice topic, bool slashed,
                       struct topic_search *search);

const struct list *topic_node_entries(const struct topic_node *node);

void topic_search_free(struct topic_search *search);
