/* A list in the order of joining that can be walked a little at a time, while members come and go.
 * A walk meets each member that was there at its start and is still there, once, and no later one. */
#pragma once

#include "base/list.h"

struct roster {
    struct list members;
    struct list walks;
};

/* Zeroed, it is over. */
struct walk {
    struct link link;
    struct link *next, *last; /* NULL once it is over */
};

void roster_init(struct roster *roster);
void roster_add(struct roster *roster, struct link *member);

/* Does nothing if it is no member. */
void roster_remove(struct roster *roster, struct link *member);

/* The walk must stay at its address until it is over or stopped. */
void walk_start(struct walk *walk, struct roster *roster);
void walk_stop(struct walk *walk);

void *walk_next_object(struct walk *walk, size_t offset);

/* NULL when it is over. */
#define walk_next(walk, type, member) ((type *)walk_next_object(walk, offsetof(type, member)))
