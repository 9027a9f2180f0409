/* One of the core's tables, with its rows in named groups that can be counted and walked: the contacts of
 * each user, the items of each node. The groups are only in memory, and are rebuilt from the keys:
 *
 *     key: the group's name, a NUL, the entry's name */
#pragma once

#include "core/table.h"

struct shelf_group {
    struct slice name;
    struct list entries; /* the one that was put last is last */
    size_t count, bytes; /* of its entries, and of their values */
};

struct shelf_entry {
    struct slice key, name;
    struct shelf_group *group;
    struct link link;
    size_t value_length;
};

struct shelf {
    struct broker *broker;
    struct slice name;
    struct table *table; /* NULL until there is a row */
    struct map groups, entries;
    struct buffer key;
};

void shelf_open(struct shelf *shelf, struct broker *broker, const char *name);

/* The table stays. */
void shelf_close(struct shelf *shelf);

/* Its data is NULL if there is no such entry. Valid until that changes. */
struct slice shelf_get(struct shelf *shelf, struct slice group, struct slice name);
struct slice shelf_value(const struct shelf *shelf, const struct shelf_entry *entry);

/* These raise the barrier. The caller has checked that the tables have room. */
void shelf_put(struct shelf *shelf, struct slice group, struct slice name, struct slice value);
bool shelf_delete(struct shelf *shelf, struct slice group, struct slice name);
void shelf_delete_group(struct shelf *shelf, struct slice group);

size_t shelf_count(const struct shelf *shelf, struct slice group);
size_t shelf_bytes(const struct shelf *shelf, struct slice group);

/* NULL at the end. */
const struct shelf_entry *shelf_first(const struct shelf *shelf, struct slice group);
const struct shelf_entry *shelf_next(const struct shelf_entry *entry);

/* The body may delete `entry`, and change nothing else in its group. */
#define shelf_each(entry, shelf, group)                                                                      \
    for (const struct shelf_entry *entry = shelf_first(shelf, group), *entry##_next;                         \
         entry && (entry##_next = shelf_next(entry), true); entry = entry##_next)

/* Calls `visit` for all entries of all groups, in the order in which they were put. It may delete the one
 * in hand, and change nothing else on this shelf. */
void shelf_visit(struct shelf *shelf, void (*visit)(void *context, const struct shelf_entry *entry),
                 void *context);
