/* The standard properties of a message. They are kept encoded, as AMQP 0-9-1 encodes those of its basic
 * class: 16 bits that say which are present, then their values in order. */
#pragma once

#include "base/buffer.h"
#include "base/input.h"

enum property {
    PROPERTY_CONTENT_TYPE,
    PROPERTY_CONTENT_ENCODING,
    PROPERTY_HEADERS,       /* fields */
    PROPERTY_DELIVERY_MODE, /* one byte: 2 is persistent */
    PROPERTY_PRIORITY,      /* one byte */
    PROPERTY_CORRELATION_ID,
    PROPERTY_REPLY_TO,
    PROPERTY_EXPIRATION, /* milliseconds, in decimal */
    PROPERTY_MESSAGE_ID,
    PROPERTY_TIMESTAMP, /* eight bytes, big-endian: seconds since 1970 */
    PROPERTY_TYPE,
    PROPERTY_USER_ID,
    PROPERTY_APP_ID,
    PROPERTY_CLUSTER_ID,
    PROPERTY_COUNT,
};

/* The length limit of every property but the headers. */
enum { PROPERTY_TEXT_MAX = 255 };

/* Decoded. It points at bytes that others own. Zeroed, it has no properties. */
struct properties {
    uint16_t present;
    struct slice values[PROPERTY_COUNT]; /* empty where absent */
};

static inline uint16_t property_bit(enum property property)
{
    return (uint16_t)(0x8000U >> property);
}

static inline bool properties_have(const struct properties *properties, enum property property)
{
    return properties->present & property_bit(property);
}

static inline void properties_set(struct properties *properties, enum property property, struct slice value)
{
    properties->present |= property_bit(property);
    properties->values[property] = value;
}

static inline void properties_remove(struct properties *properties, enum property property)
{
    properties->present &= (uint16_t)~property_bit(property);
    properties->values[property] = (struct slice){0};
}

/* False if they are malformed. It does not look inside the headers. */
bool properties_decode(struct slice encoded, struct properties *properties);

void properties_encode(const struct properties *properties, struct buffer *out);

/* The same into memory that has room for properties_size bytes. Returns the address after them. */
uint8_t *properties_put(uint8_t *to, const struct properties *properties);
size_t properties_size(const struct properties *properties);

/* One value out of well-formed properties, without decoding the rest. Its data is NULL if it is absent. */
struct slice properties_get(struct slice encoded, enum property property);

enum { PROPERTY_KNOWN_BITS = 0xFFFF << (16 - PROPERTY_COUNT) & 0xFFFF };

/* The size of a value that has no length before it, or else 0. */
static inline size_t property_fixed_size(enum property property)
{
    static const uint8_t sizes[PROPERTY_COUNT] = {
        [PROPERTY_DELIVERY_MODE] = 1, [PROPERTY_PRIORITY] = 1, [PROPERTY_TIMESTAMP] = 8};
    return sizes[property];
}

/* Goes through the properties that are present. They were well-formed if `in` has finished at the end. */
struct properties_reader {
    struct input in;
    uint16_t unread;
};

static inline struct properties_reader properties_read(struct slice encoded)
{
    struct properties_reader reader = {.in = input_of(encoded)};
    reader.unread = input_be16(&reader.in);
    if (unlikely(reader.unread & ~PROPERTY_KNOWN_BITS)) {
        input_fail(&reader.in);
        reader.unread = 0;
    }
    return reader;
}

static inline bool properties_next(struct properties_reader *reader, enum property *property,
                                   struct slice *value)
{
    if (!reader->unread)
        return false;
    *property = (enum property)(__builtin_clz(reader->unread) - 16);
    reader->unread ^= property_bit(*property);
    size_t length = property_fixed_size(*property);
    if (!length)
        length = *property == PROPERTY_HEADERS ? input_be32(&reader->in) : input_u8(&reader->in);
    *value = input_bytes(&reader->in, length);
    return input_ok(&reader->in);
}
