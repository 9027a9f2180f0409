#include "core/message/properties.h"

bool properties_decode(struct slice encoded, struct properties *properties)
{
    struct properties_reader reader = properties_read(encoded);
    *properties = (struct properties){.present = reader.unread};
    enum property property;
    for (struct slice value; properties_next(&reader, &property, &value);)
        properties->values[property] = value;
    return input_finished(&reader.in);
}

APART struct slice properties_get(struct slice encoded, enum property property)
{
    struct properties_reader reader = properties_read(encoded);
    struct slice value = {0};
    for (enum property found; reader.unread & property_bit(property);)
        properties_next(&reader, &found, &value);
    return value;
}

size_t properties_size(const struct properties *properties)
{
    size_t size = sizeof properties->present;
    for (enum property property = 0; property < PROPERTY_COUNT; property++) {
        if (!properties_have(properties, property))
            continue;
        size += properties->values[property].length;
        if (!property_fixed_size(property))
            size += property == PROPERTY_HEADERS ? sizeof(uint32_t) : sizeof(uint8_t);
    }
    return size;
}

uint8_t *properties_put(uint8_t *to, const struct properties *properties)
{
    to = put_be16(to, properties->present);
    for (enum property property = 0; property < PROPERTY_COUNT; property++) {
        if (!properties_have(properties, property))
            continue;
        struct slice value = properties->values[property];
        if (property_fixed_size(property)) {
            assert(value.length == property_fixed_size(property));
        } else if (property == PROPERTY_HEADERS) {
            to = put_be32(to, (uint32_t)value.length);
        } else {
            assert(value.length <= PROPERTY_TEXT_MAX);
            to = put_u8(to, (uint8_t)value.length);
        }
        to = slice_put(to, value);
    }
    return to;
}

void properties_encode(const struct properties *properties, struct buffer *out)
{
    buffer_commit(out, properties_put(buffer_reserve(out, properties_size(properties)), properties));
}
