#include <glob.h>
#include <stdio.h>

#include "bus/schema/body.h"
#include "bus/schema/validator.h"
#include "unit/unit.h"

#define SUITE "/usr/share/json-schema-test-suite/tests"

/* In the tests' JSON, ` stands for ". */
static json_t *parse(const char *text)
{
    struct buffer copy = {0};
    for (; *text; text++)
        buffer_u8(&copy, *text == '`' ? '"' : (uint8_t)*text);
    struct error error;
    json_t *value = body_parse(buffer_slice(&copy), &error);
    buffer_free(&copy);
    assert_non_null(value);
    return value;
}

/* Takes over both. The text is empty if the value fits. */
static struct error judge(json_t *schema, json_t *value)
{
    struct error error = {0};
    struct validator *validator = validator_compile(schema, 1, &error);
    if (validator && validator_check(validator, value, &error))
        error = (struct error){0};
    validator_free(validator);
    json_decref(schema);
    json_decref(value);
    return error;
}

/* The published suite */

static bool is_outside_the_subset(const char *file, const char *group)
{
    static const char *const groups[] = {
        "remote ref, containing refs itself", "Recursive references between schemas", /* by $id */
        "escaped pointer ref", /* keeps its schemas under keywords of its own */
    };
    for (size_t i = 0; i < count_of(groups); i++) {
        if (strcmp(group, groups[i]) == 0)
            return true;
    }
    return strstr(file, "/refRemote.json") || strstr(file, "/definitions.json"); /* both fetch schemas */
}

/* Returns how many cases it ran. */
static size_t run_group(const char *file, json_t *group, int draft)
{
    const char *description = json_string_value(json_object_get(group, "description"));
    json_t *schema = json_object_get(group, "schema");
    json_t *cases = json_object_get(group, "tests");
    json_object_set_new(schema, "$schema", json_sprintf("http://json-schema.org/draft-0%d/schema#", draft));
    struct error error = {0};
    struct validator *validator = validator_compile(schema, 1, &error);
    if (is_outside_the_subset(file, description) != !validator)
        fail_msg("%s: %s: %s", file, description, validator ? "it is not refused" : error.text);
    if (!validator)
        return 0;
    for (size_t i = 0; i < json_array_size(cases); i++) {
        const json_t *one = json_array_get(cases, i);
        if (validator_check(validator, json_object_get(one, "data"), &error) !=
            json_is_true(json_object_get(one, "valid")))
            fail_msg("%s: %s: %s", file, description, json_string_value(json_object_get(one, "description")));
    }
    validator_free(validator);
    return json_array_size(cases);
}

static void passes_the_suite_of_drafts_4_6_and_7(UNUSED void **state)
{
    glob_t files;
    size_t count = 0;
    assert_int_equal(glob(SUITE "/draft[467]/*.json", 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        const char *file = files.gl_pathv[i];
        json_t *groups = json_load_file(file, JSON_ALLOW_NUL, NULL);
        assert_non_null(groups);
        for (size_t k = 0; k < json_array_size(groups); k++)
            count += run_group(file, json_array_get(groups, k), file[strlen(SUITE "/draft")] - '0');
        json_decref(groups);
    }
    globfree(&files);
    print_message("%zu cases\n", count);
    assert_true(count > 1000);
}

/* Sentences */

struct example {
    const char *schema, *value, *sentence;
};

static void check_examples(const struct example *examples, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct error error = judge(parse(examples[i].schema), parse(examples[i].value));
        if (*examples[i].sentence ? !strstr(error.text, examples[i].sentence) : *error.text)
            fail_msg("%s on %s: \"%s\"", examples[i].schema, examples[i].value, error.text);
    }
}

static void names_the_field_and_the_cause(UNUSED void **state)
{
    static const struct example examples[] = {
        {"{`type`: `object`}", "[]", "the body must be an object, not an array"},
        {"{`type`: [`integer`, `null`, `string`]}", "1.5", "must be a string, an integer or null, not 1.5"},
        {"{`required`: [`id`, `total`]}", "{`id`: 1}", "field 'total' is required, but missing"},
        {"{`properties`: {`lines`: {`items`: {`properties`: {`price`: {`minimum`: 0.1}}}}}}",
         "{`lines`: [{}, {`price`: -3}]}", "field 'lines[1].price' must be at least 0.1, not -3"},
        {"{`additionalProperties`: false}", "{`a\\nb`: 1}", "field 'a\\x0ab' is not allowed"},
        {"{`additionalProperties`: false}", "{``: 1}", "field '' is not allowed"},
        {"{`enum`: [`a`, 2]}", "3", "must be one of [\"a\", 2]"},
        {"{`maxLength`: 1}", "`éé`", "must have at most 1 character, not 2"},
        {"{`uniqueItems`: true}", "[{`a`: 1, `b`: 0}, 2, {`b`: -0.0, `a`: 1.0}]", "field '[2]' repeats"},
        {"{`dependentRequired`: {`card`: [`cvc`]}}", "{`card`: 1}", "field 'cvc' is required with 'card'"},
        {"{`oneOf`: [{`properties`: {`kind`: {`const`: `card`}}, `required`: [`number`]},"
         "{`properties`: {`kind`: {`const`: `bank`}}, `required`: [`iban`]}]}",
         "{`kind`: `bank`}", "field 'iban' is required, but missing, and no other choice of 'oneOf' fits"},
        {"{`anyOf`: [{`type`: `null`}, {`maximum`: 3}]}", "4", "must be at most 3, not 4"},
    };
    check_examples(examples, count_of(examples));
}

static void numbers_are_exact(UNUSED void **state)
{
    static const struct example examples[] = {
        {"{`multipleOf`: 0.01}", "19.99", ""},
        {"{`multipleOf`: 0.01}", "-1234567890.07", ""},
        {"{`multipleOf`: 0.01}", "19.991", "must be a multiple of 0.01, not 19.991"},
        {"{`multipleOf`: 0.125}", "1e300", ""},
        {"{`multipleOf`: 3}", "1e300", "multiple"},
        {"{`multipleOf`: 2}", "9007199254740993", "multiple"},
        {"{`multipleOf`: 1024}", "-9223372036854775808", ""},
        {"{`maximum`: 9007199254740992.0}", "9007199254740993", "at most"},
        {"{`const`: 9007199254740993}", "9007199254740992", "must be 9007199254740993"},
        {"{`type`: `integer`}", "1.0", ""},
        {"{`type`: `integer`, `minimum`: 0}", "123456789012345678901234567890", ""},
    };
    check_examples(examples, count_of(examples));
}

static void knows_what_the_suite_leaves_out(UNUSED void **state)
{
    static const struct example examples[] = {
        {"{`prefixItems`: [{`type`: `string`}], `items`: false}", "[`a`]", ""},
        {"{`prefixItems`: [{`type`: `string`}], `items`: false}", "[`a`, 1]", "field '[1]' is not allowed"},
        {"{`contains`: {`const`: 1}, `minContains`: 0, `maxContains`: 1}", "[]", ""},
        {"{`contains`: {`const`: 1}, `maxContains`: 1}", "[1, 1]", "at most 1 of"},
        {"{`dependentSchemas`: {`a`: {`maxProperties`: 1}}}", "{`a`: 1, `b`: 2}", "at most 1 field,"},
        {"{`$defs`: {`a/b~%`: {`type`: `null`}}, `$ref`: `#/$defs/a~1b~0%25`}", "1", "must be null"},
        {"{`$schema`: `https://json-schema.org/draft/2020-12/schema`, `$defs`: {`a`: true},"
         "`$ref`: `#/$defs/a`, `maximum`: 1}",
         "2", "at most 1"},
        {"{`pattern`: `^\\\\u00e9\\\\p{L}.$`}", "`éß😀`", ""},
        {"{`pattern`: `^a$`}", "`a\\n`", "must match the pattern \"^a$\""},
        {"{`format`: `email`, `x-owner`: {`typo`: 1}, `title`: 3}", "`no`", ""},
    };
    check_examples(examples, count_of(examples));
}

static void a_wrong_schema_is_refused_with_the_place(UNUSED void **state)
{
    static const struct example examples[] = {
        {"{`properties`: {`id`: {`typ`: `string`}}}", "1", "properties.id: the keyword 'typ' is unknown"},
        {"{`allOf`: [true, {`unevaluatedProperties`: false}]}", "1", "allOf[1]: the keyword 'unevaluatedP"},
        {"{`$defs`: {`unused`: {`type`: `int`}}}", "1", "$defs.unused.type: must be \"object\""},
        {"{`type`: []}", "1", "type: must be"},
        {"{`required`: true}", "1", "required: must be a list of names, not true"},
        {"{`minLength`: -1}", "1", "minLength: must be a whole number"},
        {"{`multipleOf`: 0}", "1", "multipleOf: must be a number above 0"},
        {"{`anyOf`: []}", "1", "anyOf: must be a list of one or more"},
        {"{`items`: `string`}", "1", "items: must be a schema"},
        {"{`patternProperties`: {`(`: true}}", "1", "patternProperties.(: invalid regular expression"},
        {"{`not`: {`$ref`: `other.json`}}", "1", "not.$ref: must be a place in this schema"},
        {"{`$ref`: `#/$defs/gone`}", "1", "$ref: \"#/$defs/gone\" names nothing"},
        {"{`anyOf`: [{`$ref`: `#`}]}", "1", "anyOf[0].$ref: \"#\" leads round in a circle"},
        {"{`items`: {`$ref`: `#`, `maxItems`: 1}}", "1", "items: 'maxItems' beside $ref"},
        {"{`items`: {`$id`: `inner`, `items`: {`$ref`: `#`}}}", "1", "an $id of its own"},
        {"{`$schema`: `http://json-schema.org/draft-03/schema#`}", "1", "$schema: must be the address"},
    };
    check_examples(examples, count_of(examples));
}

/* Bounds */

static json_t *nested(const char *format, json_t *innermost, int depth)
{
    return depth ? json_pack(format, "items", nested(format, innermost, depth - 1)) : innermost;
}

static void nesting_is_bounded(UNUSED void **state)
{
    assert_int_equal(judge(nested("{so}", json_true(), SCHEMA_DEPTH_MAX - 1), json_null()).kind, ERROR_NONE);
    assert_int_equal(judge(nested("{so}", json_true(), SCHEMA_DEPTH_MAX), json_null()).kind, ERROR_LIMIT);
    const char *recursive = "{`items`: {`$ref`: `#`}}";
    assert_int_equal(judge(parse(recursive), nested("[so]", json_null(), 200)).kind, ERROR_NONE);
    assert_int_equal(judge(parse(recursive), nested("[so]", json_null(), 300)).kind, ERROR_LIMIT);
}

static json_t *letters(size_t count)
{
    char *text = memset(malloc(count), 'a', count);
    json_t *string = json_stringn(text, count);
    free(text);
    return string;
}

static void work_is_bounded_and_running_out_is_never_a_success(UNUSED void **state)
{
    assert_int_equal(judge(parse("{`pattern`: `^[a-z]+$`}"), letters(MiB)).kind, ERROR_NONE);
    assert_int_equal(judge(parse("{`not`: {`pattern`: `^(a|aa)+\\\\d`}}"), letters(100)).kind, ERROR_LIMIT);
    assert_int_equal(judge(parse("{`pattern`: `[a-z]+\\\\d`}"), letters(MiB)).kind, ERROR_LIMIT);
    const char *doubling = "{`items`: {`allOf`: [{`$ref`: `#`}, {`$ref`: `#`}]}}";
    assert_int_equal(judge(parse(doubling), nested("[so]", json_null(), 60)).kind, ERROR_LIMIT);
}

static void a_long_list_of_unique_items_is_within_bounds(UNUSED void **state)
{
    json_t *items = json_array();
    for (int i = 0; i < 50000; i++)
        json_array_append_new(items, json_integer(INT64_MAX - i));
    json_t *schema = json_pack("{s:b, s:{s:O}}", "uniqueItems", true, "items", "enum", items);
    assert_int_equal(judge(schema, items).kind, ERROR_NONE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(passes_the_suite_of_drafts_4_6_and_7),
        cmocka_unit_test(names_the_field_and_the_cause),
        cmocka_unit_test(numbers_are_exact),
        cmocka_unit_test(knows_what_the_suite_leaves_out),
        cmocka_unit_test(a_wrong_schema_is_refused_with_the_place),
        cmocka_unit_test(nesting_is_bounded),
        cmocka_unit_test(work_is_bounded_and_running_out_is_never_a_success),
        cmocka_unit_test(a_long_list_of_unique_items_is_within_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
