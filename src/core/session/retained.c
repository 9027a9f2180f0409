#include "core/session/retained.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/routing/topic_trie.h"
#include "core/table.h"

struct level {
    struct retained *retained;
    struct list children;
    struct link sibling;
    const struct row *row; /* NULL if no message has the topic that ends here */
    struct timer expiry;
    struct slice name; /* the bytes of `parent` and `text` together */
    struct level *parent;
    uint8_t text[];
};

enum { PARENT_SIZE = sizeof(struct level *), LEVEL_OVERHEAD = sizeof(struct level) + 48 };
static_assert(offsetof(struct level, text) == offsetof(struct level, parent) + PARENT_SIZE,
              "a level's name has no padding in it");

struct retained {
    struct broker *broker;
    struct table *table;
    struct level *root;
    struct map levels; /* all but the root, by name */
    struct buffer scratch;
};

struct table_name {
    char text[32];
};

static struct table_name table_name_of(const struct vhost *vhost)
{
    struct table_name name;
    snprintf(name.text, sizeof name.text, "retained/%" PRIu64, vhost->object.id);
    return name;
}

static struct table *find_table(const struct vhost *vhost)
{
    struct table_name name = table_name_of(vhost);
    return map_find(&vhost->broker->tables, slice_of_string(name.text), struct table, name);
}

/* The tree */

static struct level *create_level(struct retained *retained, struct level *parent, struct slice text)
{
    struct level *level = memory_zeroed(sizeof *level + text.length);
    level->retained = retained;
    level->parent = parent;
    level->name = slice_of((uint8_t *)level + offsetof(struct level, parent), PARENT_SIZE + text.length);
    slice_put(level->text, text);
    list_init(&level->children);
    retained->broker->table_bytes += LEVEL_OVERHEAD + level->name.length;
    if (parent) {
        list_append(&parent->children, &level->sibling);
        map_add(&retained->levels, &level->name);
    }
    return level;
}

static void free_level(struct level *level)
{
    struct broker *broker = level->retained->broker;
    broker->table_bytes -= LEVEL_OVERHEAD + level->name.length;
    timer_stop(&broker->timers, &level->expiry);
    free(level);
}

static struct retained *retained_of(struct vhost *vhost)
{
    if (!vhost->retained) {
        struct table_name name = table_name_of(vhost);
        struct retained *retained = memory_new(struct retained);
        retained->broker = vhost->broker;
        retained->table = table_open(vhost->broker, slice_of_string(name.text));
        retained->levels.seed = vhost->broker->hash_seed;
        retained->root = create_level(retained, NULL, (struct slice){0});
        vhost->retained = retained;
    }
    return vhost->retained;
}

static struct level *find_child(struct level *parent, struct slice text)
{
    struct buffer *name = &parent->retained->scratch;
    name->length = 0;
    buffer_append(name, slice_of(&parent, PARENT_SIZE));
    buffer_append(name, text);
    return map_find(&parent->retained->levels, buffer_slice(name), struct level, name);
}

static struct level *ensure_topic(struct retained *retained, struct slice topic)
{
    struct level *level = retained->root;
    for (bool more = true; more;) {
        struct slice text;
        more = slice_cut(&topic, '/', &text);
        struct level *child = find_child(level, text);
        level = child ? child : create_level(retained, level, text);
    }
    return level;
}

/* Messages */

static void remove_message(struct level *level)
{
    struct retained *retained = level->retained;
    if (level->row)
        table_delete(retained->table, level->row->key);
    level->row = NULL;
    timer_stop(&retained->broker->timers, &level->expiry);
    while (level->parent && !level->row && list_empty(&level->children)) {
        struct level *parent = level->parent;
        link_remove(&level->sibling);
        map_remove(&retained->levels, &level->name);
        free_level(level);
        level = parent;
    }
}

static void expire(struct timer *timer)
{
    remove_message(container_of(timer, struct level, expiry));
}

static void index_row(struct retained *retained, const struct row *row)
{
    struct input value = input_of(row_value(row));
    struct level *level = ensure_topic(retained, row->key);
    level->row = row;
    timer_start(&retained->broker->timers, &level->expiry, (int64_t)input_varint(&value), expire);
}

bool retained_check(struct vhost *vhost, const struct message *message, struct error *error)
{
    struct slice topic = message_key(message);
    size_t levels = topic_level_count(topic, true);
    if (levels > TOPIC_PATTERN_LEVELS_MAX)
        return error_set(error, ERROR_LIMIT,
                         "the topic of a retained message may have %d levels at most, not %zu",
                         TOPIC_PATTERN_LEVELS_MAX, levels);
    const struct row *old = vhost->retained ? table_get(vhost->retained->table, topic) : NULL;
    size_t length = message->body_length + message->properties_length + topic.length;
    if (!message->body_length || (old && length <= old->value_length))
        return true;
    return table_check_room(vhost->broker, length + 2 * topic.length + levels * LEVEL_OVERHEAD, error);
}

void retained_put(struct vhost *vhost, const struct message *message)
{
    struct slice topic = message_key(message);
    if (!message->body_length) {
        if (vhost->retained)
            remove_message(ensure_topic(vhost->retained, topic));
        return;
    }
    struct retained *retained = retained_of(vhost);
    struct buffer value = {0};
    buffer_varint(&value, (uint64_t)time_after(broker_now(vhost->broker), message_time_to_live(message)));
    message_store(message, &value);
    table_put(retained->table, &(struct row_draft){topic, buffer_slice(&value), NEVER, true});
    buffer_free(&value);
    index_row(retained, table_get(retained->table, topic));
}

/* Searching. It goes no deeper than the tree. */

struct search {
    retained_fn *found;
    void *context;
    bool ended;
};

static void report(struct search *search, const struct level *level)
{
    if (!level->row)
        return;
    struct broker *broker = level->retained->broker;
    struct input value = input_of(row_value(level->row));
    int64_t expires = (int64_t)input_varint(&value);
    struct message *message = expires > broker_now(broker) ? message_load(&broker->pool, &value) : NULL;
    if (message) {
        search->ended = !search->found(search->context, message, expires);
        message_release(message);
    }
}

static bool is_hidden_from_wildcards(const struct level *level)
{
    return !level->parent->parent && level->name.length > PARENT_SIZE && level->text[0] == '$';
}

/* `filter` is what is left of it below `level`, if there is `more`. */
static void search_from(struct search *search, struct level *level, struct slice filter, bool more)
{
    if (!more || slice_is(filter, "#"))
        report(search, level);
    if (!more)
        return;
    struct slice text = filter;
    if (!slice_is(filter, "#"))
        more = slice_cut(&filter, '/', &text);
    if (!slice_is(text, "#") && !slice_is(text, "+")) {
        struct level *child = find_child(level, text);
        if (child)
            search_from(search, child, filter, more);
        return;
    }
    list_each (child, &level->children, struct level, sibling) {
        if (search->ended)
            break;
        if (!is_hidden_from_wildcards(child))
            search_from(search, child, filter, more);
    }
}

void retained_find(struct vhost *vhost, struct slice filter, retained_fn *found, void *context)
{
    if (vhost->retained)
        search_from(&(struct search){found, context, .ended = false}, vhost->retained->root, filter, true);
}

void retained_restore(struct vhost *vhost)
{
    const struct table *table = find_table(vhost);
    if (!table)
        return;
    list_each (row, &table->by_age, struct row, link)
        index_row(retained_of(vhost), row);
}

void retained_free(struct vhost *vhost)
{
    struct table *table = find_table(vhost);
    if (table)
        table_object_type.destroy(vhost->broker, &table->object);
    struct retained *retained = vhost->retained;
    if (!retained)
        return;
    struct slice *name;
    map_each (name, &retained->levels)
        free_level(container_of(name, struct level, name));
    free_level(retained->root);
    map_free(&retained->levels);
    buffer_free(&retained->scratch);
    free(retained);
}
