#include "protocol/mqtt/sending.h"

#include "protocol/mqtt/mapping.h"
#include "protocol/outlet.h"

/* The return codes of a CONNACK before MQTT 5. */
enum { OLD_BAD_VERSION = 1, OLD_BAD_CLIENT_ID, OLD_UNAVAILABLE, OLD_BAD_LOGIN, OLD_NOT_AUTHORISED };

static uint8_t first_byte(enum mqtt_type type)
{
    return (uint8_t)(type << 4 | mqtt_fixed_flags(type));
}

static size_t with_length(size_t length)
{
    return mqtt_varint_size(length) + length;
}

static bool fits(const struct mqtt_connection *mqtt, size_t length)
{
    return length <= MQTT_LENGTH_MAX && 1 + with_length(length) <= mqtt->outgoing_size_max;
}

/* A sentence may quote any bytes, and may have been cut within a character. */
static uint8_t *put_reason(uint8_t *to, struct slice reason)
{
    uint8_t *text = put_be16(put_u8(to, MQTT_REASON_STRING), (uint16_t)reason.length);
    bool is_utf8 = slice_is_utf8(reason);
    for (size_t i = 0; i < reason.length; i++)
        text[i] = reason.data[i] < ' ' || (reason.data[i] >= 0x7F && !is_utf8) ? '?' : reason.data[i];
    return text + reason.length;
}

void mqtt_send_reply(struct mqtt_connection *mqtt, const struct mqtt_reply *reply)
{
    size_t length = reply->before.length + reply->after.length;
    size_t properties_length = reply->properties.length;
    struct slice reason = {0};
    if (reply->reason &&
        (mqtt->wants_reasons || reply->type == MQTT_CONNACK || reply->type == MQTT_DISCONNECT)) {
        size_t with_reason = properties_length + 1 + sizeof(uint16_t) + strlen(reply->reason);
        if (fits(mqtt, length + with_length(with_reason))) {
            reason = slice_of_string(reply->reason);
            properties_length = with_reason;
        }
    }
    if (mqtt->version == MQTT_5)
        length += with_length(properties_length);

    uint8_t *at = connection_reserve(mqtt->connection, MQTT_HEAD_MAX + length);
    at = slice_put(put_varint(put_u8(at, first_byte(reply->type)), length), reply->before);
    if (mqtt->version == MQTT_5) {
        at = slice_put(put_varint(at, properties_length), reply->properties);
        at = reason.data ? put_reason(at, reason) : at;
    }
    connection_commit(mqtt->connection, slice_put(at, reply->after));
}

void mqtt_send_receipt(struct mqtt_connection *mqtt, enum mqtt_type type, uint16_t id, enum mqtt_reason code,
                       const char *reason)
{
    if (likely(!code || mqtt->version < MQTT_5)) {
        uint8_t *at = connection_reserve(mqtt->connection, 2 + sizeof id);
        connection_commit(mqtt->connection, put_be16(put_u8(put_u8(at, first_byte(type)), sizeof id), id));
        return;
    }
    uint8_t fields[sizeof id + 1];
    put_u8(put_be16(fields, id), (uint8_t)code);
    mqtt_send_reply(mqtt, &(struct mqtt_reply){type, slice_of(fields, sizeof fields), .reason = reason});
}

/* 0 if there is none. */
static uint8_t old_return_code(enum mqtt_reason code)
{
    switch (code) {
    case MQTT_MALFORMED:
    case MQTT_PROTOCOL_ERROR:
        return 0;
    case MQTT_BAD_VERSION:
        return OLD_BAD_VERSION;
    case MQTT_BAD_CLIENT_ID:
        return OLD_BAD_CLIENT_ID;
    case MQTT_BAD_LOGIN:
        return OLD_BAD_LOGIN;
    case MQTT_NOT_AUTHORISED:
        return OLD_NOT_AUTHORISED;
    default:
        return OLD_UNAVAILABLE;
    }
}

void mqtt_send_fault(struct mqtt_connection *mqtt, const struct mqtt_fault *fault)
{
    enum mqtt_reason code = mqtt_fault_reason(fault);
    bool is_running = mqtt->phase == MQTT_RUNNING;
    uint8_t fields[] = {0, mqtt->version == MQTT_5 ? (uint8_t)code : old_return_code(code)};
    if (!mqtt->version || !fields[1] || (is_running && mqtt->version < MQTT_5))
        return;
    mqtt_send_reply(mqtt, &(struct mqtt_reply){is_running ? MQTT_DISCONNECT : MQTT_CONNACK,
                                               slice_after(slice_of(fields, sizeof fields), is_running),
                                               .reason = fault->error.text});
}

static inline bool send_publish(struct mqtt_connection *mqtt, const struct parcel *parcel,
                                struct slice properties)
{
    struct slice body = message_body(parcel->message);
    size_t fields = sizeof(uint16_t) + parcel->topic.length + (parcel->qos ? sizeof parcel->id : 0) +
                    (mqtt->version == MQTT_5 ? with_length(properties.length) : 0);
    if (unlikely(!parcel->topic.length || !fits(mqtt, fields + body.length)))
        return false;
    bool is_copied = body.length <= OUTLET_COPIED_BODY_MAX;
    unsigned flags = (parcel->duplicate ? MQTT_FLAG_DUPLICATE : 0) | parcel->qos << MQTT_QOS_SHIFT |
                     (parcel->retained ? MQTT_FLAG_RETAIN : 0);

    struct connection *connection = mqtt->connection;
    connection_await(connection, parcel->position);
    uint8_t *at = connection_reserve(connection, MQTT_HEAD_MAX + fields + (is_copied ? body.length : 0));
    at = put_varint(put_u8(at, (uint8_t)(first_byte(MQTT_PUBLISH) | flags)), fields + body.length);
    at =
        mqtt_export_topic(put_be16(at, (uint16_t)parcel->topic.length), parcel->topic, parcel->slashed_topic);
    if (parcel->qos)
        at = put_be16(at, parcel->id);
    if (mqtt->version == MQTT_5)
        at = slice_put(put_varint(at, properties.length), properties);
    connection_commit(connection, is_copied ? slice_put(at, body) : at);
    if (!is_copied)
        outlet_lend(connection, parcel->message, body);
    return true;
}

bool mqtt_send_publish(struct mqtt_connection *mqtt, const struct parcel *parcel)
{
    struct buffer properties = {0};
    if (mqtt->version == MQTT_5)
        mqtt_export_properties(parcel, broker_now(mqtt->client.broker), &properties);
    bool sent = send_publish(mqtt, parcel, buffer_slice(&properties));
    if (properties.data)
        buffer_free(&properties);
    return sent;
}
