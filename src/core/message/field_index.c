#include "core/message/field_index.h"

void field_index_free(struct field_index *index)
{
    free(index->starts.items);
    *index = (struct field_index){0};
}

static struct slice name_at(const uint8_t *start)
{
    return slice_of(start + 1, start[0]);
}

static int compare_starts(const void *left, const void *right)
{
    const uint8_t *a = *(const uint8_t *const *)left;
    const uint8_t *b = *(const uint8_t *const *)right;
    int order = slice_compare(name_at(a), name_at(b));
    return order ? order : (a > b) - (a < b);
}

void field_index_build(struct field_index *index, struct slice fields)
{
    index->starts.count = 0;
    struct input in = input_of(fields);
    for (struct field field; fields_next(&in, &field);)
        array_push(&index->starts, field.name.data - 1);
    index->end = in.at;
    if (index->starts.count > 1)
        qsort(index->starts.items, index->starts.count, sizeof *index->starts.items, compare_starts);
}

struct field field_index_at(const struct field_index *index, size_t position)
{
    const uint8_t *start = index->starts.items[position];
    struct input in = input_of(slice_of(start, (size_t)(index->end - start)));
    struct field field = {0};
    fields_next(&in, &field);
    return field;
}

bool field_index_find(const struct field_index *index, struct slice name, struct field *field)
{
    size_t low = 0;
    for (size_t high = index->starts.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (slice_compare(name_at(index->starts.items[middle]), name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == index->starts.count || !slice_equal(name_at(index->starts.items[low]), name))
        return false;
    *field = field_index_at(index, low);
    return true;
}
