/* What each keyword asks of a value. */
#include <inttypes.h>

#include "base/text.h"
#include "bus/schema/rule.h"

/* Finding the digits of a fraction takes about as long as this many other steps. */
enum { DIGITS_STEPS = 16 };

/* Formatting a value is too slow for a failure that nobody reads. */
static struct short_text shown(struct instance instance, const json_t *value)
{
    return instance.validation->quiet ? (struct short_text){0} : value_text(value);
}

static const struct node *schema_of(const struct rule *rule)
{
    return rule->branches.items[0].node;
}

static bool is_set(const struct rule *rule)
{
    return rule && json_is_true(rule->value);
}

/* Any value */

static bool check_type(const struct rule *rule, struct instance instance)
{
    unsigned type = value_type(instance.value);
    if (rule->number & type)
        return true;
    if (instance.validation->quiet)
        return instance_fail(instance, MISS_TYPE, "has another type");
    return instance_fail(instance, MISS_TYPE, "must be %s, not %s", value_types_text(rule->number).text,
                         type & TYPE_NUMBER ? value_text(instance.value).text : value_types_text(type).text);
}

static bool check_values(const struct rule *rule, struct instance instance)
{
    return value_set_has(&rule->values, instance.value, &instance.validation->budget) ||
           instance_fail(instance, MISS_CONSTANT, "must be %s%s",
                         rule->keyword->shape == SHAPE_VALUES ? "one of " : "",
                         shown(instance, rule->value).text);
}

/* Numbers */

/* `side` is 1 for a lower bound and -1 for an upper one. */
static bool check_bound(const struct rule *rule, struct instance instance, int side, bool is_exclusive)
{
    static const char *const words[2][2] = {{"at most", "less than"}, {"at least", "more than"}};
    return json_is_boolean(rule->value) ||
           side * number_compare(instance.value, rule->value) >= (int)is_exclusive ||
           instance_fail(instance, MISS_DETAIL, "must be %s %s, not %s", words[side > 0][is_exclusive],
                         shown(instance, rule->value).text, shown(instance, instance.value).text);
}

static bool check_minimum(const struct rule *rule, struct instance instance)
{
    return check_bound(rule, instance, 1, rule->keyword->shape == SHAPE_BOUND || is_set(rule->partners[0]));
}

static bool check_maximum(const struct rule *rule, struct instance instance)
{
    return check_bound(rule, instance, -1, rule->keyword->shape == SHAPE_BOUND || is_set(rule->partners[0]));
}

static bool check_multiple(const struct rule *rule, struct instance instance)
{
    return (instance_spend(instance, DIGITS_STEPS) && number_is_multiple(instance.value, rule->value)) ||
           instance_fail(instance, MISS_DETAIL, "must be a multiple of %s, not %s",
                         shown(instance, rule->value).text, shown(instance, instance.value).text);
}

/* Sizes of strings, arrays and objects */

static uint64_t size_of(struct instance instance)
{
    struct slice text = json_slice(instance.value);
    instance_spend(instance, text.length / BYTES_IN_A_STEP);
    return json_array_size(instance.value) + json_object_size(instance.value) + text_count_characters(text);
}

static bool refuse_size(const struct rule *rule, struct instance instance, const char *bound, uint64_t size)
{
    const json_t *value = instance.value;
    const char *unit = json_is_string(value) ? "character" : json_is_array(value) ? "item" : "field";
    return instance_fail(instance, MISS_DETAIL, "must have %s %" PRIu64 " %s%s, not %" PRIu64, bound,
                         rule->number, unit, rule->number == 1 ? "" : "s", size);
}

static bool check_least_size(const struct rule *rule, struct instance instance)
{
    uint64_t size = size_of(instance);
    return size >= rule->number || refuse_size(rule, instance, "at least", size);
}

static bool check_most_size(const struct rule *rule, struct instance instance)
{
    uint64_t size = size_of(instance);
    return size <= rule->number || refuse_size(rule, instance, "at most", size);
}

/* Strings */

static bool matches(const struct branch *branch, struct slice text, struct instance instance)
{
    return regex_matches(branch->regex, text, &instance.validation->memory, &instance.validation->budget);
}

static bool check_pattern(const struct rule *rule, struct instance instance)
{
    return matches(&rule->branches.items[0], json_slice(instance.value), instance) ||
           instance_fail(instance, MISS_DETAIL, "must match the pattern %s",
                         shown(instance, rule->value).text);
}

/* Arrays */

static bool check_item(const struct node *node, struct instance array, size_t index)
{
    struct path path = path_to_item(array.path, index);
    return node_check(node, instance_within(array, json_array_get(array.value, index), &path));
}

static bool check_first_items(const struct rule *rule, struct instance instance)
{
    bool ok = true;
    for (size_t i = 0; ok && i < min_u64(rule->branches.count, json_array_size(instance.value)); i++)
        ok = check_item(rule->branches.items[i].node, instance, i);
    return ok;
}

/* Those after the ones that its partner has schemas for. */
static bool check_other_items(const struct rule *rule, struct instance instance)
{
    size_t first = rule->partners[0] ? rule->partners[0]->branches.count : 0;
    bool ok = true;
    for (size_t i = first; ok && i < json_array_size(instance.value); i++)
        ok = check_item(schema_of(rule), instance, i);
    return ok;
}

static bool check_items(const struct rule *rule, struct instance instance)
{
    return json_is_array(rule->value) ? check_first_items(rule, instance) : check_other_items(rule, instance);
}

static bool check_additional_items(const struct rule *rule, struct instance instance)
{
    return !rule->partners[0] || !json_is_array(rule->partners[0]->value) ||
           check_other_items(rule, instance);
}

static bool check_contains(const struct rule *rule, struct instance instance)
{
    uint64_t least = rule->partners[0] ? rule->partners[0]->number : 1;
    uint64_t most = rule->partners[1] ? rule->partners[1]->number : UINT64_MAX;
    uint64_t count = 0;
    for (size_t i = 0; i < json_array_size(instance.value); i++)
        count +=
            node_fits(schema_of(rule), instance_within(instance, json_array_get(instance.value, i), NULL));
    return (count >= least && count <= most) ||
           instance_fail(instance, MISS_DETAIL,
                         "must have at %s %" PRIu64 " of the items that 'contains' describes, not %" PRIu64,
                         count < least ? "least" : "most", count < least ? least : most, count);
}

static bool check_unique(const struct rule *rule, struct instance instance)
{
    if (!is_set(rule))
        return true;
    struct value_set seen = {.seed = instance.validation->seed};
    size_t count = json_array_size(instance.value);
    size_t index = 0;
    while (index < count &&
           value_set_add(&seen, json_array_get(instance.value, index), &instance.validation->budget))
        index++;
    value_set_free(&seen);
    struct path path = path_to_item(instance.path, index);
    return index == count ||
           instance_fail(instance_within(instance, NULL, &path), MISS_DETAIL, "repeats an earlier item");
}

/* Objects */

static bool check_member(const struct node *node, struct instance object, struct slice name,
                         const json_t *value)
{
    struct path path = path_to_member(object.path, name);
    return node_check(node, instance_within(object, value, &path));
}

static const json_t *look_up(struct instance instance, const json_t *object, struct slice name)
{
    instance_spend(instance, 1 + name.length / BYTES_IN_A_STEP);
    return member_named(object, name);
}

/* `cause` is the field that makes them necessary, or has no data. */
static bool check_names(const json_t *names, struct slice cause, struct instance instance)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        struct path path = path_to_member(instance.path, json_slice(json_array_get(names, i)));
        if (look_up(instance, instance.value, path.name))
            continue;
        struct instance missing = instance_within(instance, NULL, &path);
        return cause.data ? instance_fail(missing, MISS_DETAIL, "is required with '%s', but missing",
                                          short_text_of(cause).text)
                          : instance_fail(missing, MISS_DETAIL, "is required, but missing");
    }
    return true;
}

static bool check_required(const struct rule *rule, struct instance instance)
{
    return check_names(rule->value, (struct slice){0}, instance);
}

static bool check_properties(const struct rule *rule, struct instance instance)
{
    bool ok = true;
    for (size_t i = 0; ok && i < rule->branches.count; i++) {
        const struct branch *branch = &rule->branches.items[i];
        const json_t *value = look_up(instance, instance.value, branch->name);
        ok = !value || check_member(branch->node, instance, branch->name, value);
    }
    return ok;
}

static bool check_pattern_properties(const struct rule *rule, struct instance instance)
{
    bool ok = true;
    for (struct member member = {0}; ok && member_next(instance.value, &member);) {
        ok = instance_spend(instance, 1);
        for (size_t i = 0; ok && i < rule->branches.count; i++) {
            const struct branch *branch = &rule->branches.items[i];
            ok = !matches(branch, member.name, instance) ||
                 check_member(branch->node, instance, member.name, member.value);
        }
    }
    return ok;
}

static bool is_additional(const struct rule *rule, struct instance instance, struct slice name)
{
    const struct rule *named = rule->partners[0];
    const struct rule *patterned = rule->partners[1];
    bool is_covered = named && look_up(instance, named->value, name);
    for (size_t i = 0; !is_covered && patterned && i < patterned->branches.count; i++)
        is_covered = matches(&patterned->branches.items[i], name, instance);
    return !is_covered;
}

static bool check_additional_properties(const struct rule *rule, struct instance instance)
{
    bool ok = true;
    for (struct member member = {0}; ok && member_next(instance.value, &member);)
        ok = !is_additional(rule, instance, member.name) ||
             check_member(schema_of(rule), instance, member.name, member.value);
    return ok;
}

static bool check_property_names(const struct rule *rule, struct instance instance)
{
    bool ok = true;
    for (struct member member = {0}; ok && member_next(instance.value, &member);) {
        json_t *name = json_stringn_nocheck(slice_chars(member.name), member.name.length);
        struct path path = path_to_member(instance.path, member.name);
        struct instance named = instance_within(instance, name, &path);
        ok = (instance_spend(instance, member.name.length / BYTES_IN_A_STEP) &&
              node_fits(schema_of(rule), named)) ||
             instance_fail(named, MISS_DETAIL, "has a name that 'propertyNames' does not allow");
        json_decref(name);
    }
    return ok;
}

static bool check_dependencies(const struct rule *rule, struct instance instance)
{
    bool ok = true;
    for (size_t i = 0; ok && i < rule->branches.count; i++) {
        const struct branch *branch = &rule->branches.items[i];
        if (look_up(instance, instance.value, branch->name))
            ok = branch->node ? node_check(branch->node, instance)
                              : check_names(branch->value, branch->name, instance);
    }
    return ok;
}

/* Combinations */

static bool check_all(const struct rule *rule, struct instance instance)
{
    bool ok = true;
    for (size_t i = 0; ok && i < rule->branches.count; i++)
        ok = node_check(rule->branches.items[i].node, instance);
    return ok;
}

/* Reports what is wrong by the choice that came nearest. False. */
static bool explain(const struct rule *rule, const struct node *nearest, struct instance instance)
{
    struct validation *validation = instance.validation;
    if (validation->quiet || node_check(nearest, instance) || validation->budget.is_spent ||
        validation->names_choices)
        return false;
    validation->names_choices = true;
    struct error cause = *validation->error;
    return error_set(validation->error, ERROR_INVALID, "%s, and no other choice of '%s' fits", cause.text,
                     rule->keyword->name);
}

/* Counts the choices that fit, up to `enough`. If there is none, that is the failure. */
static size_t count_choices(const struct rule *rule, struct instance instance, size_t enough)
{
    const struct node *nearest = NULL;
    uint32_t nearness = 0;
    size_t count = 0;
    for (size_t i = 0; count < enough && i < rule->branches.count; i++) {
        const struct node *choice = rule->branches.items[i].node;
        if (node_fits(choice, instance)) {
            count++;
        } else if (!nearest || instance.validation->nearness > nearness) {
            nearest = choice;
            nearness = instance.validation->nearness;
        }
    }
    instance.validation->nearness = nearness;
    if (!count)
        explain(rule, nearest, instance);
    return count;
}

static bool check_any(const struct rule *rule, struct instance instance)
{
    return count_choices(rule, instance, 1) == 1;
}

static bool check_one(const struct rule *rule, struct instance instance)
{
    size_t count = count_choices(rule, instance, 2);
    return count < 2 ? count == 1
                     : instance_fail(instance, MISS_DETAIL, "fits more than one choice of 'oneOf'");
}

static bool check_not(const struct rule *rule, struct instance instance)
{
    return !node_fits(schema_of(rule), instance) ||
           instance_fail(instance, MISS_DETAIL, "must not fit %s", shown(instance, rule->value).text);
}

static bool check_if(const struct rule *rule, struct instance instance)
{
    const struct rule *consequence = rule->partners[node_fits(schema_of(rule), instance) ? 0 : 1];
    return !consequence || node_check(schema_of(consequence), instance);
}

/* clang-format off */
const struct keyword keywords[] = {
    {"type", SHAPE_TYPES, TYPE_ANY, .check = check_type},
    {"const", SHAPE_VALUE, TYPE_ANY, .check = check_values},
    {"enum", SHAPE_VALUES, TYPE_ANY, .check = check_values},

    {"minimum", SHAPE_NUMBER, TYPE_NUMBER, check_minimum, .partners = {"exclusiveMinimum"}},
    {"maximum", SHAPE_NUMBER, TYPE_NUMBER, check_maximum, .partners = {"exclusiveMaximum"}},
    {"exclusiveMinimum", SHAPE_BOUND, TYPE_NUMBER, .check = check_minimum},
    {"exclusiveMaximum", SHAPE_BOUND, TYPE_NUMBER, .check = check_maximum},
    {"multipleOf", SHAPE_DIVISOR, TYPE_NUMBER, .check = check_multiple},

    {"minLength", SHAPE_COUNT, TYPE_STRING, .check = check_least_size},
    {"maxLength", SHAPE_COUNT, TYPE_STRING, .check = check_most_size},
    {"pattern", SHAPE_PATTERN, TYPE_STRING, .check = check_pattern},

    {"minItems", SHAPE_COUNT, TYPE_ARRAY, .check = check_least_size},
    {"maxItems", SHAPE_COUNT, TYPE_ARRAY, .check = check_most_size},
    {"prefixItems", SHAPE_SCHEMAS, TYPE_ARRAY, .check = check_first_items},
    {"items", SHAPE_SCHEMA_OR_SCHEMAS, TYPE_ARRAY, check_items, .partners = {"prefixItems"}},
    {"additionalItems", SHAPE_SCHEMA, TYPE_ARRAY, check_additional_items, .partners = {"items"}},
    {"contains", SHAPE_SCHEMA, TYPE_ARRAY, check_contains, .partners = {"minContains", "maxContains"}},
    {"minContains", .shape = SHAPE_COUNT},
    {"maxContains", .shape = SHAPE_COUNT},
    {"uniqueItems", SHAPE_BOOLEAN, TYPE_ARRAY, .check = check_unique},

    /* "properties" is first, so that a choice of anyOf with another tag fails by that tag. */
    {"properties", SHAPE_SCHEMAS_BY_NAME, TYPE_OBJECT, .check = check_properties},
    {"required", SHAPE_NAMES, TYPE_OBJECT, .check = check_required},
    {"patternProperties", SHAPE_SCHEMAS_BY_PATTERN, TYPE_OBJECT, .check = check_pattern_properties},
    {"additionalProperties", SHAPE_SCHEMA, TYPE_OBJECT, check_additional_properties,
     .partners = {"properties", "patternProperties"}},
    {"propertyNames", SHAPE_SCHEMA, TYPE_OBJECT, .check = check_property_names},
    {"minProperties", SHAPE_COUNT, TYPE_OBJECT, .check = check_least_size},
    {"maxProperties", SHAPE_COUNT, TYPE_OBJECT, .check = check_most_size},
    {"dependencies", SHAPE_DEPENDENCIES, TYPE_OBJECT, check_dependencies, .in_place = true},
    {"dependentRequired", SHAPE_DEPENDENCIES, TYPE_OBJECT, check_dependencies, .in_place = true},
    {"dependentSchemas", SHAPE_SCHEMAS_BY_NAME, TYPE_OBJECT, check_dependencies, .in_place = true},

    {"$ref", SHAPE_REFERENCE, TYPE_ANY, check_all, .in_place = true},
    {"allOf", SHAPE_SCHEMAS, TYPE_ANY, check_all, .in_place = true},
    {"anyOf", SHAPE_SCHEMAS, TYPE_ANY, check_any, .in_place = true},
    {"oneOf", SHAPE_SCHEMAS, TYPE_ANY, check_one, .in_place = true},
    {"not", SHAPE_SCHEMA, TYPE_ANY, check_not, .in_place = true},
    {"if", SHAPE_SCHEMA, TYPE_ANY, check_if, {"then", "else"}, .in_place = true},
    {"then", SHAPE_SCHEMA, .in_place = true},
    {"else", SHAPE_SCHEMA, .in_place = true},
    {"$defs", .shape = SHAPE_SCHEMAS_BY_NAME},
    {"definitions", .shape = SHAPE_SCHEMAS_BY_NAME},

    {.name = "$schema"}, {.name = "$id"}, {.name = "id"}, {.name = "$anchor"}, {.name = "$comment"},
    {.name = "title"}, {.name = "description"}, {.name = "default"}, {.name = "examples"}, {.name = "example"},
    {.name = "deprecated"}, {.name = "readOnly"}, {.name = "writeOnly"}, {.name = "discriminator"},
    {.name = "format"}, {.name = "contentEncoding"}, {.name = "contentMediaType"}, {.name = "contentSchema"},
    {0},
};
/* clang-format on */
