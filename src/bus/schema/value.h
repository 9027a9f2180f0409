/* JSON values as a schema sees them: 1 and 1.0 are the same number, and the order of members does not count.
 */
#pragma once

#include "base/json.h"
#include "base/map.h"
#include "base/memory.h"
#include "bus/schema/budget.h"
#include "bus/schema/path.h"

enum value_type {
    TYPE_NULL = 1 << 0,
    TYPE_BOOLEAN = 1 << 1,
    TYPE_INTEGER = 1 << 2,
    TYPE_FRACTION = 1 << 3,
    TYPE_STRING = 1 << 4,
    TYPE_ARRAY = 1 << 5,
    TYPE_OBJECT = 1 << 6,
    TYPE_NUMBER = TYPE_INTEGER | TYPE_FRACTION,
    TYPE_ANY = (1 << 7) - 1,
};

enum value_type value_type(const json_t *value);

/* 0 if there is no type of that name. */
unsigned value_type_named(struct slice name);

/* As in "a string or null". */
struct short_text value_types_text(unsigned types);

/* As JSON. */
struct short_text value_text(const json_t *value);

/* Less than, equal to or more than 0. */
int number_compare(const json_t *a, const json_t *b);

/* By their decimal digits, so that 19.99 is a multiple of 0.01. `divisor` is more than 0. */
bool number_is_multiple(const json_t *number, const json_t *divisor);

struct member {
    struct slice name;
    const json_t *value;
    void *cursor;
};

/* Moves a zeroed member to the first one, and then to each next. False after the last. */
bool member_next(const json_t *object, struct member *member);

static inline const json_t *member_named(const json_t *object, struct slice name)
{
    return json_object_getn(object, slice_chars(name), name.length);
}

/* It borrows its values. Zeroed, it is empty; set `seed`. */
struct value_set {
    struct map by_hash;
    uint64_t seed;
};

/* False if an equal value is there already. Neither answer counts once the budget is spent. */
bool value_set_add(struct value_set *set, const json_t *value, struct budget *budget);
bool value_set_has(const struct value_set *set, const json_t *value, struct budget *budget);
void value_set_free(struct value_set *set);
