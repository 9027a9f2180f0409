/* Applies a compiled schema. compile.c makes one, and keywords.c has what each rule means. */
#include <stdarg.h>
#include <stdio.h>

#include "bus/schema/rule.h"

bool instance_fail(struct instance instance, enum miss miss, const char *format, ...)
{
    struct validation *validation = instance.validation;
    validation->nearness = path_depth(instance.path) * MISS_KINDS + miss;
    if (validation->quiet)
        return false;
    char cause[sizeof validation->error->text / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    if (!instance.path)
        return error_set(validation->error, ERROR_INVALID, "the body %s", cause);
    return error_set(validation->error, ERROR_INVALID, "field '%s' %s", path_text(instance.path).text, cause);
}

bool node_check(const struct node *node, struct instance instance)
{
    struct validation *validation = instance.validation;
    validation->budget.is_spent |= validation->depth >= VALIDATION_DEPTH_MAX;
    if (!instance_spend(instance, 1 + node->rules.count))
        return false;
    if (json_is_false(node->source))
        return instance_fail(instance, MISS_TYPE, "is not allowed");
    unsigned type = value_type(instance.value);
    bool ok = true;
    validation->depth++;
    for (size_t i = 0; ok && i < node->rules.count; i++) {
        const struct rule *rule = &node->rules.items[i];
        ok = !(rule->keyword->types & type) || rule->keyword->check(rule, instance);
    }
    validation->depth--;
    return ok;
}

bool node_fits(const struct node *node, struct instance instance)
{
    instance.validation->quiet++;
    bool fits = node_check(node, instance);
    instance.validation->quiet--;
    return fits;
}

bool validator_check(const struct validator *validator, const json_t *value, struct error *error)
{
    struct validation validation = {
        .budget.steps = VALIDATION_STEPS_MAX, .seed = validator->seed, .error = error};
    bool ok = node_check(validator->root, (struct instance){&validation, value, NULL});
    regex_memory_free(&validation.memory);
    if (validation.budget.is_spent)
        return error_set(
            error, ERROR_LIMIT,
            "the body takes too much work to check: it is nested too deeply or too large for this "
            "schema, or a pattern backtracks too much");
    return ok;
}
