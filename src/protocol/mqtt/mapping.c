#include "protocol/mqtt/mapping.h"

#include <inttypes.h>
#include <stdio.h>

#include "protocol/translate.h"

/* The first two are RabbitMQ's. */
#define REPLY_TOPIC_HEADER "x-reply-to-topic"
#define CORRELATION_HEADER "x-correlation-id"
#define CONTENT_TYPE_HEADER "x-content-type"
/* An array of name and value, for a user property whose name cannot be a header's. */
#define USER_PROPERTY_HEADER "x-mqtt-user-property"

enum { EXPIRY_SECONDS_MAX = 10 * 365 * 24 * 3600 };

/* From MQTT */

static bool is_short_text(struct slice bytes)
{
    return bytes.length <= PROPERTY_TEXT_MAX && mqtt_is_text(bytes);
}

static bool can_name_header(struct slice name)
{
    static const struct slice taken[] = {SLICE_INIT(REPLY_TOPIC_HEADER),
                                         SLICE_INIT(CORRELATION_HEADER),
                                         SLICE_INIT(CONTENT_TYPE_HEADER),
                                         SLICE_INIT(USER_PROPERTY_HEADER),
                                         SLICE_INIT("CC"),
                                         SLICE_INIT("BCC")};
    for (size_t i = 0; i < count_of(taken); i++) {
        if (slice_equal(name, taken[i]))
            return false;
    }
    return name.length <= FIELD_NAME_MAX;
}

static void import_user_properties(const struct mqtt_properties *source, struct buffer *headers)
{
    struct input in = input_of(source->encoded);
    for (struct slice name, value; mqtt_next_user_property(&in, &name, &value);) {
        if (can_name_header(name)) {
            fields_put_name(headers, name);
            fields_put_text(headers, value);
            continue;
        }
        fields_put_name(headers, SLICE(USER_PROPERTY_HEADER));
        size_t pair = fields_begin_array(headers);
        fields_put_text(headers, name);
        fields_put_text(headers, value);
        fields_end(headers, pair);
    }
}

static void import_response_topic(struct slice topic, struct properties *properties, struct buffer *headers)
{
    fields_add_text(headers, REPLY_TOPIC_HEADER, topic);
    translate_separators(headers->data + headers->length - topic.length, topic);
    if (!slice_starts_with(topic, SLICE(MQTT_QUEUE_PREFIX)))
        return;
    struct slice queue = slice_after(topic, strlen(MQTT_QUEUE_PREFIX));
    if (is_short_text(queue) && !slice_is(queue, DIRECT_REPLY_TO))
        properties_set(properties, PROPERTY_REPLY_TO, queue);
}

static void import_properties(const struct mqtt_properties *source, struct slice delivery_mode,
                              struct buffer *out)
{
    struct properties properties = {0};
    struct buffer headers = {0};
    properties_set(&properties, PROPERTY_DELIVERY_MODE, delivery_mode);
    import_user_properties(source, &headers);
    if (mqtt_has(source, MQTT_RESPONSE_TOPIC))
        import_response_topic(source->values[MQTT_RESPONSE_TOPIC].bytes, &properties, &headers);
    if (mqtt_has(source, MQTT_CONTENT_TYPE)) {
        struct slice type = source->values[MQTT_CONTENT_TYPE].bytes;
        if (is_short_text(type)) {
            properties_set(&properties, PROPERTY_CONTENT_TYPE, type);
        } else {
            fields_add_text(&headers, CONTENT_TYPE_HEADER, type);
        }
    }
    if (mqtt_has(source, MQTT_CORRELATION_DATA)) {
        struct slice data = source->values[MQTT_CORRELATION_DATA].bytes;
        if (is_short_text(data)) {
            properties_set(&properties, PROPERTY_CORRELATION_ID, data);
        } else {
            fields_put_name(&headers, SLICE(CORRELATION_HEADER));
            fields_put_bytes(&headers, data);
        }
    }
    struct digits digits;
    if (mqtt_has(source, MQTT_MESSAGE_EXPIRY)) {
        uint64_t seconds = min_u64(source->values[MQTT_MESSAGE_EXPIRY].number, EXPIRY_SECONDS_MAX);
        snprintf(digits.text, sizeof digits.text, "%" PRIu64, seconds * 1000);
        properties_set(&properties, PROPERTY_EXPIRATION, slice_of_string(digits.text));
    }
    if (headers.length)
        properties_set(&properties, PROPERTY_HEADERS, buffer_slice(&headers));
    properties_encode(&properties, out);
    buffer_free(&headers);
}

static bool check(const struct client *client, const struct mqtt_message *source, struct mqtt_fault *fault)
{
    const struct mqtt_properties *properties = &source->properties;
    if (unlikely(mqtt_has(properties, MQTT_RESPONSE_TOPIC)) &&
        !mqtt_is_topic(properties->values[MQTT_RESPONSE_TOPIC].bytes))
        return mqtt_fail(fault, MQTT_PROTOCOL_ERROR,
                         "a Response Topic may be neither empty nor have wildcards");
    if (unlikely(slice_is(source->topic, MQTT_QUEUE_PREFIX)))
        return mqtt_fail(fault, MQTT_BAD_TOPIC, "the name of a queue must follow " MQTT_QUEUE_PREFIX);
    if (likely(publish_check_size(client, source->payload.length, &fault->error)))
        return true;
    fault->reason = MQTT_TOO_LARGE;
    return false;
}

struct message *mqtt_import(const struct client *client, const struct mqtt_message *source,
                            struct mqtt_fault *fault)
{
    if (!check(client, source, fault))
        return NULL;
    uint8_t plain[sizeof(uint16_t) + 1];
    uint8_t *mode = put_be16(plain, property_bit(PROPERTY_DELIVERY_MODE));
    *mode = source->qos ? 2 : 1;
    struct message_parts parts = {
        .exchange = SLICE(TOPIC_EXCHANGE),
        .key = source->topic,
        .slashed_key = true,
        .properties = slice_of(plain, sizeof plain),
        .body = source->payload,
    };
    if (unlikely(slice_starts_with(source->topic, SLICE(MQTT_QUEUE_PREFIX)))) {
        parts.exchange = SLICE("");
        parts.key = slice_after(source->topic, strlen(MQTT_QUEUE_PREFIX));
        parts.slashed_key = false;
    }
    struct buffer properties = {0};
    if (unlikely(source->properties.present)) {
        import_properties(&source->properties, slice_of(mode, 1), &properties);
        parts.properties = buffer_slice(&properties);
    }
    struct message *message = message_create(&client->broker->pool, &parts, &fault->error);
    if (unlikely(properties.data))
        buffer_free(&properties);
    if (likely(message))
        message->flags |= (source->retain ? MESSAGE_RETAINED : 0) |
                          (source->qos == 2 ? MESSAGE_EXACTLY_ONCE : 0) |
                          (mqtt_number(&source->properties, MQTT_PAYLOAD_FORMAT, 0) ? MESSAGE_TEXT_BODY : 0);
    return message;
}

/* To MQTT */

static void mend_topic(uint8_t *topic, size_t length)
{
    bool is_utf8 = slice_is_utf8(slice_of(topic, length));
    for (uint8_t *at = topic; at < topic + length; at++) {
        if (*at == '\0' || *at == '+' || *at == '#' || (*at >= 0x80 && !is_utf8))
            *at = '_';
    }
}

uint8_t *mqtt_export_topic(uint8_t *to, struct slice topic, bool slashed)
{
    uint8_t *end = likely(slashed) ? slice_put(to, topic) : translate_separators(to, topic);
    if (unlikely(!mqtt_is_topic(topic)))
        mend_topic(to, topic.length);
    return end;
}

static void export_user_property(struct slice name, const struct field *field, struct buffer *out)
{
    struct digits digits;
    struct slice value;
    if (translate_value(field, &digits, &value) && mqtt_is_text(name) && mqtt_is_text(value)) {
        mqtt_put_bytes_property(out, MQTT_USER_PROPERTY, name);
        mqtt_put_bytes(out, value);
    }
}

static void export_pair(struct slice items, struct buffer *out)
{
    struct input in = input_of(items);
    struct field name;
    struct field value;
    if (fields_next_item(&in, &name) && fields_next_item(&in, &value) && name.kind == FIELD_TEXT)
        export_user_property(name.bytes, &value, out);
}

/* The values of MQTT's properties that a header may hold. One that is absent has no data. */
struct found {
    struct slice reply_topic, correlation, content_type;
};

static void export_headers(const struct parcel *parcel, struct slice headers, struct found *found,
                           struct buffer *out)
{
    struct input in = input_of(headers);
    struct field field;
    if (parcel->hides_first_header)
        fields_next(&in, &field);
    while (fields_next(&in, &field)) {
        bool is_string = field.kind == FIELD_TEXT || field.kind == FIELD_BYTES;
        if (is_string && slice_is(field.name, REPLY_TOPIC_HEADER))
            found->reply_topic = field.bytes;
        else if (is_string && slice_is(field.name, CORRELATION_HEADER) && !found->correlation.data)
            found->correlation = field.bytes;
        else if (is_string && slice_is(field.name, CONTENT_TYPE_HEADER) && !found->content_type.data)
            found->content_type = field.bytes;
        else if (field.kind == FIELD_ARRAY && slice_is(field.name, USER_PROPERTY_HEADER))
            export_pair(field.bytes, out);
        else
            export_user_property(field.name, &field, out);
    }
}

static void export_response_topic(struct slice topic, struct slice queue, struct buffer *out)
{
    if (mqtt_is_topic(topic)) {
        mqtt_put_bytes_property(out, MQTT_RESPONSE_TOPIC, topic);
        translate_separators(out->data + out->length - topic.length, topic);
    } else if (mqtt_is_topic(queue)) {
        buffer_u8(out, MQTT_RESPONSE_TOPIC);
        buffer_be16(out, (uint16_t)(strlen(MQTT_QUEUE_PREFIX) + queue.length));
        buffer_append(out, SLICE(MQTT_QUEUE_PREFIX));
        buffer_append(out, queue);
    }
}

void mqtt_export_properties(const struct parcel *parcel, int64_t now, struct buffer *out)
{
    for (size_t i = 0; i < parcel->identifier_count; i++)
        mqtt_put_number_property(out, MQTT_SUBSCRIPTION_ID, parcel->identifiers[i]);
    if (parcel->message->flags & MESSAGE_TEXT_BODY)
        mqtt_put_number_property(out, MQTT_PAYLOAD_FORMAT, 1);
    if (parcel->expires != NEVER)
        mqtt_put_number_property(out, MQTT_MESSAGE_EXPIRY,
                                 (uint32_t)((max_i64(parcel->expires - now, 0) + 999) / 1000));
    if (likely(properties_read(parcel->properties).unread == property_bit(PROPERTY_DELIVERY_MODE)))
        return;

    struct properties properties;
    properties_decode(parcel->properties, &properties);
    struct found found = {.correlation = properties.values[PROPERTY_CORRELATION_ID],
                          .content_type = properties.values[PROPERTY_CONTENT_TYPE]};
    export_headers(parcel, properties.values[PROPERTY_HEADERS], &found, out);
    export_response_topic(found.reply_topic, properties.values[PROPERTY_REPLY_TO], out);
    if (found.correlation.data && found.correlation.length <= MQTT_STRING_MAX)
        mqtt_put_bytes_property(out, MQTT_CORRELATION_DATA, found.correlation);
    if (found.content_type.data && mqtt_is_text(found.content_type))
        mqtt_put_bytes_property(out, MQTT_CONTENT_TYPE, found.content_type);
}
