#include "protocol/xmpp/shelf.h"

static struct shelf_group *find_group(const struct shelf *shelf, struct slice name)
{
    return map_find(&shelf->groups, name, struct shelf_group, name);
}

static struct shelf_entry *find_entry(const struct shelf *shelf, struct slice key)
{
    return map_find(&shelf->entries, key, struct shelf_entry, key);
}

static void add_entry(struct shelf *shelf, struct slice key, size_t value_length)
{
    struct shelf_entry *entry = memory_new(struct shelf_entry);
    struct slice group_name;
    entry->key = entry->name = slice_copy(key);
    entry->value_length = value_length;
    slice_cut(&entry->name, '\0', &group_name);
    struct shelf_group *group = find_group(shelf, group_name);
    if (!group) {
        group = memory_new(struct shelf_group);
        group->name = slice_copy(group_name);
        list_init(&group->entries);
        map_add(&shelf->groups, &group->name);
    }
    entry->group = group;
    group->count++;
    group->bytes += value_length;
    list_append(&group->entries, &entry->link);
    map_add(&shelf->entries, &entry->key);
}

static void remove_entry(struct shelf *shelf, struct shelf_entry *entry)
{
    struct shelf_group *group = entry->group;
    group->bytes -= entry->value_length;
    link_remove(&entry->link);
    map_remove(&shelf->entries, &entry->key);
    slice_free(&entry->key);
    free(entry);
    if (--group->count)
        return;
    map_remove(&shelf->groups, &group->name);
    slice_free(&group->name);
    free(group);
}

void shelf_open(struct shelf *shelf, struct broker *broker, const char *name)
{
    *shelf = (struct shelf){broker, slice_of_string(name), .groups.seed = broker->hash_seed,
                            .entries.seed = broker->hash_seed};
    shelf->table = map_find(&broker->tables, shelf->name, struct table, name);
    if (!shelf->table)
        return;
    list_each (row, &shelf->table->by_age, struct row, link)
        add_entry(shelf, row->key, row->value_length);
}

void shelf_close(struct shelf *shelf)
{
    if (shelf->table) {
        list_each (row, &shelf->table->by_age, struct row, link)
            remove_entry(shelf, find_entry(shelf, row->key));
    }
    map_free(&shelf->groups);
    map_free(&shelf->entries);
    buffer_free(&shelf->key);
}

/* Valid until the next. Being a copy, it outlasts the entry that its parts may point into. */
static struct slice key_of(struct shelf *shelf, struct slice group, struct slice name)
{
    shelf->key.length = 0;
    buffer_append(&shelf->key, group);
    buffer_u8(&shelf->key, '\0');
    buffer_append(&shelf->key, name);
    return buffer_slice(&shelf->key);
}

struct slice shelf_get(struct shelf *shelf, struct slice group, struct slice name)
{
    const struct row *row = shelf->table ? table_get(shelf->table, key_of(shelf, group, name)) : NULL;
    return row ? row_value(row) : (struct slice){0};
}

struct slice shelf_value(const struct shelf *shelf, const struct shelf_entry *entry)
{
    return row_value(table_get(shelf->table, entry->key));
}

void shelf_put(struct shelf *shelf, struct slice group, struct slice name, struct slice value)
{
    struct slice key = key_of(shelf, group, name);
    if (!shelf->table)
        shelf->table = table_open(shelf->broker, shelf->name);
    table_put(shelf->table, &(struct row_draft){key, value, NEVER, .durable = true});
    struct shelf_entry *old = find_entry(shelf, key);
    if (old)
        remove_entry(shelf, old);
    add_entry(shelf, key, value.length);
}

bool shelf_delete(struct shelf *shelf, struct slice group, struct slice name)
{
    struct shelf_entry *entry = find_entry(shelf, key_of(shelf, group, name));
    if (!entry)
        return false;
    table_delete(shelf->table, entry->key);
    remove_entry(shelf, entry);
    return true;
}

void shelf_delete_group(struct shelf *shelf, struct slice group)
{
    shelf_each (entry, shelf, group)
        shelf_delete(shelf, group, entry->name);
}

size_t shelf_count(const struct shelf *shelf, struct slice group)
{
    const struct shelf_group *found = find_group(shelf, group);
    return found ? found->count : 0;
}

size_t shelf_bytes(const struct shelf *shelf, struct slice group)
{
    const struct shelf_group *found = find_group(shelf, group);
    return found ? found->bytes : 0;
}

const struct shelf_entry *shelf_first(const struct shelf *shelf, struct slice group)
{
    const struct shelf_group *found = find_group(shelf, group);
    return found ? list_first(&found->entries, struct shelf_entry, link) : NULL;
}

const struct shelf_entry *shelf_next(const struct shelf_entry *entry)
{
    return list_next(&entry->group->entries, entry, struct shelf_entry, link);
}

void shelf_visit(struct shelf *shelf, void (*visit)(void *context, const struct shelf_entry *entry),
                 void *context)
{
    if (!shelf->table)
        return;
    list_each_safe (row, &shelf->table->by_age, struct row, link)
        visit(context, find_entry(shelf, row->key));
}
