#include "cluster/wire.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/input.h"

void wire_send(struct connection *connection, struct slice head, struct slice rest)
{
    uint8_t *at = connection_reserve(connection, sizeof(uint64_t) + head.length + rest.length);
    connection_commit(connection, slice_put(slice_put(put_le64(at, head.length + rest.length), head), rest));
}

bool wire_take(struct slice *bytes, struct slice *frame)
{
    struct input in = input_of(*bytes);
    *frame = input_bytes(&in, input_le64(&in));
    if (input_ok(&in))
        *bytes = input_rest(&in);
    return input_ok(&in);
}

void hello_write(const struct hello *hello, struct buffer *out)
{
    buffer_varint(out, hello->version);
    buffer_varint(out, hello->oldest_version);
    buffer_varint(out, hello->store_format);
    buffer_counted(out, slice_of_string(hello->release));
    buffer_counted(out, slice_of_string(hello->name.text));
    buffer_varint(out, hello->process);
    buffer_varint(out, hello->key_id);
    buffer_counted(out, slice_of_string(hello->address.host));
    buffer_varint(out, hello->address.port);
    buffer_varint(out, hello->port_count);
    for (const struct open_port *port = hello->ports; port < hello->ports + hello->port_count; port++) {
        buffer_counted(out, slice_of_string(port->name));
        buffer_varint(out, port->number);
        buffer_u8(out, port->has_tls);
    }
}

bool hello_read(struct hello *hello, struct slice bytes)
{
    struct input in = input_of(bytes);
    hello->version = input_varint(&in);
    hello->oldest_version = input_varint(&in);
    hello->store_format = input_varint(&in);
    struct slice release = input_counted(&in);
    struct slice name = input_counted(&in);
    hello->process = input_varint(&in);
    hello->key_id = input_varint(&in);
    struct slice host = input_counted(&in);
    hello->address.port = (uint16_t)input_varint(&in);
    hello->port_count = min_u64(input_varint(&in), OPEN_PORTS_MAX);
    for (struct open_port *port = hello->ports; port < hello->ports + hello->port_count; port++) {
        struct slice listener = input_counted(&in);
        snprintf(port->name, sizeof port->name, "%.*s", SLICE_ARGS(listener));
        port->number = (uint16_t)input_varint(&in);
        port->has_tls = input_u8(&in);
    }
    struct error unused;
    if (!input_ok(&in) || !node_name_parse(&hello->name, name, &unused))
        return false;
    snprintf(hello->release, sizeof hello->release, "%.*s", SLICE_ARGS(release));
    snprintf(hello->address.host, sizeof hello->address.host, "%.*s", SLICE_ARGS(host));
    return true;
}

bool hello_check(const struct hello *own, const struct hello *other, struct error *error)
{
    bool can_talk = own->oldest_version <= other->version && other->oldest_version <= own->version;
    if (can_talk && own->store_format == other->store_format)
        return true;
    return error_set(error, ERROR_CONFLICT,
                     "node '%s' runs headrace %s (protocol %" PRIu64 ", data format %" PRIu64
                     "), and node '%s' runs %s (protocol %" PRIu64 ", data format %" PRIu64
                     "), which cannot work together; upgrade the older one",
                     own->name.text, own->release, own->version, own->store_format, other->name.text,
                     other->release, other->version, other->store_format);
}
