/* Recursive descent over this grammar:
 *
 *     or         = and { OR and }
 *     and        = not { AND not }
 *     not        = NOT not | predicate
 *     predicate  = sum [ comparison sum | IS [NOT] NULL | [NOT] BETWEEN sum AND sum
 *                      | [NOT] IN "(" signed { "," signed } ")" | [NOT] LIKE string [ESCAPE string] ]
 *     sum        = product { ("+" | "-") product }
 *     product    = signed { ("*" | "/" | "%") signed }
 *     signed     = ("+" | "-") signed | primary
 *     primary    = literal | name | body { "." name | "[" integer "]" } | "(" or ")"
 *
 * After an error the lexer gives only the end, so every rule still returns a tree, which is thrown away. */
#include "core/selector/expression.h"
#include "core/selector/lexer.h"
#include "core/selector/operand.h"

struct parser {
    struct lexer lexer;
    struct selector *selector;
    unsigned depth;
};

enum type { TYPE_ANY, TYPE_CONDITION, TYPE_NUMBER, TYPE_STRING };

typedef struct expression *rule_fn(struct parser *parser);

static rule_fn parse_or, parse_not, parse_signed;

static struct expression *make(struct parser *parser, enum expression_kind kind, struct expression *first)
{
    struct expression *expression = memory_new(struct expression);
    expression->kind = kind;
    expression->operands = first;
    array_push(&parser->selector->expressions, expression);
    return expression;
}

static struct expression *make_literal(struct parser *parser, struct value value)
{
    struct expression *literal = make(parser, EXPRESSION_LITERAL, NULL);
    literal->value = value;
    return literal;
}

/* Returns the operand that is now the last. */
static struct expression *append(struct expression *last, enum value_operation operation,
                                 struct expression *operand)
{
    operand->operation = operation;
    last->next = operand;
    return operand;
}

static enum type type_of(const struct expression *expression)
{
    switch (expression->kind) {
    case EXPRESSION_NAME:
    case EXPRESSION_BODY:
        return TYPE_ANY;
    case EXPRESSION_ARITHMETIC:
        return TYPE_NUMBER;
    case EXPRESSION_LITERAL:
        if (expression->value.kind == VALUE_BOOLEAN)
            return TYPE_CONDITION;
        return expression->value.kind == VALUE_TEXT ? TYPE_STRING : TYPE_NUMBER;
    default:
        return TYPE_CONDITION;
    }
}

static void check_type(struct parser *parser, const struct expression *expression, struct slice start,
                       enum type wanted)
{
    static const char *const names[] = {
        [TYPE_CONDITION] = "a condition", [TYPE_NUMBER] = "a number", [TYPE_STRING] = "a string"};
    enum type type = type_of(expression);
    if (wanted != TYPE_ANY && type != TYPE_ANY && type != wanted)
        lexer_fail(&parser->lexer, start, "expected %s, found %s", names[wanted], names[type]);
}

static struct expression *parse_typed(struct parser *parser, rule_fn *rule, enum type wanted)
{
    struct slice start = parser->lexer.token.source;
    struct expression *expression = rule(parser);
    check_type(parser, expression, start, wanted);
    return expression;
}

static struct expression *parse_nested(struct parser *parser, rule_fn *rule, enum type wanted)
{
    if (++parser->depth > SELECTOR_DEPTH_MAX)
        lexer_fail(&parser->lexer, parser->lexer.token.source, "it nests deeper than %d levels",
                   SELECTOR_DEPTH_MAX);
    struct expression *expression = parse_typed(parser, rule, wanted);
    parser->depth--;
    return expression;
}

static void expect(struct parser *parser, const char *spelling)
{
    if (!lexer_accept(&parser->lexer, spelling))
        lexer_fail_expecting(&parser->lexer, spelling);
}

static struct value expect_value(struct parser *parser, enum token_kind kind, enum value_kind value_kind,
                                 const char *expected)
{
    struct token token = parser->lexer.token;
    if (token.kind != kind || token.value.kind != value_kind) {
        lexer_fail_expecting(&parser->lexer, expected);
        return (struct value){0};
    }
    lexer_advance(&parser->lexer);
    return token.value;
}

/* One step into a JSON value, or NULL. */
static struct expression *parse_step(struct parser *parser)
{
    if (lexer_accept(&parser->lexer, "."))
        return make_literal(parser, expect_value(parser, TOKEN_NAME, VALUE_TEXT, "the name of a field"));
    if (!lexer_accept(&parser->lexer, "["))
        return NULL;
    struct value index = expect_value(parser, TOKEN_LITERAL, VALUE_INTEGER, "an index from 0 up");
    expect(parser, "]");
    return make_literal(parser, index);
}

static struct expression *parse_name(struct parser *parser)
{
    struct token name = parser->lexer.token;
    lexer_advance(&parser->lexer);
    struct expression *first = parse_step(parser);
    if (!first) {
        struct expression *expression = make(parser, EXPRESSION_NAME, NULL);
        expression->value = name.value;
        expression->standard = names_find_standard(name.value.text);
        return expression;
    }
    if (!slice_is(name.source, "body"))
        lexer_fail(&parser->lexer, name.source, "only body has fields; put a header's name in double quotes");
    for (struct expression *last = first; last;)
        last = last->next = parse_step(parser);
    return make(parser, EXPRESSION_BODY, first);
}

static struct expression *parse_primary(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct token token = lexer->token;
    if (token.kind == TOKEN_NAME)
        return parse_name(parser);
    if (lexer_accept(lexer, "(")) {
        struct expression *inner = parse_nested(parser, parse_or, TYPE_ANY);
        expect(parser, ")");
        return inner;
    }
    if (token.kind == TOKEN_LITERAL)
        lexer_advance(lexer);
    else if (lexer_accept(lexer, "NULL"))
        lexer_fail(lexer, token.source, "NULL is no value; write IS NULL or IS NOT NULL");
    else
        lexer_fail_expecting(lexer, "a name or a value");
    return make_literal(parser, token.value);
}

static bool is_between(enum value_operation operation, enum value_operation first, enum value_operation last)
{
    return operation >= first && operation <= last;
}

static struct expression *parse_signed(struct parser *parser)
{
    enum value_operation sign = parser->lexer.token.operation;
    if (!is_between(sign, OPERATION_ADD, OPERATION_SUBTRACT))
        return parse_primary(parser);
    lexer_advance(&parser->lexer);
    struct expression *operand = parse_nested(parser, parse_signed, TYPE_NUMBER);
    if (operand->kind == EXPRESSION_LITERAL) {
        operand->value = value_calculate(value_integer(0), sign, operand->value);
        return operand;
    }
    struct expression *zero = make_literal(parser, value_integer(0));
    append(zero, sign, operand);
    return make(parser, EXPRESSION_ARITHMETIC, zero);
}

static struct expression *parse_arithmetic(struct parser *parser, rule_fn *operand,
                                           enum value_operation lowest, enum value_operation highest)
{
    struct slice start = parser->lexer.token.source;
    struct expression *first = operand(parser);
    struct expression *last = first;
    for (enum value_operation operation;
         is_between(operation = parser->lexer.token.operation, lowest, highest);) {
        check_type(parser, first, start, TYPE_NUMBER);
        lexer_advance(&parser->lexer);
        last = append(last, operation, parse_typed(parser, operand, TYPE_NUMBER));
    }
    return last == first ? first : make(parser, EXPRESSION_ARITHMETIC, first);
}

static struct expression *parse_product(struct parser *parser)
{
    return parse_arithmetic(parser, parse_signed, OPERATION_MULTIPLY, OPERATION_REMAINDER);
}

static struct expression *parse_sum(struct parser *parser)
{
    return parse_arithmetic(parser, parse_product, OPERATION_ADD, OPERATION_SUBTRACT);
}

static struct expression *negate_if(struct parser *parser, bool negated, struct expression *expression)
{
    return negated ? make(parser, EXPRESSION_NOT, expression) : expression;
}

static struct expression *parse_comparison(struct parser *parser, struct expression *left, struct slice start)
{
    enum value_operation operation = parser->lexer.token.operation;
    enum type type = is_between(operation, OPERATION_EQUAL, OPERATION_NOT_EQUAL) ? TYPE_ANY : TYPE_NUMBER;
    check_type(parser, left, start, type);
    lexer_advance(&parser->lexer);
    append(left, operation, parse_typed(parser, parse_sum, type));
    return make(parser, EXPRESSION_COMPARISON, left);
}

static struct expression *parse_is_null(struct parser *parser, struct expression *left, struct slice start)
{
    if (type_of(left) != TYPE_ANY)
        lexer_fail(&parser->lexer, start, "expected a name before IS");
    bool negated = lexer_accept(&parser->lexer, "NOT");
    expect(parser, "NULL");
    return negate_if(parser, negated, make(parser, EXPRESSION_IS_NULL, left));
}

static struct expression *parse_between(struct parser *parser, struct expression *left, struct slice start,
                                        bool negated)
{
    check_type(parser, left, start, TYPE_NUMBER);
    struct expression *low = parse_typed(parser, parse_sum, TYPE_NUMBER);
    expect(parser, "AND");
    struct expression *high = parse_typed(parser, parse_sum, TYPE_NUMBER);
    append(left, negated ? OPERATION_LESS : OPERATION_GREATER_OR_EQUAL, low);
    append(low, negated ? OPERATION_GREATER : OPERATION_LESS_OR_EQUAL, high);
    return make(parser, negated ? EXPRESSION_OUTSIDE : EXPRESSION_BETWEEN, left);
}

static struct expression *parse_in(struct parser *parser, struct expression *left)
{
    expect(parser, "(");
    struct expression *last = left;
    do {
        struct slice start = parser->lexer.token.source;
        last = append(last, OPERATION_EQUAL, parse_signed(parser));
        if (last->kind != EXPRESSION_LITERAL)
            lexer_fail(&parser->lexer, start, "expected a string in single quotes or a number");
    } while (lexer_accept(&parser->lexer, ","));
    expect(parser, ")");
    return make(parser, EXPRESSION_IN, left);
}

static struct slice expect_string(struct parser *parser)
{
    struct value string = expect_value(parser, TOKEN_LITERAL, VALUE_TEXT, "a string in single quotes");
    return string.kind == VALUE_TEXT ? string.text : (struct slice){0};
}

static struct expression *parse_like(struct parser *parser, struct expression *left, struct slice start)
{
    check_type(parser, left, start, TYPE_STRING);
    struct slice pattern = expect_string(parser);
    struct slice escape = {0};
    if (lexer_accept(&parser->lexer, "ESCAPE")) {
        struct slice where = parser->lexer.token.source;
        escape = expect_string(parser);
        if (!escape.length || like_character_length(escape) != escape.length)
            lexer_fail(&parser->lexer, where, "ESCAPE needs exactly one character");
    }
    struct expression *like = make(parser, EXPRESSION_LIKE, left);
    like->like = like_compile(pattern, escape);
    return like;
}

static struct expression *parse_predicate(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct slice start = lexer->token.source;
    struct expression *left = parse_sum(parser);
    if (is_between(lexer->token.operation, OPERATION_EQUAL, OPERATION_GREATER_OR_EQUAL))
        return parse_comparison(parser, left, start);
    if (lexer_accept(lexer, "IS"))
        return parse_is_null(parser, left, start);
    bool negated = lexer_accept(lexer, "NOT");
    if (lexer_accept(lexer, "BETWEEN"))
        return parse_between(parser, left, start, negated);
    if (lexer_accept(lexer, "IN"))
        return negate_if(parser, negated, parse_in(parser, left));
    if (lexer_accept(lexer, "LIKE"))
        return negate_if(parser, negated, parse_like(parser, left, start));
    if (negated)
        lexer_fail_expecting(lexer, "BETWEEN, IN or LIKE");
    return left;
}

static struct expression *parse_not(struct parser *parser)
{
    if (lexer_accept(&parser->lexer, "NOT"))
        return make(parser, EXPRESSION_NOT, parse_nested(parser, parse_not, TYPE_CONDITION));
    return parse_predicate(parser);
}

static struct expression *parse_junction(struct parser *parser, rule_fn *operand, const char *keyword,
                                         enum expression_kind kind)
{
    struct slice start = parser->lexer.token.source;
    struct expression *first = operand(parser);
    struct expression *last = first;
    while (lexer_accept(&parser->lexer, keyword)) {
        check_type(parser, first, start, TYPE_CONDITION);
        last = append(last, OPERATION_NONE, parse_typed(parser, operand, TYPE_CONDITION));
    }
    return last == first ? first : make(parser, kind, first);
}

static struct expression *parse_and(struct parser *parser)
{
    return parse_junction(parser, parse_not, "AND", EXPRESSION_AND);
}

static struct expression *parse_or(struct parser *parser)
{
    return parse_junction(parser, parse_and, "OR", EXPRESSION_OR);
}

static struct expression *parse_condition(struct parser *parser)
{
    if (parser->lexer.token.kind == TOKEN_END)
        return NULL;
    struct expression *root = parse_typed(parser, parse_or, TYPE_CONDITION);
    if (parser->lexer.token.kind != TOKEN_END)
        lexer_fail_expecting(&parser->lexer, "an operator or the end");
    return root;
}

static struct expression *parse_operand(struct parser *parser)
{
    struct expression *root = parser->lexer.token.kind == TOKEN_NAME ? parse_name(parser) : NULL;
    if (!root || parser->lexer.token.kind != TOKEN_END)
        lexer_fail_expecting(&parser->lexer, root ? "the end" : "a name");
    return root;
}

static struct selector *compile(struct slice text, rule_fn *rule, struct error *error)
{
    if (text.length > SELECTOR_LENGTH_MAX) {
        error_format(error, ERROR_INVALID, "a selector may take %d bytes at most, not %zu",
                     SELECTOR_LENGTH_MAX, text.length);
        return NULL;
    }
    struct selector *selector = memory_zeroed(sizeof *selector + text.length);
    struct parser parser = {.lexer = {.text = text, .storage = selector->texts, .error = error},
                            .selector = selector};
    lexer_advance(&parser.lexer);
    selector->root = rule(&parser);
    if (parser.lexer.failed) {
        selector_free(selector);
        return NULL;
    }
    return selector;
}

struct selector *selector_compile(struct slice text, struct error *error)
{
    return compile(text, parse_condition, error);
}

struct selector *selector_compile_operand(struct slice text, struct error *error)
{
    return compile(text, parse_operand, error);
}

static bool is_among(struct value step, const char *const members[])
{
    while (*members && !(step.kind == VALUE_TEXT && slice_is(step.text, *members)))
        members++;
    return *members != NULL;
}

bool selector_keeps_to(const struct selector *selector, const char *const members[])
{
    for (size_t i = 0; i < selector->expressions.count; i++) {
        const struct expression *expression = selector->expressions.items[i];
        if (expression->kind == EXPRESSION_NAME ||
            (expression->kind == EXPRESSION_BODY && !is_among(expression->operands->value, members)))
            return false;
    }
    return true;
}

void selector_free(struct selector *selector)
{
    if (!selector)
        return;
    for (size_t i = 0; i < selector->expressions.count; i++) {
        free(selector->expressions.items[i]->like);
        free(selector->expressions.items[i]);
    }
    free(selector->expressions.items);
    free(selector);
}
