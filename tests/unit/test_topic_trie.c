#include <stdio.h>

#include "core/routing/topic_trie.h"
#include "unit/unit.h"

enum { LEVELS_MAX = 5 };

struct topic {
    const char *levels[LEVELS_MAX];
    size_t count;
    bool slashed;
    char text[LEVELS_MAX * 4];
};

struct subscription {
    struct link link;
    struct topic_node *node;
    struct topic pattern;
    unsigned found;
};

/* Each style's wildcard and separator are ordinary characters in the other. */
static void make_up(struct random *random, struct topic *topic)
{
    static const char *const words[] = {"a", "a", "b", "", "$s", "#", "#", "*", "+", "a.b", "a/b"};
    *topic = (struct topic){.slashed = pick(random, 2)};
    const char *separator = topic->slashed ? "/" : ".";
    char *end = topic->text;
    for (size_t count = pick(random, LEVELS_MAX + 1); topic->count < count;) {
        const char *word = words[pick(random, count_of(words))];
        if (strstr(word, separator))
            continue;
        end += sprintf(end, "%s%s", topic->count ? separator : "", word);
        topic->levels[topic->count++] = word;
    }
    if (end == topic->text)
        topic->count = 0;
}

static bool is_one(const struct topic *pattern, size_t p)
{
    return strcmp(pattern->levels[p], pattern->slashed ? "+" : "*") == 0;
}

static bool is_many(const struct topic *pattern, size_t p)
{
    return strcmp(pattern->levels[p], "#") == 0;
}

static bool matches_from(const struct topic *pattern, size_t p, const struct topic *topic, size_t t)
{
    if (p == pattern->count)
        return t == topic->count;
    if (is_many(pattern, p))
        return matches_from(pattern, p + 1, topic, t) ||
               (t < topic->count && matches_from(pattern, p, topic, t + 1));
    return t < topic->count && (is_one(pattern, p) || strcmp(pattern->levels[p], topic->levels[t]) == 0) &&
           matches_from(pattern, p + 1, topic, t + 1);
}

static bool matches(const struct topic *pattern, const struct topic *topic)
{
    if (topic->text[0] == '$' && pattern->slashed && pattern->count &&
        (is_one(pattern, 0) || is_many(pattern, 0)))
        return false;
    return matches_from(pattern, 0, topic, 0);
}

static void count_found(struct topic_trie *trie, struct topic_search *search, struct slice topic,
                        bool slashed)
{
    topic_trie_search(trie, topic, slashed, search);
    for (size_t i = 0; i < search->reached.count; i++) {
        list_each (subscription, topic_node_entries(search->reached.items[i]), struct subscription, link)
            subscription->found++;
    }
}

static void toggle(struct random *random, struct topic_trie *trie, struct subscription *subscription)
{
    struct topic *pattern = &subscription->pattern;
    if (link_in_list(&subscription->link)) {
        topic_trie_remove(trie, subscription->node, &subscription->link);
    } else {
        make_up(random, pattern);
        subscription->node =
            topic_trie_add(trie, slice_of_string(pattern->text), pattern->slashed, &subscription->link);
    }
}

static void the_trie_agrees_with_a_naive_matcher_and_ends_up_with_no_memory(UNUSED void **state)
{
    struct subscription all[200] = {0};
    struct random random = random_seeded(1);
    struct topic_trie trie = {0};
    struct topic_search search = {0};
    for (int step = 0; step < 10000; step++) {
        toggle(&random, &trie, &all[pick(&random, count_of(all))]);
        struct topic topic;
        make_up(&random, &topic);
        assert_int_equal(topic_level_count(slice_of_string(topic.text), topic.slashed), topic.count);
        count_found(&trie, &search, slice_of_string(topic.text), topic.slashed);
        for (struct subscription *one = all; one < all + count_of(all); one++) {
            if (one->found != (link_in_list(&one->link) && matches(&one->pattern, &topic)))
                fail_msg("'%s' was found %u times for '%s'", one->pattern.text, one->found, topic.text);
            one->found = 0;
        }
    }
    for (size_t i = 0; i < count_of(all); i++) {
        if (link_in_list(&all[i].link))
            toggle(&random, &trie, &all[i]);
    }
    assert_true(!trie.root && !trie.root_without_dollar && !trie.literals.slots);
    topic_search_free(&search);
}

/* Backtracking would not finish this. */
static void many_wildcards_do_not_multiply_the_work(UNUSED void **state)
{
    struct buffer pattern = {0};
    struct buffer topic = {0};
    for (int i = 0; i < 100; i++) {
        buffer_append(&pattern, SLICE("#.a."));
        buffer_append(&topic, SLICE("a.a.a.a."));
    }
    buffer_append(&pattern, SLICE("z"));
    struct topic_trie trie = {0};
    struct topic_search search = {0};
    struct subscription subscription = {0};
    subscription.node = topic_trie_add(&trie, buffer_slice(&pattern), false, &subscription.link);
    count_found(&trie, &search, buffer_slice(&topic), false);
    assert_int_equal(subscription.found, 0);
    buffer_append(&topic, SLICE("z"));
    count_found(&trie, &search, buffer_slice(&topic), false);
    assert_int_equal(subscription.found, 1);
    topic_trie_remove(&trie, subscription.node, &subscription.link);
    topic_search_free(&search);
    buffer_free(&pattern);
    buffer_free(&topic);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_trie_agrees_with_a_naive_matcher_and_ends_up_with_no_memory),
        cmocka_unit_test(many_wildcards_do_not_multiply_the_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
