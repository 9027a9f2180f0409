#include "bus/route/jq/large_numbers.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#define LARGE 0x1p53
enum { LARGE_DIGITS_MIN = 16 };

static bool has_at(struct slice text, size_t at, uint8_t character)
{
    return at < text.length && text.data[at] == character;
}

static size_t skip_digits(struct slice text, size_t at)
{
    while (at < text.length && text.data[at] >= '0' && text.data[at] <= '9')
        at++;
    return at;
}

/* The number that `text` begins with; empty if there is none. */
static struct slice number_at(struct slice text)
{
    size_t sign = has_at(text, 0, '-');
    size_t end = skip_digits(text, sign);
    if (end == sign)
        return slice_of(text.data, 0);
    if (has_at(text, end, '.') && skip_digits(text, end + 1) > end + 1)
        end = skip_digits(text, end + 1);
    if (has_at(text, end, 'e') || has_at(text, end, 'E')) {
        size_t exponent = end + 1 + (has_at(text, end + 1, '+') || has_at(text, end + 1, '-'));
        if (skip_digits(text, exponent) > exponent)
            end = skip_digits(text, exponent);
    }
    return slice_of(text.data, end);
}

/* As libjq prints it, which has no infinity. */
static double value_of(struct slice number)
{
    struct slice copy = slice_copy(number);
    double value = strtod(slice_chars(copy), NULL);
    slice_free(&copy);
    return fmax(fmin(value, DBL_MAX), -DBL_MAX);
}

static bool is_large(struct slice number)
{
    bool may_be = number.length >= LARGE_DIGITS_MIN;
    for (size_t i = 0; i < number.length && !may_be; i++)
        may_be = number.data[i] == 'e' || number.data[i] == 'E';
    return may_be && fabs(value_of(number)) >= LARGE;
}

/* The first of them; empty if there is none. */
static struct slice find_large(struct slice text)
{
    for (size_t at = 0; at < text.length; at++) {
        if (text.data[at] == '"') {
            for (at++; at < text.length && text.data[at] != '"'; at++)
                at += text.data[at] == '\\';
            continue;
        }
        struct slice number = number_at(slice_after(text, at));
        if (is_large(number))
            return number;
        at += number.length ? number.length - 1 : 0;
    }
    return (struct slice){0};
}

bool large_numbers_occur(struct slice text)
{
    return find_large(text).length;
}

void large_numbers_quote(struct slice text, struct buffer *out)
{
    for (struct slice number; (number = find_large(text)).length;) {
        size_t before = (size_t)(number.data - text.data);
        buffer_append(out, slice_of(text.data, before));
        buffer_printf(out, "\"%.*s\"", SLICE_ARGS(number));
        text = slice_after(text, before + number.length);
    }
    buffer_append(out, text);
}

bool large_numbers_restore(struct slice rounded, struct slice exact, struct buffer *out)
{
    while (rounded.length && exact.length) {
        struct slice approximation = number_at(rounded);
        if (!approximation.length) {
            if (rounded.data[0] != exact.data[0])
                return false;
            buffer_u8(out, exact.data[0]);
            rounded = slice_after(rounded, 1);
            exact = slice_after(exact, 1);
            continue;
        }
        size_t quotes = has_at(exact, 0, '"');
        struct slice number = number_at(slice_after(exact, quotes));
        bool is_same = !quotes && slice_equal(number, approximation);
        if (!is_same && (!is_large(number) || value_of(number) != value_of(approximation) ||
                         (quotes && !has_at(exact, 1 + number.length, '"'))))
            return false;
        buffer_append(out, number);
        rounded = slice_after(rounded, approximation.length);
        exact = slice_after(exact, number.length + 2 * quotes);
    }
    return !rounded.length && !exact.length;
}
