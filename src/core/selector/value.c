#include "core/selector/value.h"

#include <math.h>
#include <stdlib.h>

enum { NUMBER_TEXT_MAX = 127 };

static bool is_number(struct value value)
{
    return value.kind == VALUE_INTEGER || value.kind == VALUE_REAL;
}

static struct value parse_number(struct slice text)
{
    int64_t integer;
    if (!text.length || text.length > NUMBER_TEXT_MAX)
        return (struct value){0};
    if (slice_to_integer(text, &integer))
        return value_integer(integer);
    char copy[NUMBER_TEXT_MAX + 1];
    *slice_put((uint8_t *)copy, text) = '\0';
    char *end;
    double real = strtod(copy, &end);
    bool decimal = end == copy + text.length && strspn(copy, "0123456789+-.eE") == text.length;
    return decimal ? value_real(real) : (struct value){0};
}

/* A number, or else NULL. */
static struct value to_number(struct value value)
{
    if (value.converts)
        return parse_number(value.text);
    return is_number(value) ? value : (struct value){0};
}

struct value value_to_truth(struct value value)
{
    if (value.converts && (slice_is_any_case(value.text, "true") || slice_is_any_case(value.text, "false")))
        return value_boolean(slice_is_any_case(value.text, "true"));
    return value.kind == VALUE_BOOLEAN ? value : (struct value){0};
}

/* Wide enough to hold either kind of number exactly. */
static long double widen(struct value number)
{
    return number.kind == VALUE_INTEGER ? (long double)number.integer : number.real;
}

static bool compare_numbers(long double a, enum value_operation operation, long double b)
{
    switch (operation) {
    case OPERATION_EQUAL:
        return a == b;
    case OPERATION_NOT_EQUAL:
        return a != b;
    case OPERATION_LESS:
        return a < b;
    case OPERATION_LESS_OR_EQUAL:
        return a <= b;
    case OPERATION_GREATER:
        return a > b;
    default:
        return a >= b;
    }
}

struct value value_compare(struct value a, enum value_operation operation, struct value b)
{
    if (value_is_unknown(a) || value_is_unknown(b))
        return (struct value){0};
    bool wants_equal = operation == OPERATION_EQUAL;
    if (wants_equal || operation == OPERATION_NOT_EQUAL) {
        if (a.kind == VALUE_TEXT && b.kind == VALUE_TEXT)
            return value_boolean(slice_equal(a.text, b.text) == wants_equal);
        if (a.kind == VALUE_BOOLEAN || b.kind == VALUE_BOOLEAN) {
            a = value_to_truth(a);
            b = value_to_truth(b);
            return value_boolean(a.kind == b.kind && (a.boolean == b.boolean) == wants_equal);
        }
    }
    a = to_number(a);
    b = to_number(b);
    return value_boolean(is_number(a) && is_number(b) && compare_numbers(widen(a), operation, widen(b)));
}

/* False if the result is not a 64-bit integer. */
static bool calculate_exactly(int64_t a, enum value_operation operation, int64_t b, int64_t *result)
{
    switch (operation) {
    case OPERATION_ADD:
        return !__builtin_add_overflow(a, b, result);
    case OPERATION_SUBTRACT:
        return !__builtin_sub_overflow(a, b, result);
    case OPERATION_MULTIPLY:
        return !__builtin_mul_overflow(a, b, result);
    default:
        if (a == INT64_MIN && b == -1)
            return false;
        *result = operation == OPERATION_DIVIDE ? a / b : a % b;
        return operation == OPERATION_REMAINDER || a % b == 0;
    }
}

static double calculate_roughly(double a, enum value_operation operation, double b)
{
    switch (operation) {
    case OPERATION_ADD:
        return a + b;
    case OPERATION_SUBTRACT:
        return a - b;
    case OPERATION_MULTIPLY:
        return a * b;
    case OPERATION_DIVIDE:
        return a / b;
    default:
        return fmod(a, b);
    }
}

struct value value_calculate(struct value a, enum value_operation operation, struct value b)
{
    a = to_number(a);
    b = to_number(b);
    bool divides = operation == OPERATION_DIVIDE || operation == OPERATION_REMAINDER;
    if (!is_number(a) || !is_number(b) || (divides && widen(b) == 0))
        return (struct value){0};
    int64_t exact;
    if (a.kind == VALUE_INTEGER && b.kind == VALUE_INTEGER &&
        calculate_exactly(a.integer, operation, b.integer, &exact))
        return value_integer(exact);
    return value_real(calculate_roughly((double)widen(a), operation, (double)widen(b)));
}
