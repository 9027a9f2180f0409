#include "protocol/stomp/properties.h"

#include "protocol/stomp/destination.h"
#include "protocol/translate.h"

enum { TRANSIENT = 1, PERSISTENT = 2 };

/* The header of each property. */
static const enum stomp_name names[PROPERTY_COUNT] = {
    [PROPERTY_CONTENT_TYPE] = STOMP_CONTENT_TYPE,
    [PROPERTY_CONTENT_ENCODING] = STOMP_CONTENT_ENCODING,
    [PROPERTY_HEADERS] = STOMP_OTHER_NAME,
    [PROPERTY_DELIVERY_MODE] = STOMP_PERSISTENT,
    [PROPERTY_PRIORITY] = STOMP_PRIORITY,
    [PROPERTY_CORRELATION_ID] = STOMP_CORRELATION_ID,
    [PROPERTY_REPLY_TO] = STOMP_REPLY_TO,
    [PROPERTY_EXPIRATION] = STOMP_EXPIRATION,
    [PROPERTY_MESSAGE_ID] = STOMP_AMQP_MESSAGE_ID,
    [PROPERTY_TIMESTAMP] = STOMP_TIMESTAMP,
    [PROPERTY_TYPE] = STOMP_TYPE,
    [PROPERTY_USER_ID] = STOMP_USER_ID,
    [PROPERTY_APP_ID] = STOMP_APP_ID,
    [PROPERTY_CLUSTER_ID] = STOMP_OTHER_NAME,
};

/* SEND */

static bool put_headers(struct buffer *out, const struct stomp_frame *frame, struct error *error)
{
    size_t start = out->length;
    buffer_be32(out, 0);
    for (size_t i = 0; i < frame->others.count; i++) {
        struct stomp_header header = frame->others.items[i];
        if (unlikely(header.name.length > FIELD_NAME_MAX))
            return error_set(error, ERROR_LIMIT, "the name of a header may have at most %d bytes: '%.*s...'",
                             FIELD_NAME_MAX, STOMP_QUOTE(header.name));
        fields_put_name(out, header.name);
        fields_put_text(out, header.value);
    }
    put_be32(out->data + start, (uint32_t)(out->length - start - sizeof(uint32_t)));
    return true;
}

static bool put_property(struct buffer *out, enum property property, struct slice value, struct error *error)
{
    const char *name = slice_chars(stomp_names[names[property]]);
    bool persistent = false;
    int64_t number = 0;
    bool is_valid;
    switch (property) {
    case PROPERTY_DELIVERY_MODE:
        is_valid = stomp_read_flag(value, name, &persistent, error);
        buffer_u8(out, persistent ? PERSISTENT : TRANSIENT);
        return is_valid;
    case PROPERTY_PRIORITY:
        is_valid = stomp_read_number(value, name, UINT8_MAX, &number, error);
        buffer_u8(out, (uint8_t)number);
        return is_valid;
    case PROPERTY_TIMESTAMP:
        is_valid = stomp_read_number(value, name, INT64_MAX, &number, error);
        buffer_be64(out, (uint64_t)number);
        return is_valid;
    default:
        buffer_u8(out, (uint8_t)value.length);
        buffer_append(out, value);
        return value.length <= PROPERTY_TEXT_MAX ||
               error_set(error, ERROR_LIMIT, "%s may have at most %d bytes, not %zu", name, PROPERTY_TEXT_MAX,
                         value.length);
    }
}

bool stomp_properties_read(struct stomp_frame *frame, struct slice *encoded, struct error *error)
{
    struct buffer *out = &frame->scratch;
    uint16_t present = 0;
    out->length = 0;
    buffer_be16(out, 0);
    for (enum property property = 0; property < PROPERTY_COUNT; property++) {
        enum stomp_name name = names[property];
        if (name != STOMP_OTHER_NAME && frame->known[name].data) {
            if (!put_property(out, property, frame->known[name], error))
                return false;
            present |= property_bit(property);
        } else if (property == PROPERTY_HEADERS && frame->others.count) {
            if (!put_headers(out, frame, error))
                return false;
            present |= property_bit(property);
        }
    }
    put_be16(out->data, present);
    *encoded = buffer_slice(out);
    return true;
}

/* MESSAGE */

static void write_property(struct connection *connection, enum stomp_version version, enum property property,
                           struct slice value)
{
    uint8_t digits[DECIMAL_MAX];
    struct input in = input_of(value);
    if (property == PROPERTY_REPLY_TO) {
        stomp_reply_to_write(connection, version, value);
        return;
    }
    if (property == PROPERTY_DELIVERY_MODE) {
        value = input_u8(&in) == PERSISTENT ? SLICE("true") : SLICE("false");
    } else if (property_fixed_size(property)) {
        uint64_t number = value.length == 1 ? input_u8(&in) : input_be64(&in);
        value = slice_of(digits, (size_t)(put_decimal(digits, number) - digits));
    }
    stomp_write_header(connection, version, stomp_names[names[property]], value);
}

/* `taken` has a bit for each `enum stomp_name` that a header may not have. */
static void write_headers(struct connection *connection, enum stomp_version version, struct slice headers,
                          uint32_t taken)
{
    struct input in = input_of(headers);
    for (struct field field; fields_next(&in, &field);) {
        struct slice name = stomp_trim(field.name); /* as some clients will read it */
        struct digits digits;
        struct slice text;
        if (name.length && !(taken & 1U << stomp_name_of(name)) && translate_value(&field, &digits, &text) &&
            (field.kind != FIELD_BYTES || slice_is_utf8(text)))
            stomp_write_header(connection, version, field.name, text);
    }
}

void stomp_properties_write(struct connection *connection, enum stomp_version version, struct slice encoded)
{
    uint32_t taken = (1U << STOMP_RESERVED_COUNT) - 1;
    struct slice headers = {0};
    struct properties_reader reader = properties_read(encoded);
    enum property property;
    for (struct slice value; properties_next(&reader, &property, &value);) {
        if (property == PROPERTY_HEADERS) {
            headers = value;
        } else if (names[property] != STOMP_OTHER_NAME) {
            write_property(connection, version, property, value);
            taken |= 1U << names[property];
        }
    }
    write_headers(connection, version, headers, taken);
}
