#include "bus/aside.h"

#include "base/text.h"
#include "core/message/fields.h"

static bool is_noted(struct slice name, const struct aside_note *notes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (slice_is(name, notes[i].name))
            return true;
    }
    return false;
}

struct message *aside_copy(const struct message *message, const struct aside_note *notes, size_t count)
{
    struct properties properties;
    properties_decode(message_properties(message), &properties);

    struct buffer headers = {0};
    struct input in = input_of(properties.values[PROPERTY_HEADERS]);
    for (struct field field; fields_next(&in, &field);) {
        if (!is_noted(field.name, notes, count))
            fields_put_field(&headers, &field);
    }
    for (size_t i = 0; i < count; i++) {
        fields_add_text(&headers, notes[i].name, notes[i].text);
        text_mend(headers.data + headers.length - notes[i].text.length, notes[i].text.length);
    }
    properties_set(&properties, PROPERTY_HEADERS, buffer_slice(&headers));
    properties_remove(&properties, PROPERTY_EXPIRATION);

    struct message *copy =
        message_rewrite(message, message_exchange(message), message_key(message), &properties);
    buffer_free(&headers);
    return copy;
}
