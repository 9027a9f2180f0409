#include "base/slice.h"

#include <ctype.h>

#include "base/memory.h"

bool slice_cut(struct slice *rest, uint8_t separator, struct slice *head)
{
    const uint8_t *found = rest->length ? memchr(rest->data, separator, rest->length) : NULL;
    *head = slice_of(rest->data, found ? (size_t)(found - rest->data) : rest->length);
    *rest = slice_after(*rest, head->length + (found != NULL));
    return found != NULL;
}

struct slice slice_trim(struct slice text)
{
    while (text.length && isblank(text.data[0]))
        text = slice_after(text, 1);
    while (text.length && isblank(text.data[text.length - 1]))
        text.length--;
    return text;
}

bool slice_equal_any_case(struct slice a, struct slice b)
{
    size_t i = 0;
    while (i < a.length && i < b.length && tolower(a.data[i]) == tolower(b.data[i]))
        i++;
    return i == a.length && i == b.length;
}

bool slice_to_integer(struct slice text, int64_t *value)
{
    bool negative = slice_starts_with(text, SLICE("-"));
    if (negative || slice_starts_with(text, SLICE("+")))
        text = slice_after(text, 1);
    int64_t total = 0;
    for (size_t i = 0; i < text.length; i++) {
        int digit = text.data[i] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(total, 10, &total) ||
            __builtin_add_overflow(total, negative ? -digit : digit, &total))
            return false;
    }
    *value = total;
    return text.length > 0;
}

bool slice_is_utf8(struct slice text)
{
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    for (size_t i = 0; i < text.length;) {
        uint32_t code = text.data[i++];
        if (code < 0x80)
            continue;
        size_t more = code >= 0xF0 ? 3 : code >= 0xE0 ? 2 : 1;
        if (code < 0xC0 || code > 0xF4 || more > text.length - i)
            return false;
        code &= 0x3FU >> more;
        for (size_t end = i + more; i < end; i++) {
            if ((text.data[i] & 0xC0) != 0x80)
                return false;
            code = code << 6 | (text.data[i] & 0x3F);
        }
        if (code < smallest[more] || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF))
            return false;
    }
    return true;
}

struct slice slice_copy(struct slice slice)
{
    uint8_t *copy = memory_alloc(slice.length + 1);
    *slice_put(copy, slice) = '\0';
    return slice_of(copy, slice.length);
}

void slice_free(struct slice *slice)
{
    free((void *)slice->data);
    *slice = (struct slice){0};
}
