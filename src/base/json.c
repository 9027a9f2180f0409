#include "base/json.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "base/base64.h"
#include "base/text.h"
#include "base/units.h"

json_t *json_parse(struct slice text, struct error *error)
{
    text = text_without_mark(text);
    json_error_t fault;
    json_t *value = json_loadb(slice_chars(text), text.length,
                               JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &fault);
    if (!value)
        error_format(error, ERROR_INVALID, "not valid JSON: line %d, column %d: %s", fault.line, fault.column,
                     fault.text);
    return value;
}

static int append(const char *text, size_t length, void *out)
{
    buffer_append(out, slice_of(text, length));
    return 0;
}

void json_write(struct buffer *out, json_t *value)
{
    json_dump_callback(value, append, out, JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(value);
}

/* The length of the character that `text` begins with, or 0 if that is none. */
static size_t character_length(struct slice text)
{
    size_t length = text.data[0] < 0x80 ? 1 : text.data[0] < 0xE0 ? 2 : text.data[0] < 0xF0 ? 3 : 4;
    return length <= text.length && slice_is_utf8(slice_of(text.data, length)) ? length : 0;
}

json_t *json_of_slice(struct slice text)
{
    json_t *value = json_stringn(slice_chars(text), text.length);
    if (value)
        return value;
    struct buffer mended = {0};
    while (text.length) {
        size_t length = character_length(text);
        buffer_append(&mended, length ? slice_of(text.data, length) : SLICE("\xEF\xBF\xBD"));
        text = slice_after(text, max_u64(length, 1));
    }
    value = json_stringn(slice_chars(buffer_slice(&mended)), mended.length);
    buffer_free(&mended);
    return value;
}

json_t *json_of_base64(struct slice bytes)
{
    struct buffer text = {0};
    base64_encode(&text, bytes);
    json_t *value = json_stringn_nocheck(slice_chars(buffer_slice(&text)), text.length);
    buffer_free(&text);
    return value;
}

bool json_refuse(const char *name, const json_t *value, const char *expected, struct error *error)
{
    if (!value)
        return error_set(error, ERROR_INVALID, "%s is missing; it must be %s", name, expected);
    char text[64];
    size_t length = json_dumpb(value, text, sizeof text, JSON_ENCODE_ANY);
    struct slice shown = json_is_object(value)  ? SLICE("an object")
                         : json_is_array(value) ? SLICE("a list")
                         : length > sizeof text ? SLICE("this long text")
                                                : slice_of(text, length);
    return error_set(error, ERROR_INVALID, "%s must be %s, not %.*s", name, expected, SLICE_ARGS(shown));
}

json_t *json_member(const json_t *object, const char *name)
{
    json_t *member = json_object_get(object, name);
    return json_is_null(member) ? NULL : member;
}

bool json_get_text(const json_t *object, const char *name, struct slice *value, struct error *error)
{
    return !json_member(object, name) || json_require_text(object, name, value, error);
}

bool json_require_text(const json_t *object, const char *name, struct slice *value, struct error *error)
{
    const json_t *member = json_member(object, name);
    if (!json_is_string(member))
        return json_refuse(name, member, "text", error);
    *value = json_slice(member);
    return true;
}

static bool spells(const json_t *value, const char *word)
{
    return json_is_string(value) && strcasecmp(json_string_value(value), word) == 0;
}

bool json_get_boolean(const json_t *object, const char *name, bool *value, struct error *error)
{
    const json_t *member = json_member(object, name);
    if (json_is_true(member) || spells(member, "true"))
        *value = true;
    else if (json_is_false(member) || spells(member, "false"))
        *value = false;
    else if (member)
        return json_refuse(name, member, "true or false", error);
    return true;
}

bool json_get_integer(const json_t *object, const char *name, int64_t min, int64_t max, int64_t *value,
                      struct error *error)
{
    const json_t *member = json_member(object, name);
    if (!member)
        return true;
    int64_t number = json_integer_value(member);
    if ((json_is_integer(member) || slice_to_integer(json_slice(member), &number)) && number >= min &&
        number <= max) {
        *value = number;
        return true;
    }
    char expected[80];
    snprintf(expected, sizeof expected, "a whole number from %" PRId64 " to %" PRId64, min, max);
    return json_refuse(name, member, expected, error);
}

bool json_get_duration(const json_t *object, const char *name, int64_t min, int64_t *value,
                       struct error *error)
{
    const uint64_t year = (uint64_t)366 * 24 * 3600 * 1000;
    const json_t *member = json_member(object, name);
    uint64_t duration = 0;
    if (!member)
        return true;
    bool is_zero = json_is_integer(member) && json_integer_value(member) == 0;
    if (!is_zero &&
        !(json_is_string(member) && units_parse(units_of_time, json_string_value(member), &duration)))
        return json_refuse(name, member, "a duration with its unit, such as 500ms, 30s or 2h", error);
    if (duration < (uint64_t)min || duration > year)
        return error_set(error, ERROR_INVALID, "%s must be from %" PRId64 "ms to a year", name, min);
    *value = (int64_t)duration;
    return true;
}

bool json_is_among(const char *words, const char *name)
{
    struct slice rest = slice_trim(slice_of_string(words));
    for (struct slice next; rest.length;) {
        slice_cut(&rest, ' ', &next);
        if (slice_is(next, name))
            return true;
    }
    return false;
}

bool json_check_members(const json_t *object, const char *known, struct error *error)
{
    if (!json_is_object(object))
        return json_refuse("it", object, "an object", error);
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)object, name, value) {
        if (!json_is_among(known, name))
            return error_set(error, ERROR_INVALID, "'%s' is unknown; the members are: %.*s", name,
                             SLICE_ARGS(slice_trim(slice_of_string(known))));
    }
    return true;
}
