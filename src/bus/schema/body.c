#include "bus/schema/body.h"

#include "base/text.h"
#include "bus/schema/path.h"

/* At least as many as there are. Each costs Jansson up to a hundred times its text. */
static size_t count_values(struct slice text)
{
    size_t count = 1;
    bool in_string = false;
    for (size_t i = 0; i < text.length; i++) {
        uint8_t byte = text.data[i];
        if (byte == '\\')
            i++;
        in_string ^= byte == '"';
        count += !in_string && (byte == ',' || byte == '[' || byte == '{');
    }
    return count;
}

static bool check_size(struct slice body, struct error *error)
{
    if (body.length > BODY_BYTES_MAX)
        return error_set(error, ERROR_LIMIT, "the body takes %zu bytes, and a schema checks %zu MiB at most",
                         body.length, BODY_BYTES_MAX / MiB);
    return body.length < BODY_VALUES_MAX || count_values(body) <= BODY_VALUES_MAX ||
           error_set(error, ERROR_LIMIT, "the body has more than the %d values that a schema checks at most",
                     BODY_VALUES_MAX);
}

json_t *body_parse(struct slice body, struct error *error)
{
    /* Of two fields with one name, a consumer might read the one that was not checked. */
    const size_t flags = JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES;
    if (!check_size(body, error))
        return NULL;
    body = text_without_mark(body);
    json_error_t fault;
    json_t *value = json_loadb(slice_chars(body), body.length, flags, &fault);
    if (!value && json_error_code(&fault) == json_error_numeric_overflow)
        value = json_loadb(slice_chars(body), body.length, flags | JSON_DECODE_INT_AS_REAL, &fault);
    if (!value)
        error_format(error, ERROR_INVALID, "the body is not valid JSON: line %d, column %d: %s", fault.line,
                     fault.column, short_text_of(slice_of_string(fault.text)).text);
    return value;
}
