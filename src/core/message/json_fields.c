#include "core/message/json_fields.h"

#include <math.h>

static json_t *json_of_items(struct slice items)
{
    json_t *array = json_array();
    struct input in = input_of(items);
    for (struct field item; fields_next_item(&in, &item);)
        json_array_append_new(array, json_of_field(&item));
    return array;
}

json_t *json_of_field(const struct field *field)
{
    switch (field->kind) {
    case FIELD_BOOLEAN:
        return json_boolean(field->integer);
    case FIELD_INTEGER:
    case FIELD_TIME:
        return json_integer(field->integer);
    case FIELD_REAL:
        return isfinite(field->real) ? json_real(field->real) : json_null();
    case FIELD_TEXT:
    case FIELD_BYTES:
        return slice_is_utf8(field->bytes) ? json_of_slice(field->bytes) : json_of_base64(field->bytes);
    case FIELD_ARRAY:
        return json_of_items(field->bytes);
    case FIELD_TABLE:
        return json_of_fields(field->bytes);
    case FIELD_VOID:
        break;
    }
    return json_null();
}

json_t *json_of_fields(struct slice fields)
{
    json_t *object = json_object();
    struct input in = input_of(fields);
    for (struct field field; fields_next(&in, &field);) {
        json_t *name = json_of_slice(field.name);
        struct slice key = json_slice(name);
        if (!json_object_getn(object, slice_chars(key), key.length))
            json_object_setn_new_nocheck(object, slice_chars(key), key.length, json_of_field(&field));
        json_decref(name);
    }
    return object;
}

static bool put_value(struct buffer *out, const json_t *value, int depth, struct error *error);

static bool put_members(struct buffer *out, const json_t *object, int depth, struct error *error)
{
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)object, name, value) {
        if (strlen(name) > FIELD_NAME_MAX)
            return error_set(error, ERROR_LIMIT, "a name may take %d bytes at most", FIELD_NAME_MAX);
        fields_put_name(out, slice_of_string(name));
        if (!put_value(out, value, depth, error))
            return false;
    }
    return true;
}

static bool put_nested(struct buffer *out, const json_t *value, int depth, struct error *error)
{
    if (depth >= FIELDS_DEPTH_MAX)
        return error_set(error, ERROR_LIMIT, "values may be nested %d deep at most", FIELDS_DEPTH_MAX);
    size_t begun = json_is_array(value) ? fields_begin_array(out) : fields_begin_table(out);
    bool sound = json_is_array(value) || put_members(out, value, depth + 1, error);
    for (size_t i = 0; sound && i < json_array_size(value); i++)
        sound = put_value(out, json_array_get(value, i), depth + 1, error);
    fields_end(out, begun);
    return sound;
}

static bool put_value(struct buffer *out, const json_t *value, int depth, struct error *error)
{
    if (json_is_object(value) || json_is_array(value))
        return put_nested(out, value, depth, error);
    if (json_is_string(value))
        fields_put_text(out, json_slice(value));
    else if (json_is_integer(value))
        fields_put_integer(out, json_integer_value(value));
    else if (json_is_real(value))
        fields_put_real(out, json_real_value(value));
    else if (json_is_boolean(value))
        fields_put_boolean(out, json_is_true(value));
    else
        fields_put_void(out);
    return true;
}

static bool is_nothing(const json_t *value)
{
    return !value || json_is_null(value) || (json_is_array(value) && json_array_size(value) == 0);
}

bool json_to_fields(const json_t *object, struct buffer *out, struct error *error)
{
    if (is_nothing(object))
        return true;
    return json_is_object(object) ? put_members(out, object, 1, error)
                                  : json_refuse("it", object, "an object", error);
}

bool json_get_fields(const json_t *object, const char *name, struct buffer *out, struct error *error)
{
    return json_to_fields(json_object_get(object, name), out, error) || error_prefix(error, "%s: ", name);
}

const char *json_property_name(enum property property)
{
    static const char *const names[PROPERTY_COUNT] = {
        "content_type",   "content_encoding", "headers",    "delivery_mode", "priority",
        "correlation_id", "reply_to",         "expiration", "message_id",    "timestamp",
        "type",           "user_id",          "app_id",     "cluster_id",
    };
    return names[property];
}

static json_t *json_of_property(enum property property, struct slice value)
{
    struct input in = input_of(value);
    if (property == PROPERTY_HEADERS)
        return json_of_fields(value);
    if (property == PROPERTY_TIMESTAMP)
        return json_integer((json_int_t)input_be64(&in));
    return property_fixed_size(property) ? json_integer(input_u8(&in)) : json_of_slice(value);
}

json_t *json_of_properties(struct slice encoded)
{
    json_t *object = json_object();
    struct properties_reader reader = properties_read(encoded);
    enum property property;
    for (struct slice value; properties_next(&reader, &property, &value);)
        json_put(object, json_property_name(property), json_of_property(property, value));
    return object;
}

/* Writes the value alone. A number does for text, since that is how people write an expiration or an id. */
static bool put_property(struct buffer *out, const json_t *object, enum property property,
                         struct error *error)
{
    const char *name = json_property_name(property);
    json_t *value = json_object_get(object, name);
    int64_t number = 0;
    if (property == PROPERTY_HEADERS)
        return json_get_fields(object, name, out, error);
    if (property_fixed_size(property)) {
        bool is_time = property == PROPERTY_TIMESTAMP;
        if (!json_get_integer(object, name, 0, is_time ? INT64_MAX : UINT8_MAX, &number, error))
            return false;
        if (is_time)
            buffer_be64(out, (uint64_t)number);
        else
            buffer_u8(out, (uint8_t)number);
    } else if (json_is_integer(value)) {
        json_write(out, json_incref(value));
    } else if (json_is_string(value) && json_string_length(value) <= PROPERTY_TEXT_MAX) {
        buffer_append(out, json_slice(value));
    } else {
        return json_refuse(name, value, "text of 255 bytes at most", error);
    }
    return true;
}

bool json_to_properties(const json_t *object, struct buffer *out, struct error *error)
{
    struct buffer values[PROPERTY_COUNT] = {0};
    struct properties properties = {0};
    bool sound =
        is_nothing(object) || json_is_object(object) || json_refuse("properties", object, "an object", error);
    for (enum property property = 0; sound && property < PROPERTY_COUNT; property++) {
        if (!json_member(object, json_property_name(property)))
            continue;
        sound = put_property(&values[property], object, property, error);
        properties_set(&properties, property, buffer_slice(&values[property]));
    }
    if (sound)
        properties_encode(&properties, out);
    for (size_t i = 0; i < PROPERTY_COUNT; i++)
        buffer_free(&values[i]);
    return sound;
}
