/* Three-valued logic: a truth is a boolean value, or NULL for unknown. */
#include <jansson.h>

#include "base/json.h"
#include "core/selector/expression.h"
#include "core/selector/operand.h"

struct evaluation {
    struct subject *subject;
    size_t like_steps_left;
};

static struct value evaluate(struct evaluation *evaluation, const struct expression *expression);

static struct value from_json(const json_t *json)
{
    switch (json ? json_typeof(json) : JSON_NULL) {
    case JSON_NULL:
        return (struct value){0};
    case JSON_TRUE:
    case JSON_FALSE:
        return value_boolean(json_is_true(json));
    case JSON_INTEGER:
        return value_integer(json_integer_value(json));
    case JSON_REAL:
        return value_real(json_real_value(json));
    case JSON_STRING:
        return value_text(json_slice(json), false);
    default:
        return (struct value){.kind = VALUE_OTHER};
    }
}

static struct value follow_path(const json_t *json, const struct expression *step)
{
    if (!json)
        return (struct value){.kind = VALUE_UNREADABLE};
    for (; step && json; step = step->next) {
        if (step->value.kind == VALUE_TEXT)
            json = json_object_getn(json, slice_chars(step->value.text), step->value.text.length);
        else
            json = json_array_get(json, (size_t)step->value.integer);
    }
    return from_json(json);
}

static struct value calculate(struct evaluation *evaluation, const struct expression *first)
{
    struct value result = evaluate(evaluation, first);
    for (const struct expression *operand = first->next; operand; operand = operand->next)
        result = value_calculate(result, operand->operation, evaluate(evaluation, operand));
    return result;
}

/* Joins truths with OR if `decisive` is true, or with AND. With `left`, the truths are those of comparing it
 * with each operand. */
static struct value join(struct evaluation *evaluation, const struct value *left,
                         const struct expression *operand, bool decisive)
{
    bool unknown = false;
    for (; operand; operand = operand->next) {
        struct value value = evaluate(evaluation, operand);
        struct value truth = left ? value_compare(*left, operand->operation, value) : value_to_truth(value);
        if (value_is(truth, decisive))
            return truth;
        unknown |= value_is_unknown(truth);
    }
    return unknown ? (struct value){0} : value_boolean(!decisive);
}

static struct value compare(struct evaluation *evaluation, const struct expression *first, bool one_is_enough)
{
    struct value left = evaluate(evaluation, first);
    return join(evaluation, &left, first->next, one_is_enough);
}

static struct value match(struct evaluation *evaluation, const struct like *like, struct value value)
{
    if (value.kind == VALUE_TEXT)
        return like_match(like, value.text, &evaluation->like_steps_left);
    return value_is_unknown(value) ? (struct value){0} : value_boolean(false);
}

static struct value is_null(struct value value)
{
    return value.kind == VALUE_UNREADABLE ? (struct value){0} : value_boolean(value.kind == VALUE_NULL);
}

static struct value negate(struct value value)
{
    struct value truth = value_to_truth(value);
    return value_is_unknown(truth) ? truth : value_boolean(!truth.boolean);
}

static struct value evaluate(struct evaluation *evaluation, const struct expression *expression)
{
    const struct expression *first = expression->operands;
    switch (expression->kind) {
    case EXPRESSION_LITERAL:
        return expression->value;
    case EXPRESSION_NAME:
        return names_look_up(evaluation->subject, expression->value.text, expression->standard);
    case EXPRESSION_BODY:
        return follow_path(subject_body(evaluation->subject), first);
    case EXPRESSION_ARITHMETIC:
        return calculate(evaluation, first);
    case EXPRESSION_COMPARISON:
    case EXPRESSION_IN:
    case EXPRESSION_OUTSIDE:
        return compare(evaluation, first, true);
    case EXPRESSION_BETWEEN:
        return compare(evaluation, first, false);
    case EXPRESSION_LIKE:
        return match(evaluation, expression->like, evaluate(evaluation, first));
    case EXPRESSION_IS_NULL:
        return is_null(evaluate(evaluation, first));
    case EXPRESSION_NOT:
        return negate(evaluate(evaluation, first));
    case EXPRESSION_AND:
        return join(evaluation, NULL, first, false);
    case EXPRESSION_OR:
        return join(evaluation, NULL, first, true);
    }
    abort();
}

struct value selector_evaluate(const struct selector *selector, struct subject *subject)
{
    return evaluate(&(struct evaluation){subject, SELECTOR_LIKE_STEPS_MAX}, selector->root);
}

bool selector_matches_subject(const struct selector *selector, struct subject *subject)
{
    struct evaluation evaluation = {subject, SELECTOR_LIKE_STEPS_MAX};
    return !selector->root || value_is(value_to_truth(evaluate(&evaluation, selector->root)), true);
}

APART bool selector_matches(const struct selector *selector, const struct message *message)
{
    struct subject subject = {.message = message};
    bool matches = selector_matches_subject(selector, &subject);
    subject_free(&subject);
    return matches;
}
