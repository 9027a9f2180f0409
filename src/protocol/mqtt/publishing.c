/* PUBLISH from the client, and the receipts of both directions. */
#include "protocol/mqtt/mapping.h"
#include "protocol/mqtt/sending.h"

static bool resolve_alias(struct mqtt_connection *mqtt, uint32_t alias, struct slice *topic,
                          struct mqtt_fault *fault)
{
    if (!alias || alias > MQTT_ALIASES_MAX)
        return mqtt_fail(fault, MQTT_BAD_ALIAS, "a Topic Alias must be from 1 to %d, not %u",
                         MQTT_ALIASES_MAX, alias);
    if (!mqtt->aliases)
        mqtt->aliases = memory_zeroed(MQTT_ALIASES_MAX * sizeof *mqtt->aliases);
    struct slice *known = &mqtt->aliases[alias - 1];
    if (topic->length) {
        slice_free(known);
        *known = slice_copy(*topic);
    }
    *topic = *known;
    return topic->length || mqtt_fail(fault, MQTT_PROTOCOL_ERROR, "Topic Alias %u has not been set", alias);
}

static bool refuse_topic(struct slice topic, struct mqtt_fault *fault)
{
    if (!mqtt_is_text(topic))
        return mqtt_fail(fault, MQTT_MALFORMED, "the topic of a PUBLISH must be UTF-8 without NUL");
    if (!topic.length)
        return mqtt_fail(fault, MQTT_PROTOCOL_ERROR, "the topic of a PUBLISH is empty");
    return mqtt_fail(fault, MQTT_BAD_TOPIC,
                     "only a filter may have + or #, and the topic of a PUBLISH is '%.*s'",
                     SLICE_ARGS(topic));
}

static bool decode_publish(struct mqtt_connection *mqtt, const struct mqtt_packet *packet,
                           struct mqtt_message *message, uint16_t *id, struct mqtt_fault *fault)
{
    struct input in = input_of(packet->body);
    message->qos = packet->flags >> MQTT_QOS_SHIFT & 3;
    message->retain = packet->flags & MQTT_FLAG_RETAIN;
    message->topic = mqtt_read_bytes(&in);
    *id = message->qos ? input_be16(&in) : 0;
    if (unlikely(message->qos > 2))
        return mqtt_fail(fault, MQTT_MALFORMED, "PUBLISH has QoS 3, and there are only 0, 1 and 2");
    if (!mqtt_read_properties(&in, mqtt->version, MQTT_PUBLISH, &message->properties, fault))
        return false;
    message->payload = input_rest(&in);
    if (unlikely(!input_ok(&in)))
        return mqtt_fail_malformed(fault, MQTT_PUBLISH);
    if (unlikely(message->qos && !*id))
        return mqtt_fail(fault, MQTT_PROTOCOL_ERROR, "PUBLISH has the packet id 0");
    if (unlikely(!message->qos && packet->flags & MQTT_FLAG_DUPLICATE && mqtt->version > MQTT_3_1))
        return mqtt_fail(fault, MQTT_PROTOCOL_ERROR, "PUBLISH has the DUP flag at QoS 0");
    if (unlikely(mqtt_has(&message->properties, MQTT_TOPIC_ALIAS)) &&
        !resolve_alias(mqtt, message->properties.values[MQTT_TOPIC_ALIAS].number, &message->topic, fault))
        return false;
    return likely(mqtt_is_topic(message->topic)) || refuse_topic(message->topic, fault);
}

static enum mqtt_type receipt_for(uint8_t qos)
{
    return qos == 1 ? MQTT_PUBACK : MQTT_PUBREC;
}

/* Only MQTT 5 can refuse a message, and only one that is acknowledged. Otherwise the connection ends. */
static bool refuse(struct mqtt_connection *mqtt, uint8_t qos, uint16_t id, const struct mqtt_fault *fault)
{
    if (mqtt->version < MQTT_5 || !qos)
        return false;
    mqtt_send_receipt(mqtt, receipt_for(qos), id, mqtt_fault_reason(fault), fault->error.text);
    return true;
}

bool mqtt_handle_publish(struct mqtt_connection *mqtt, const struct mqtt_packet *packet,
                         struct mqtt_fault *fault)
{
    struct mqtt_message source;
    uint16_t id;
    if (!decode_publish(mqtt, packet, &source, &id, fault))
        return false;
    struct message *message = mqtt_import(&mqtt->client, &source, fault);
    if (unlikely(!message))
        return false;
    struct publish_result result;
    bool published =
        session_publish(mqtt_session(mqtt), message, source.qos == 2 ? id : 0, &result, &fault->error);
    message_release(message);
    if (unlikely(!published))
        return refuse(mqtt, source.qos, id, fault);
    if (unlikely(result.slow_down))
        hold_slow_down(&mqtt->hold);
    if (!source.qos)
        return true;

    connection_await(mqtt->connection, result.position);
    if (unlikely(result.refused)) {
        error_format(&fault->error, ERROR_LIMIT, "a queue for '%.*s' is full and refuses messages",
                     SLICE_ARGS(source.topic));
        return refuse(mqtt, source.qos, id, fault);
    }
    mqtt_send_receipt(mqtt, receipt_for(source.qos), id, result.routed ? MQTT_SUCCESS : MQTT_NO_SUBSCRIBERS,
                      NULL);
    return true;
}

bool mqtt_handle_receipt(struct mqtt_connection *mqtt, const struct mqtt_packet *packet,
                         struct mqtt_fault *fault)
{
    struct session *session = mqtt_session(mqtt);
    struct input in = input_of(packet->body);
    uint16_t id = input_be16(&in);
    bool is_refusal = mqtt->version == MQTT_5 && in.left && input_u8(&in) >= MQTT_FAILURE;
    struct mqtt_properties properties;
    if (unlikely(in.left) && !mqtt_read_properties(&in, mqtt->version, packet->type, &properties, fault))
        return false;
    if (unlikely(!input_finished(&in)))
        return mqtt_fail_malformed(fault, packet->type);
    if (unlikely(!id))
        return mqtt_fail(fault, MQTT_PROTOCOL_ERROR, "%s has the packet id 0", mqtt_type_name(packet->type));

    if (packet->type == MQTT_PUBREL) {
        bool was_known = session_forget_id(session, id);
        connection_await(mqtt->connection, session_barrier(session));
        mqtt_send_receipt(mqtt, MQTT_PUBCOMP, id, was_known ? MQTT_SUCCESS : MQTT_UNKNOWN_ID, NULL);
    } else if (packet->type == MQTT_PUBCOMP) {
        session_take_answer(session, id, PARCEL_COMPLETED);
    } else if (unlikely(is_refusal)) {
        session_take_answer(session, id, PARCEL_REJECTED);
    } else if (packet->type == MQTT_PUBACK) {
        session_take_answer(session, id, PARCEL_ACKNOWLEDGED);
    } else if (!session_take_answer(session, id, PARCEL_RECEIVED)) {
        mqtt_send_receipt(mqtt, MQTT_PUBREL, id, MQTT_UNKNOWN_ID, NULL);
    }
    return true;
}
