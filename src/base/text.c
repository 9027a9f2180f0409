#include "base/text.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/put.h"

enum { CONTINUATIONS_MAX = 3 };

struct slice text_without_mark(struct slice text)
{
    const struct slice mark = SLICE(BYTE_ORDER_MARK);
    return slice_starts_with(text, mark) ? slice_after(text, mark.length) : text;
}

struct slice text_trim(struct slice text)
{
    while (text.length && text_is_space(text.data[0]))
        text = slice_after(text, 1);
    while (text.length && text_is_space(text.data[text.length - 1]))
        text.length--;
    return text;
}

size_t text_count_characters(struct slice text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.length; i++)
        count += !text_is_continuation(text.data[i]);
    return count;
}

struct slice text_beginning(struct slice text, size_t most)
{
    if (text.length <= most)
        return text;
    size_t length = most;
    while (length && most - length < CONTINUATIONS_MAX && text_is_continuation(text.data[length]))
        length--;
    return slice_of(text.data, length);
}

void text_mend(void *text, size_t length)
{
    if (slice_is_utf8(slice_of(text, length)))
        return;
    uint8_t *bytes = text;
    for (size_t i = 0; i < length; i++)
        bytes[i] = bytes[i] > 0x7F ? '?' : bytes[i];
}

struct slice text_of_integer(struct digits *digits, int64_t integer)
{
    uint8_t *start = (uint8_t *)digits->text;
    uint8_t *end = integer < 0 ? put_decimal(put_u8(start, '-'), -(uint64_t)integer)
                               : put_decimal(start, (uint64_t)integer);
    *end = '\0';
    return slice_of(start, (size_t)(end - start));
}

struct slice text_of_real(struct digits *digits, double real)
{
    int precision = DBL_DIG;
    do
        snprintf(digits->text, sizeof digits->text, "%.*g", precision, real);
    while (strtod(digits->text, NULL) != real && ++precision <= DBL_DECIMAL_DIG);
    return slice_of_string(digits->text);
}
