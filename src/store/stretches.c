#include "store/stretches.h"

#include "base/memory.h"

static size_t count_up_to(const struct stretches *stretches, uint64_t position)
{
    size_t count = stretches->count;
    while (count && stretches->items[count - 1].first > position)
        count--;
    return count;
}

void stretches_cut(struct stretches *stretches, uint64_t position)
{
    stretches->count = count_up_to(stretches, position);
}

void stretches_begin(struct stretches *stretches, uint64_t number, uint64_t first)
{
    stretches_cut(stretches, first - 1);
    if (!stretches->count || stretches->items[stretches->count - 1].number != number)
        array_push(stretches, (struct stretch){number, first});
}

const struct stretch *stretches_find(const struct stretches *stretches, uint64_t position)
{
    size_t count = count_up_to(stretches, position);
    return count ? &stretches->items[count - 1] : NULL;
}

uint64_t stretches_end(const struct stretches *stretches, const struct stretch *stretch, uint64_t last)
{
    return stretch + 1 < stretches->items + stretches->count ? stretch[1].first - 1 : last;
}

void stretches_trim(struct stretches *stretches, uint64_t position)
{
    const struct stretch *kept = stretches_find(stretches, position);
    if (!kept)
        return;
    stretches->count -= (size_t)(kept - stretches->items);
    memmove(stretches->items, kept, stretches->count * sizeof *kept);
}

uint64_t stretches_agree(const struct stretches *one, uint64_t its_last, const struct stretches *other,
                         uint64_t others_last)
{
    for (size_t i = one->count, j = other->count; i && j;) {
        const struct stretch *ones = &one->items[i - 1];
        const struct stretch *others = &other->items[j - 1];
        if (ones->number == others->number)
            return min_u64(stretches_end(one, ones, its_last), stretches_end(other, others, others_last));
        i -= ones->number > others->number;
        j -= ones->number < others->number;
    }
    return 0;
}

void stretches_write(const struct stretches *stretches, uint64_t position, struct buffer *out)
{
    size_t count = count_up_to(stretches, position);
    buffer_varint(out, count);
    for (size_t i = 0; i < count; i++) {
        buffer_varint(out, stretches->items[i].number);
        buffer_varint(out, stretches->items[i].first);
    }
}

void stretches_read(struct stretches *stretches, struct input *in)
{
    for (uint64_t count = input_varint(in); count && input_ok(in); count--) {
        uint64_t number = input_varint(in);
        stretches_begin(stretches, number, input_varint(in));
    }
}

void stretches_free(struct stretches *stretches)
{
    free(stretches->items);
    *stretches = (struct stretches){0};
}
