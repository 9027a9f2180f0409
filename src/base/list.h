/* An intrusive, doubly linked ring. A list needs list_init; a zeroed link is in no list. */
#pragma once

#include "base/common.h"

struct link {
    struct link *next, *previous;
};

struct list {
    struct link ring;
};

static inline void list_init(struct list *list)
{
    list->ring.next = list->ring.previous = &list->ring;
}

static inline bool list_empty(const struct list *list)
{
    return list->ring.next == &list->ring;
}

static inline bool link_in_list(const struct link *link)
{
    return link->next != NULL;
}

static inline void link_insert_after(struct link *before, struct link *link)
{
    assert(!link_in_list(link));
    link->previous = before;
    link->next = before->next;
    link->next->previous = link;
    before->next = link;
}

/* Does nothing if the link is in no list. */
static inline void link_remove(struct link *link)
{
    if (!link_in_list(link))
        return;
    link->previous->next = link->next;
    link->next->previous = link->previous;
    *link = (struct link){0};
}

static inline void list_append(struct list *list, struct link *link)
{
    link_insert_after(list->ring.previous, link);
}

/* Appends the link unless it is in a list already. */
static inline void list_include(struct list *list, struct link *link)
{
    if (!link_in_list(link))
        list_append(list, link);
}

/* Appends the link, taking it from wherever it is. */
static inline void list_move_to_end(struct list *list, struct link *link)
{
    link_remove(link);
    list_append(list, link);
}

/* Moves all of `from` to the end of `to`. */
static inline void list_splice(struct list *to, struct list *from)
{
    if (list_empty(from))
        return;
    from->ring.next->previous = to->ring.previous;
    to->ring.previous->next = from->ring.next;
    from->ring.previous->next = &to->ring;
    to->ring.previous = from->ring.previous;
    list_init(from);
}

/* The object that holds `link` at `offset`, or NULL if the link is the list's own. */
static inline void *list_object(const struct list *list, const struct link *link, size_t offset)
{
    return link == &list->ring ? NULL : (char *)link - offset;
}

static inline void *list_pop_object(struct list *list, size_t offset)
{
    struct link *first = list->ring.next;
    if (first == &list->ring)
        return NULL;
    list->ring.next = first->next;
    first->next->previous = &list->ring;
    *first = (struct link){0};
    return (char *)first - offset;
}

/* Each of these is NULL if there is no such object. */
#define list_first(list, type, member) ((type *)list_object(list, (list)->ring.next, offsetof(type, member)))
#define list_last(list, type, member)                                                                        \
    ((type *)list_object(list, (list)->ring.previous, offsetof(type, member)))
#define list_next(list, item, type, member)                                                                  \
    ((type *)list_object(list, (item)->member.next, offsetof(type, member)))
#define list_pop(list, type, member) ((type *)list_pop_object(list, offsetof(type, member)))

#define list_each(item, list, type, member)                                                                  \
    for (type *item = list_first(list, type, member); item; item = list_next(list, item, type, member))

/* The body may remove `item`, and no other. */
#define list_each_safe(item, list, type, member)                                                             \
    for (type *item = list_first(list, type, member), *item##_next;                                          \
         item && (item##_next = list_next(list, item, type, member), true); item = item##_next)
