/* What packets are made of.
 *
 *     one byte    the type in the high half, flags in the low
 *     1-4 bytes   the length of the rest, as a varint
 *     the rest    fields that depend on the type; in MQTT 5 properties are among them */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/input.h"

enum mqtt_version { MQTT_3_1 = 3, MQTT_3_1_1 = 4, MQTT_5 = 5 };

enum mqtt_type {
    MQTT_CONNECT = 1,
    MQTT_CONNACK,
    MQTT_PUBLISH,
    MQTT_PUBACK,
    MQTT_PUBREC,
    MQTT_PUBREL,
    MQTT_PUBCOMP,
    MQTT_SUBSCRIBE,
    MQTT_SUBACK,
    MQTT_UNSUBSCRIBE,
    MQTT_UNSUBACK,
    MQTT_PINGREQ,
    MQTT_PINGRESP,
    MQTT_DISCONNECT,
    MQTT_AUTH,
};

enum { MQTT_FLAG_RETAIN = 1, MQTT_QOS_SHIFT = 1, MQTT_FLAG_DUPLICATE = 8 };
enum { MQTT_HEAD_MAX = 5, MQTT_LENGTH_MAX = (1 << 28) - 1, MQTT_STRING_MAX = 65535 };

/* The reason codes of MQTT 5. */
enum mqtt_reason {
    MQTT_SUCCESS = 0,
    MQTT_NO_SUBSCRIBERS = 0x10,
    MQTT_NO_SUBSCRIPTION = 0x11,
    MQTT_FAILURE = 0x80, /* this and all above it */
    MQTT_MALFORMED = 0x81,
    MQTT_PROTOCOL_ERROR = 0x82,
    MQTT_IMPLEMENTATION_ERROR = 0x83,
    MQTT_BAD_VERSION = 0x84,
    MQTT_BAD_CLIENT_ID = 0x85,
    MQTT_BAD_LOGIN = 0x86,
    MQTT_NOT_AUTHORISED = 0x87,
    MQTT_SHUTTING_DOWN = 0x8B,
    MQTT_BAD_AUTHENTICATION_METHOD = 0x8C,
    MQTT_TAKEN_OVER = 0x8E,
    MQTT_BAD_FILTER = 0x8F,
    MQTT_BAD_TOPIC = 0x90,
    MQTT_UNKNOWN_ID = 0x92,
    MQTT_BAD_ALIAS = 0x94,
    MQTT_TOO_LARGE = 0x95,
    MQTT_OVER_QUOTA = 0x97,
    MQTT_ADMINISTRATIVE_ACTION = 0x98,
};

/* A refusal. One that the core made has no `reason` of its own. */
struct mqtt_fault {
    enum mqtt_reason reason;
    struct error error;
};

/* Fills in the fault and is false. */
#define mqtt_fail(fault, code, ...)                                                                          \
    ((fault)->reason = (code), error_set(&(fault)->error, ERROR_INVALID, __VA_ARGS__))

enum mqtt_reason mqtt_fault_reason(const struct mqtt_fault *fault);

struct mqtt_packet {
    enum mqtt_type type;
    uint8_t flags;
    struct slice whole;
    struct slice body; /* after the length */
};

enum mqtt_packet_status {
    MQTT_PACKET_WHOLE,
    MQTT_PACKET_PARTIAL,
    MQTT_PACKET_BAD_LENGTH,
    MQTT_PACKET_TOO_LARGE
};

/* Looks at the packet that `bytes` begins with. One that is too large has its size in `whole.length`. */
static inline enum mqtt_packet_status mqtt_packet_peek(struct slice bytes, size_t size_max,
                                                       struct mqtt_packet *packet)
{
    size_t length = 0;
    size_t head = 1;
    do {
        if (unlikely(head == MQTT_HEAD_MAX))
            return MQTT_PACKET_BAD_LENGTH;
        if (unlikely(head >= bytes.length))
            return MQTT_PACKET_PARTIAL;
        length |= (size_t)(bytes.data[head] & 0x7F) << 7 * (head - 1);
    } while (bytes.data[head++] & 0x80);
    *packet = (struct mqtt_packet){(enum mqtt_type)(bytes.data[0] >> 4), bytes.data[0] & 0x0F,
                                   slice_of(bytes.data, head + length), slice_of(bytes.data + head, length)};
    if (unlikely(head + length > size_max))
        return MQTT_PACKET_TOO_LARGE;
    return likely(head + length <= bytes.length) ? MQTT_PACKET_WHOLE : MQTT_PACKET_PARTIAL;
}

const char *mqtt_type_name(enum mqtt_type type);

/* The flags that any packet but PUBLISH must have. */
static inline uint8_t mqtt_fixed_flags(enum mqtt_type type)
{
    return type == MQTT_PUBREL || type == MQTT_SUBSCRIBE || type == MQTT_UNSUBSCRIBE ? 2 : 0;
}

static inline size_t mqtt_varint_size(size_t value)
{
    return value < 1 << 7 ? 1 : value < 1 << 14 ? 2 : value < 1 << 21 ? 3 : 4;
}

/* Strings */

/* UTF-8 without NUL, and short enough for a string. */
bool mqtt_is_text(struct slice text);

/* Text that is not empty and has no wildcard. */
bool mqtt_is_topic(struct slice topic);

static inline struct slice mqtt_read_bytes(struct input *in)
{
    return input_bytes(in, input_be16(in));
}

/* The input fails if it is not text. */
struct slice mqtt_read_text(struct input *in);

static inline void mqtt_put_bytes(struct buffer *out, struct slice bytes)
{
    buffer_be16(out, (uint16_t)bytes.length);
    buffer_append(out, bytes);
}

/* Properties */

enum mqtt_property {
    MQTT_PAYLOAD_FORMAT = 1,
    MQTT_MESSAGE_EXPIRY = 2,
    MQTT_CONTENT_TYPE = 3,
    MQTT_RESPONSE_TOPIC = 8,
    MQTT_CORRELATION_DATA = 9,
    MQTT_SUBSCRIPTION_ID = 11,
    MQTT_SESSION_EXPIRY = 17,
    MQTT_ASSIGNED_CLIENT_ID = 18,
    MQTT_AUTHENTICATION_METHOD = 21,
    MQTT_AUTHENTICATION_DATA = 22,
    MQTT_WANTS_PROBLEM_INFORMATION = 23,
    MQTT_WILL_DELAY = 24,
    MQTT_WANTS_RESPONSE_INFORMATION = 25,
    MQTT_SERVER_REFERENCE = 28,
    MQTT_REASON_STRING = 31,
    MQTT_RECEIVE_MAXIMUM = 33,
    MQTT_TOPIC_ALIAS_MAXIMUM = 34,
    MQTT_TOPIC_ALIAS = 35,
    MQTT_USER_PROPERTY = 38,
    MQTT_MAXIMUM_PACKET_SIZE = 39,
    MQTT_PROPERTY_END,
};

/* Stands for the packet's type where properties are a will's. */
#define MQTT_WILL ((enum mqtt_type)0)

/* Checked, and pointing into their packet. A value is set only if its bit in `present` is. */
struct mqtt_properties {
    uint64_t present;
    struct slice encoded;
    union {
        uint32_t number;
        struct slice bytes;
    } values[MQTT_PROPERTY_END];
};

static inline bool mqtt_has(const struct mqtt_properties *properties, enum mqtt_property property)
{
    return properties->present >> property & 1;
}

static inline uint32_t mqtt_number(const struct mqtt_properties *properties, enum mqtt_property property,
                                   uint32_t otherwise)
{
    return mqtt_has(properties, property) ? properties->values[property].number : otherwise;
}

bool mqtt_decode_properties(struct input *in, enum mqtt_type type, struct mqtt_properties *properties,
                            struct mqtt_fault *fault);

/* Before MQTT 5 there are none to read. */
static inline bool mqtt_read_properties(struct input *in, enum mqtt_version version, enum mqtt_type type,
                                        struct mqtt_properties *properties, struct mqtt_fault *fault)
{
    properties->present = 0;
    properties->encoded = (struct slice){0};
    return version < MQTT_5 || mqtt_decode_properties(in, type, properties, fault);
}

/* Goes through the user properties in `encoded`. False at the end. */
bool mqtt_next_user_property(struct input *encoded, struct slice *name, struct slice *value);

/* These write the property's id and its value. */
void mqtt_put_number_property(struct buffer *out, enum mqtt_property property, uint32_t value);
void mqtt_put_bytes_property(struct buffer *out, enum mqtt_property property, struct slice value);

/* The fault of a packet whose fields do not add up. False. */
bool mqtt_fail_malformed(struct mqtt_fault *fault, enum mqtt_type type);
