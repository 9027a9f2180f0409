#include "api/messaging/parameters.h"

#include <stdio.h>

#include "base/units.h"

static bool check_name(struct slice name, const char *const names[], const char *kind, struct error *error)
{
    for (size_t i = 0; names[i]; i++) {
        struct slice known = slice_of_string(names[i]);
        if (known.data[known.length - 1] == '.' ? slice_starts_with(name, known) : slice_equal(name, known))
            return true;
    }
    struct buffer list = {0};
    for (size_t i = 0; names[i]; i++)
        buffer_printf(&list, "%s%s", i ? ", " : "; there are ", names[i]);
    error_format(error, ERROR_INVALID, "there is no %s '%.*s' here%.*s", kind, SLICE_ARGS(name),
                 SLICE_ARGS(buffer_slice(&list)));
    buffer_free(&list);
    return false;
}

static struct slice decode(struct call *call, struct slice text)
{
    struct buffer decoded = {0};
    if (!http_percent_decode(&decoded, text, true)) {
        decoded.length = 0;
        buffer_append(&decoded, text);
    }
    return call_keep(call, &decoded);
}

bool parameters_next(struct call *call, struct slice *rest, struct slice *name, struct slice *value)
{
    if (!http_query_next(rest, name, value))
        return false;
    *name = decode(call, *name);
    *value = decode(call, *value);
    return true;
}

bool parameters_check_query(struct call *call, const char *const names[], struct error *error)
{
    for (struct slice rest = call->request->query, name, value;
         parameters_next(call, &rest, &name, &value);) {
        if (name.length && !slice_is(name, "vhost") && !check_name(name, names, "parameter", error))
            return false;
    }
    return true;
}

json_t *parameters_body(struct call *call, const char *const names[], struct error *error)
{
    if (!parameters_check_query(call, (const char *const[]){NULL}, error))
        return NULL;
    json_t *body = call_body(call, error);
    for (void *at = json_object_iter(body); at; at = json_object_iter_next(body, at)) {
        if (!check_name(slice_of_string(json_object_iter_key(at)), names, "field", error))
            return NULL;
    }
    return body;
}

/* `text` has a NUL after it. */
static bool parse_duration(struct slice text, const struct duration_rule *rule, int64_t *milliseconds,
                           struct error *error)
{
    char quantity[64];
    bool is_bare = strspn(slice_chars(text), "0123456789.") == text.length;
    int length =
        snprintf(quantity, sizeof quantity, "%s%s", slice_chars(text), is_bare ? rule->bare_unit : "");
    uint64_t number;
    if (strlen(slice_chars(text)) != text.length || (size_t)length >= sizeof quantity ||
        !units_parse(units_of_time, quantity, &number) || number < (uint64_t)rule->least ||
        number > (uint64_t)rule->most)
        return error_set(error, ERROR_INVALID,
                         "%s must be a duration such as 500ms, 30s or 5m, %s, not '%.*s'", rule->name,
                         rule->range, SLICE_ARGS(text));
    *milliseconds = (int64_t)number;
    return true;
}

bool parameters_duration(struct call *call, const struct duration_rule *rule, int64_t *milliseconds,
                         struct error *error)
{
    struct slice text = call_query(call, rule->name);
    return !text.data || parse_duration(text, rule, milliseconds, error);
}

bool parameters_json_duration(const json_t *object, const struct duration_rule *rule, int64_t *milliseconds,
                              struct error *error)
{
    const json_t *value = json_member(object, rule->name);
    if (!value)
        return true;
    if (json_is_string(value))
        return parse_duration(json_slice(value), rule, milliseconds, error);
    if (!json_is_number(value))
        return json_refuse(rule->name, value, "a duration such as \"30s\"", error);
    char digits[32];
    snprintf(digits, sizeof digits, "%.15g", json_number_value(value));
    return parse_duration(slice_of_string(digits), rule, milliseconds, error);
}

bool parameters_fail(struct call *call, const struct error *error)
{
    return error->kind == ERROR_CONFLICT ? call_refuse(call, 409, "%s", error->text) : call_fail(call, error);
}
