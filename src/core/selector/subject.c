#include "core/selector/subject.h"

#include <jansson.h>

#include "base/text.h"
#include "core/selector/operand.h"

/* Up to this many bytes of headers, going through them is cheaper than sorting them. */
enum { UNINDEXED_MAX = 1024 };

APART void subject_free(struct subject *subject)
{
    if (unlikely(subject->headers.end))
        field_index_free(&subject->headers);
    json_decref(subject->body);
    subject->body = NULL;
    subject->body_parsed = false;
}

bool subject_header(struct subject *subject, struct slice name, struct field *field)
{
    struct slice headers = message_property(subject->message, PROPERTY_HEADERS);
    if (likely(headers.length <= UNINDEXED_MAX))
        return fields_find(headers, name, field);
    if (!subject->headers.end)
        field_index_build(&subject->headers, headers);
    return field_index_find(&subject->headers, name, field);
}

static json_t *parse(struct slice text)
{
    text = text_without_mark(text);
    size_t flags = JSON_DECODE_ANY | JSON_ALLOW_NUL;
    json_error_t error;
    json_t *value = json_loadb(slice_chars(text), text.length, flags, &error);
    /* Jansson can read an integer beyond 64 bits only by rounding every integer. */
    if (!value && json_error_code(&error) == json_error_numeric_overflow)
        value = json_loadb(slice_chars(text), text.length, flags | JSON_DECODE_INT_AS_REAL, &error);
    return value;
}

struct subject subject_of_body(struct slice json)
{
    return (struct subject){.body = parse(json), .body_parsed = true};
}

const struct json_t *subject_body(struct subject *subject)
{
    if (!subject->body_parsed && subject->message->body_length <= SUBJECT_JSON_MAX)
        subject->body = parse(message_body(subject->message));
    subject->body_parsed = true;
    return subject->body;
}
