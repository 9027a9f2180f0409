/* A compiled selector: a tree that parser.c builds and evaluator.c walks. A run of operators of one
 * precedence is a single node, so the tree is only as deep as the text is nested. */
#pragma once

#include "core/selector/like.h"
#include "core/selector/names.h"
#include "core/selector/selector.h"

enum expression_kind {
    EXPRESSION_LITERAL,
    EXPRESSION_NAME,       /* `value` is its text */
    EXPRESSION_BODY,       /* the operands are literals: names of fields and indexes into arrays */
    EXPRESSION_ARITHMETIC, /* each operand but the first has an `operation` */
    EXPRESSION_COMPARISON, /* the second operand has an `operation` */
    EXPRESSION_IN,         /* the first operand is looked for among the others */
    EXPRESSION_BETWEEN,    /* the first operand is compared with both others, by their `operation` */
    EXPRESSION_OUTSIDE,    /* the same, and one of the two is enough */
    EXPRESSION_LIKE,
    EXPRESSION_IS_NULL,
    EXPRESSION_NOT,
    EXPRESSION_AND,
    EXPRESSION_OR,
};

struct expression {
    enum expression_kind kind;
    enum value_operation operation;
    struct expression *operands; /* the first of them */
    struct expression *next;     /* the operand after this one */
    struct value value;
    const struct standard_name *standard;
    struct like *like;
};

struct selector {
    struct expression *root; /* NULL if the text is blank */
    ARRAY_OF(struct expression *) expressions;
    uint8_t texts[];
};
