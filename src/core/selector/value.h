/* What a part of a selector evaluates to, and the operations on that. Zeroed, a value is NULL. */
#pragma once

#include "base/slice.h"

enum value_kind {
    VALUE_NULL,       /* as a truth, unknown */
    VALUE_UNREADABLE, /* a field of a body that is not JSON: like NULL, but not even known to be that */
    VALUE_BOOLEAN,
    VALUE_INTEGER,
    VALUE_REAL,
    VALUE_TEXT,
    VALUE_OTHER, /* an array or a table: it is there, and compares with nothing */
};

struct value {
    enum value_kind kind;
    bool converts; /* text that stands for a number or a boolean where one is wanted */
    union {
        bool boolean;
        int64_t integer;
        double real;
        struct slice text;
    };
};

enum value_operation {
    OPERATION_NONE,
    OPERATION_EQUAL,
    OPERATION_NOT_EQUAL,
    OPERATION_LESS,
    OPERATION_LESS_OR_EQUAL,
    OPERATION_GREATER,
    OPERATION_GREATER_OR_EQUAL,
    OPERATION_ADD,
    OPERATION_SUBTRACT,
    OPERATION_MULTIPLY,
    OPERATION_DIVIDE,
    OPERATION_REMAINDER,
};

static inline struct value value_boolean(bool boolean)
{
    return (struct value){.kind = VALUE_BOOLEAN, .boolean = boolean};
}

static inline struct value value_integer(int64_t integer)
{
    return (struct value){.kind = VALUE_INTEGER, .integer = integer};
}

static inline struct value value_real(double real)
{
    return (struct value){.kind = VALUE_REAL, .real = real};
}

static inline struct value value_text(struct slice text, bool converts)
{
    return (struct value){.kind = VALUE_TEXT, .text = text, .converts = converts};
}

static inline bool value_is_unknown(struct value value)
{
    return value.kind == VALUE_NULL || value.kind == VALUE_UNREADABLE;
}

static inline bool value_is(struct value value, bool boolean)
{
    return value.kind == VALUE_BOOLEAN && value.boolean == boolean;
}

/* A boolean, or else NULL. */
struct value value_to_truth(struct value value);

/* NULL if either is unknown, and false if their types differ. */
struct value value_compare(struct value a, enum value_operation operation, struct value b);

/* NULL unless both are numbers, and for a division by zero. An integer that overflows becomes a real. */
struct value value_calculate(struct value a, enum value_operation operation, struct value b);
