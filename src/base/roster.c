#include "base/roster.h"

void roster_init(struct roster *roster)
{
    list_init(&roster->members);
    list_init(&roster->walks);
}

void roster_add(struct roster *roster, struct link *member)
{
    list_append(&roster->members, member);
}

static void step(struct walk *walk)
{
    if (walk->next == walk->last)
        walk_stop(walk);
    else
        walk->next = walk->next->next;
}

void roster_remove(struct roster *roster, struct link *member)
{
    list_each_safe (walk, &roster->walks, struct walk, link) {
        if (walk->next == member)
            step(walk);
        else if (walk->last == member)
            walk->last = member->previous;
    }
    link_remove(member);
}

void walk_start(struct walk *walk, struct roster *roster)
{
    walk_stop(walk);
    if (list_empty(&roster->members))
        return;
    walk->next = roster->members.ring.next;
    walk->last = roster->members.ring.previous;
    list_append(&roster->walks, &walk->link);
}

void walk_stop(struct walk *walk)
{
    link_remove(&walk->link);
    walk->next = walk->last = NULL;
}

void *walk_next_object(struct walk *walk, size_t offset)
{
    struct link *member = walk->next;
    if (!member)
        return NULL;
    step(walk);
    return (char *)member - offset;
}
