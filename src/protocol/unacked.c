#include "protocol/unacked.h"

enum { CAPACITY_MIN = 16, IDLE_CAPACITY_MAX = 4096 };

void unacked_free(struct unacked *unacked)
{
    free(unacked->entries);
    *unacked = (struct unacked){0};
}

static void close_holes(struct unacked *unacked)
{
    size_t end = 0;
    for (size_t i = unacked->first; i < unacked->end; i++) {
        if (unacked->entries[i].lease)
            unacked->entries[end++] = unacked->entries[i];
    }
    unacked->first = 0;
    unacked->end = end;
}

void unacked_make_room(struct unacked *unacked)
{
    close_holes(unacked);
    size_t wanted = max_u64(unacked->count * 2, CAPACITY_MIN);
    if (wanted > unacked->capacity || unacked->capacity > max_u64(wanted * 4, IDLE_CAPACITY_MAX)) {
        unacked->capacity = wanted * 2;
        unacked->entries = memory_resize(unacked->entries, unacked->capacity * sizeof *unacked->entries);
    }
}

static int compare_tags(const void *left, const void *right)
{
    const struct unacked_entry *a = left;
    const struct unacked_entry *b = right;
    return (a->tag > b->tag) - (a->tag < b->tag);
}

void unacked_sort(struct unacked *unacked)
{
    close_holes(unacked);
    if (unacked->count)
        qsort(unacked->entries, unacked->count, sizeof *unacked->entries, compare_tags);
}

static struct unacked_entry *find(const struct unacked *unacked, uint64_t tag)
{
    if (!unacked->count)
        return NULL;
    struct unacked_entry *first = &unacked->entries[unacked->first];
    size_t length = unacked->end - unacked->first;
    /* Where no tag has been left out, the distance from the first says where this one is. */
    uint64_t distance = tag - first->tag;
    struct unacked_entry *entry =
        distance < length && first[distance].tag == tag
            ? &first[distance]
            : bsearch(&(struct unacked_entry){.tag = tag}, first, length, sizeof *first, compare_tags);
    return entry && entry->lease ? entry : NULL;
}

static struct lease *take(struct unacked *unacked, struct unacked_entry *entry)
{
    struct lease *lease = entry->lease;
    entry->lease = NULL;
    if (--unacked->count) {
        while (!unacked->entries[unacked->first].lease)
            unacked->first++;
    } else if (unacked->capacity > IDLE_CAPACITY_MAX) {
        unacked_free(unacked);
    } else {
        unacked->first = unacked->end = 0;
    }
    return lease;
}

bool unacked_has(const struct unacked *unacked, uint64_t tag)
{
    return find(unacked, tag) != NULL;
}

struct lease *unacked_take(struct unacked *unacked, uint64_t tag)
{
    struct unacked_entry *entry = find(unacked, tag);
    return entry ? take(unacked, entry) : NULL;
}

struct lease *unacked_take_oldest(struct unacked *unacked, uint64_t most)
{
    if (!unacked->count || unacked->entries[unacked->first].tag > most)
        return NULL;
    return take(unacked, &unacked->entries[unacked->first]);
}
