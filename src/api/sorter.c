#include "api/sorter.h"

static struct slice text_of(const struct sorter *sorter, const struct sorted *entry)
{
    return slice_of(sorter->store.data + entry->offset, entry->text_length);
}

static struct slice bytes_of(const struct sorter *sorter, const struct sorted *entry)
{
    return slice_of(sorter->store.data + entry->offset + entry->text_length, entry->length);
}

static bool comes_before(const struct sorter *sorter, const struct sorted *a, const struct sorted *b)
{
    int order = (a->number > b->number) - (a->number < b->number);
    if (!order)
        order = slice_compare(text_of(sorter, a), text_of(sorter, b));
    if (!order)
        order = slice_compare(bytes_of(sorter, a), bytes_of(sorter, b));
    return sorter->reversed ? order > 0 : order < 0;
}

void sorter_add(struct sorter *sorter, struct sort_key key, struct slice bytes)
{
    struct sorted entry = {key.number, sorter->store.length, (uint32_t)key.text.length,
                           (uint32_t)bytes.length};
    buffer_append(&sorter->store, key.text);
    buffer_append(&sorter->store, bytes);
    array_push(&sorter->heap, entry);
    struct sorted *heap = sorter->heap.items;
    size_t hole = sorter->heap.count - 1;
    for (; hole && comes_before(sorter, &entry, &heap[(hole - 1) / 2]); hole = (hole - 1) / 2)
        heap[hole] = heap[(hole - 1) / 2];
    heap[hole] = entry;
}

bool sorter_take(struct sorter *sorter, struct slice *bytes)
{
    if (!sorter->heap.count)
        return false;
    struct sorted *heap = sorter->heap.items;
    *bytes = bytes_of(sorter, &heap[0]);
    size_t count = --sorter->heap.count;
    size_t hole = 0;
    for (size_t child; (child = 2 * hole + 1) < count; hole = child) {
        child += child + 1 < count && comes_before(sorter, &heap[child + 1], &heap[child]);
        if (!comes_before(sorter, &heap[child], &heap[count]))
            break;
        heap[hole] = heap[child];
    }
    heap[hole] = heap[count];
    return true;
}

void sorter_free(struct sorter *sorter)
{
    free(sorter->heap.items);
    buffer_free(&sorter->store);
}
