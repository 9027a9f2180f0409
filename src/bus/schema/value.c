#include "bus/schema/value.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

#include "base/hash.h"

static const struct {
    const char *name, *words;
    unsigned types;
} type_names[] = {
    {"object", "an object", TYPE_OBJECT},
    {"array", "an array", TYPE_ARRAY},
    {"string", "a string", TYPE_STRING},
    {"number", "a number", TYPE_NUMBER},
    {"integer", "an integer", TYPE_INTEGER},
    {"boolean", "a boolean", TYPE_BOOLEAN},
    {"null", "null", TYPE_NULL},
};

enum value_type value_type(const json_t *value)
{
    static const enum value_type types[] = {
        [JSON_OBJECT] = TYPE_OBJECT,   [JSON_ARRAY] = TYPE_ARRAY,   [JSON_STRING] = TYPE_STRING,
        [JSON_INTEGER] = TYPE_INTEGER, [JSON_REAL] = TYPE_FRACTION, [JSON_TRUE] = TYPE_BOOLEAN,
        [JSON_FALSE] = TYPE_BOOLEAN,   [JSON_NULL] = TYPE_NULL,
    };
    bool is_whole = json_is_real(value) && json_real_value(value) == trunc(json_real_value(value));
    return is_whole ? TYPE_INTEGER : types[json_typeof(value)];
}

unsigned value_type_named(struct slice name)
{
    for (size_t i = 0; i < count_of(type_names); i++) {
        if (slice_is(name, type_names[i].name))
            return type_names[i].types;
    }
    return 0;
}

static struct short_text shorten_and_free(struct buffer *text)
{
    struct short_text result = short_text_of(buffer_slice(text));
    buffer_free(text);
    return result;
}

struct short_text value_types_text(unsigned types)
{
    struct buffer text = {0};
    for (size_t i = 0; i < count_of(type_names); i++) {
        if ((types & type_names[i].types) != type_names[i].types)
            continue;
        types &= ~type_names[i].types;
        buffer_printf(&text, "%s%s", !text.length ? "" : types ? ", " : " or ", type_names[i].words);
    }
    return shorten_and_free(&text);
}

/* Takes no more than can be shown. */
static int append_beginning(const char *text, size_t length, void *context)
{
    struct buffer *out = context;
    buffer_append(out, slice_of(text, min_u64(length, 2 * sizeof(struct short_text))));
    return out->length > sizeof(struct short_text) ? -1 : 0;
}

struct short_text value_text(const json_t *value)
{
    struct buffer text = {0};
    json_dump_callback(value, append_beginning, &text, JSON_ENCODE_ANY | JSON_REAL_PRECISION(DBL_DIG));
    return shorten_and_free(&text);
}

/* Numbers */

static long double exactly(const json_t *number)
{
    _Static_assert(LDBL_MANT_DIG >= 64, "a long double must hold any integer");
    return json_is_integer(number) ? (long double)json_integer_value(number) : json_real_value(number);
}

int number_compare(const json_t *a, const json_t *b)
{
    return (exactly(a) > exactly(b)) - (exactly(a) < exactly(b));
}

/* Without its sign: digits × 10^exponent. */
struct decimal {
    uint64_t digits;
    int64_t exponent;
};

/* The fewest digits that give this number back, which are those that its sender wrote. */
static struct decimal decimal_of_real(double real)
{
    char text[32];
    int precision = DBL_DIG - 1;
    do
        snprintf(text, sizeof text, "%.*e", precision, real);
    while (strtod(text, NULL) != real && ++precision < DBL_DECIMAL_DIG);
    struct decimal decimal = {0};
    const char *at = text;
    for (; *at != 'e'; at++) {
        if (*at != '.')
            decimal.digits = decimal.digits * 10 + (uint64_t)(*at - '0');
    }
    decimal.exponent = strtol(at + 1, NULL, 10) - precision;
    return decimal;
}

static struct decimal decimal_of(const json_t *number)
{
    struct decimal decimal = json_is_real(number) ? decimal_of_real(fabs(json_real_value(number)))
                                                  : (struct decimal){(uint64_t)fabsl(exactly(number)), 0};
    for (; decimal.digits && decimal.digits % 10 == 0; decimal.digits /= 10)
        decimal.exponent++;
    return decimal;
}

bool number_is_multiple(const json_t *number, const json_t *divisor)
{
    struct decimal a = decimal_of(number);
    struct decimal b = decimal_of(divisor);
    if (!a.digits || a.exponent < b.exponent)
        return !a.digits;
    /* Each further power of ten takes a 2 and a 5 out of the divisor. */
    for (int64_t tens = min_i64(a.exponent - b.exponent, 64); tens > 0; tens--) {
        b.digits /= b.digits % 2 ? 1 : 2;
        b.digits /= b.digits % 5 ? 1 : 5;
    }
    return b.digits && a.digits % b.digits == 0;
}

/* Objects and sets */

bool member_next(const json_t *object, struct member *member)
{
    json_t *unchanged = (json_t *)object;
    void *cursor =
        member->cursor ? json_object_iter_next(unchanged, member->cursor) : json_object_iter(unchanged);
    if (cursor)
        *member = (struct member){slice_of(json_object_iter_key(cursor), json_object_iter_key_len(cursor)),
                                  json_object_iter_value(cursor), cursor};
    return cursor != NULL;
}

static uint64_t hash_text(struct slice text, uint64_t seed, struct budget *budget)
{
    budget_spend(budget, text.length / BYTES_IN_A_STEP);
    return hash_bytes(text, seed);
}

static uint64_t hash_number(const json_t *number, uint64_t seed)
{
    long double exact = exactly(number);
    double rounded = (double)exact + 0.0; /* never -0 */
    double parts[] = {rounded, (double)(exact - rounded) + 0.0};
    return hash_bytes(slice_of(parts, sizeof parts), seed);
}

static uint64_t hash_value(const json_t *value, uint64_t seed, struct budget *budget)
{
    if (!budget_spend(budget, 1))
        return 0;
    if (json_is_number(value))
        return hash_number(value, seed);
    uint64_t hash = hash_integer(seed + json_typeof(value));
    if (json_is_string(value))
        return hash_text(json_slice(value), hash, budget);
    for (size_t i = 0; i < json_array_size(value); i++)
        hash = hash_integer(hash ^ hash_value(json_array_get(value, i), seed, budget));
    for (struct member member = {0}; member_next(value, &member);)
        hash += hash_text(member.name, hash_value(member.value, seed, budget), budget);
    return hash;
}

static bool are_equal(const json_t *a, const json_t *b)
{
    if (json_is_number(a) && json_is_number(b))
        return number_compare(a, b) == 0;
    if (!b || json_typeof(a) != json_typeof(b) || json_array_size(a) != json_array_size(b) ||
        json_object_size(a) != json_object_size(b))
        return false;
    bool equal = slice_equal(json_slice(a), json_slice(b));
    for (size_t i = 0; equal && i < json_array_size(a); i++)
        equal = are_equal(json_array_get(a, i), json_array_get(b, i));
    for (struct member member = {0}; equal && member_next(a, &member);)
        equal = are_equal(member.value, member_named(b, member.name));
    return equal;
}

/* If it is not there, `key` is where it would go: its hash, or the next number that is free. */
static bool find(const struct value_set *set, const json_t *value, uint64_t *key, struct budget *budget)
{
    *key = hash_value(value, set->seed, budget);
    for (const json_t *other; !budget->is_spent && (other = map_find_number(&set->by_hash, *key)); ++*key) {
        if (are_equal(value, other))
            return true;
    }
    return budget->is_spent;
}

bool value_set_add(struct value_set *set, const json_t *value, struct budget *budget)
{
    uint64_t key;
    if (find(set, value, &key, budget))
        return false;
    map_add_number(&set->by_hash, key, (void *)value);
    return true;
}

bool value_set_has(const struct value_set *set, const json_t *value, struct budget *budget)
{
    uint64_t key;
    return find(set, value, &key, budget);
}

void value_set_free(struct value_set *set)
{
    map_free(&set->by_hash);
}
