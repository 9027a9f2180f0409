#include "core/queue/stream_filter.h"

#include "core/queue/arguments.h"

#define HEADER "\"x-stream-filter-value\""

static bool put_literal(struct buffer *out, const struct field *value)
{
    if (value->kind != FIELD_TEXT)
        return false;
    buffer_u8(out, '\'');
    for (size_t i = 0; i < value->bytes.length; i++) {
        if (value->bytes.data[i] == '\'')
            buffer_u8(out, '\'');
        buffer_u8(out, value->bytes.data[i]);
    }
    buffer_u8(out, '\'');
    return true;
}

static bool put_literals(struct buffer *out, const struct field *filter)
{
    if (filter->kind != FIELD_ARRAY)
        return put_literal(out, filter);
    struct input items = input_of(filter->bytes);
    const char *separator = "";
    for (struct field item; fields_next_item(&items, &item); separator = ",") {
        buffer_append(out, slice_of_string(separator));
        if (!put_literal(out, &item))
            return false;
    }
    return true;
}

static bool wants_unfiltered(struct slice arguments)
{
    struct field field;
    return fields_find(arguments, SLICE("x-stream-match-unfiltered"), &field) &&
           field.kind == FIELD_BOOLEAN && field.integer;
}

bool stream_filter_compile(struct slice arguments, struct selector **selector, struct error *error)
{
    struct field filter;
    if (!fields_find(arguments, SLICE("x-stream-filter"), &filter) ||
        (filter.kind == FIELD_ARRAY && !filter.bytes.length))
        return true;
    struct buffer text = {0};
    buffer_append(&text, SLICE(HEADER " IN ("));
    bool is_text = put_literals(&text, &filter);
    buffer_append(&text, wants_unfiltered(arguments) ? SLICE(") OR " HEADER " IS NULL") : SLICE(")"));
    *selector = is_text ? selector_compile(buffer_slice(&text), error) : NULL;
    buffer_free(&text);
    if (!is_text)
        return argument_refuse(&filter, "text or an array of texts", error);
    return *selector || error_prefix(error, "x-stream-filter: ");
}
