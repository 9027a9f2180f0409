#include "protocol/mqtt/packet.h"

enum mqtt_reason mqtt_fault_reason(const struct mqtt_fault *fault)
{
    if (fault->reason)
        return fault->reason;
    switch (fault->error.kind) {
    case ERROR_DENIED:
        return MQTT_NOT_AUTHORISED;
    case ERROR_LIMIT:
    case ERROR_DISK_FULL:
        return MQTT_OVER_QUOTA;
    default:
        return MQTT_IMPLEMENTATION_ERROR;
    }
}

const char *mqtt_type_name(enum mqtt_type type)
{
    static const char *const names[] = {"a packet of type 0",
                                        "CONNECT",
                                        "CONNACK",
                                        "PUBLISH",
                                        "PUBACK",
                                        "PUBREC",
                                        "PUBREL",
                                        "PUBCOMP",
                                        "SUBSCRIBE",
                                        "SUBACK",
                                        "UNSUBSCRIBE",
                                        "UNSUBACK",
                                        "PINGREQ",
                                        "PINGRESP",
                                        "DISCONNECT",
                                        "AUTH"};
    return names[type];
}

bool mqtt_fail_malformed(struct mqtt_fault *fault, enum mqtt_type type)
{
    return mqtt_fail(
        fault, MQTT_MALFORMED,
        "%s is malformed: its fields do not fit its length, or a string is not UTF-8 without NUL",
        mqtt_type_name(type));
}

/* Strings */

bool mqtt_is_text(struct slice text)
{
    return text.length <= MQTT_STRING_MAX && !memchr(slice_chars(text), '\0', text.length) &&
           slice_is_utf8(text);
}

/* Whether any of the eight bytes is NUL, a wildcard or beyond ASCII. */
static bool has_special_byte(const uint8_t *bytes)
{
    const uint64_t ones = 0x0101010101010101U;
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    /* Among ASCII bytes, taking one from each sets a top bit only if one of them is zero. */
    return (word | (word - ones) | ((word ^ ones * '+') - ones) | ((word ^ ones * '#') - ones)) & ones << 7;
}

/* Each message has its topic checked on the way in and on the way out, and nearly all are like this. */
static bool is_plain_topic(struct slice topic)
{
    enum { WORD = sizeof(uint64_t) };
    if (topic.length < WORD) {
        uint8_t padded[WORD] = {'a', 'a', 'a', 'a', 'a', 'a', 'a', 'a'};
        slice_put(padded, topic);
        return !has_special_byte(padded);
    }
    for (size_t i = 0; i + WORD < topic.length; i += WORD) {
        if (has_special_byte(topic.data + i))
            return false;
    }
    return !has_special_byte(topic.data + topic.length - WORD);
}

bool mqtt_is_topic(struct slice topic)
{
    if (unlikely(!topic.length || topic.length > MQTT_STRING_MAX))
        return false;
    return likely(is_plain_topic(topic)) || (mqtt_is_text(topic) && !memchr(topic.data, '+', topic.length) &&
                                             !memchr(topic.data, '#', topic.length));
}

struct slice mqtt_read_text(struct input *in)
{
    struct slice text = mqtt_read_bytes(in);
    if (!mqtt_is_text(text))
        input_fail(in);
    return text;
}

/* Properties */

enum kind { UNKNOWN, FLAG, TWO_BYTES, FOUR_BYTES, VARINT, TEXT, BYTES, PAIR };

#define IN(type) (1U << MQTT_##type)
#define IN_MESSAGES (IN(PUBLISH) | IN(WILL))
#define IN_RECEIPTS (IN(PUBACK) | IN(PUBREC) | IN(PUBREL) | IN(PUBCOMP))

static const struct property_type {
    const char *name;
    enum kind kind;
    unsigned packets; /* in which a client may send it */
    bool never_zero;
} property_types[MQTT_PROPERTY_END] = {
    [MQTT_PAYLOAD_FORMAT] = {"Payload Format Indicator", FLAG, .packets = IN_MESSAGES},
    [MQTT_MESSAGE_EXPIRY] = {"Message Expiry Interval", FOUR_BYTES, .packets = IN_MESSAGES},
    [MQTT_CONTENT_TYPE] = {"Content Type", TEXT, .packets = IN_MESSAGES},
    [MQTT_RESPONSE_TOPIC] = {"Response Topic", TEXT, .packets = IN_MESSAGES},
    [MQTT_CORRELATION_DATA] = {"Correlation Data", BYTES, .packets = IN_MESSAGES},
    [MQTT_SUBSCRIPTION_ID] = {"Subscription Identifier", VARINT, IN(SUBSCRIBE), .never_zero = true},
    [MQTT_SESSION_EXPIRY] = {"Session Expiry Interval", FOUR_BYTES, .packets = IN(CONNECT) | IN(DISCONNECT)},
    [MQTT_ASSIGNED_CLIENT_ID] = {"Assigned Client Identifier", TEXT, .packets = 0},
    [MQTT_AUTHENTICATION_METHOD] = {"Authentication Method", TEXT, .packets = IN(CONNECT)},
    [MQTT_AUTHENTICATION_DATA] = {"Authentication Data", BYTES, .packets = IN(CONNECT)},
    [MQTT_WANTS_PROBLEM_INFORMATION] = {"Request Problem Information", FLAG, .packets = IN(CONNECT)},
    [MQTT_WILL_DELAY] = {"Will Delay Interval", FOUR_BYTES, .packets = IN(WILL)},
    [MQTT_WANTS_RESPONSE_INFORMATION] = {"Request Response Information", FLAG, .packets = IN(CONNECT)},
    [MQTT_SERVER_REFERENCE] = {"Server Reference", TEXT, .packets = IN(DISCONNECT)},
    [MQTT_REASON_STRING] = {"Reason String", TEXT, .packets = IN_RECEIPTS | IN(DISCONNECT)},
    [MQTT_RECEIVE_MAXIMUM] = {"Receive Maximum", TWO_BYTES, IN(CONNECT), .never_zero = true},
    [MQTT_TOPIC_ALIAS_MAXIMUM] = {"Topic Alias Maximum", TWO_BYTES, .packets = IN(CONNECT)},
    [MQTT_TOPIC_ALIAS] = {"Topic Alias", TWO_BYTES, .packets = IN(PUBLISH)},
    [MQTT_USER_PROPERTY] = {"User Property", PAIR, .packets = ~0U},
    [MQTT_MAXIMUM_PACKET_SIZE] = {"Maximum Packet Size", FOUR_BYTES, IN(CONNECT), .never_zero = true},
};

static uint32_t read_varint(struct input *in)
{
    size_t left = in->left;
    uint64_t value = input_varint(in);
    if (left - in->left >= MQTT_HEAD_MAX)
        input_fail(in);
    return (uint32_t)value;
}

static uint32_t read_number(struct input *in, enum kind kind)
{
    return kind == FLAG         ? input_u8(in)
           : kind == TWO_BYTES  ? input_be16(in)
           : kind == FOUR_BYTES ? input_be32(in)
                                : read_varint(in);
}

static bool decode_property(struct input *in, enum mqtt_type type, struct mqtt_properties *properties,
                            struct mqtt_fault *fault)
{
    enum mqtt_property id = (enum mqtt_property)input_u8(in);
    const char *place = type == MQTT_WILL ? "a will" : mqtt_type_name(type);
    if (id >= MQTT_PROPERTY_END || !(property_types[id].packets >> type & 1))
        return mqtt_fail(fault, id == MQTT_SUBSCRIPTION_ID ? MQTT_PROTOCOL_ERROR : MQTT_MALFORMED,
                         "a client may not put property %u into %s", id, place);
    const struct property_type *known = &property_types[id];
    if (known->kind != PAIR && mqtt_has(properties, id))
        return mqtt_fail(fault, MQTT_PROTOCOL_ERROR, "%s has the property %s twice", place, known->name);
    properties->present |= (uint64_t)1 << id;
    if (known->kind == PAIR)
        mqtt_read_text(in);
    if (known->kind >= TEXT) {
        properties->values[id].bytes = known->kind == BYTES ? mqtt_read_bytes(in) : mqtt_read_text(in);
        return true;
    }
    uint32_t number = properties->values[id].number = read_number(in, known->kind);
    if (input_ok(in) && (number ? known->kind == FLAG && number > 1 : known->never_zero))
        return mqtt_fail(fault, MQTT_PROTOCOL_ERROR, "the property %s cannot be %u", known->name, number);
    return true;
}

bool mqtt_decode_properties(struct input *in, enum mqtt_type type, struct mqtt_properties *properties,
                            struct mqtt_fault *fault)
{
    properties->encoded = input_bytes(in, read_varint(in));
    struct input block = input_of(properties->encoded);
    while (block.left) {
        if (!decode_property(&block, type, properties, fault))
            return false;
    }
    return (input_ok(in) && input_ok(&block)) ||
           mqtt_fail_malformed(fault, type == MQTT_WILL ? MQTT_CONNECT : type);
}

bool mqtt_next_user_property(struct input *encoded, struct slice *name, struct slice *value)
{
    while (encoded->left) {
        enum kind kind = property_types[input_u8(encoded)].kind;
        if (kind == PAIR) {
            *name = mqtt_read_bytes(encoded);
            *value = mqtt_read_bytes(encoded);
            return true;
        }
        if (kind >= TEXT)
            mqtt_read_bytes(encoded);
        else
            read_number(encoded, kind);
    }
    return false;
}

void mqtt_put_number_property(struct buffer *out, enum mqtt_property property, uint32_t value)
{
    enum kind kind = property_types[property].kind;
    buffer_u8(out, (uint8_t)property);
    if (kind == TWO_BYTES)
        buffer_be16(out, (uint16_t)value);
    else if (kind == FOUR_BYTES)
        buffer_be32(out, value);
    else
        buffer_varint(out, value);
}

void mqtt_put_bytes_property(struct buffer *out, enum mqtt_property property, struct slice value)
{
    buffer_u8(out, (uint8_t)property);
    mqtt_put_bytes(out, value);
}
