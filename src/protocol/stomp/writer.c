#include "protocol/stomp/writer.h"

static const uint8_t escape_letters[256] = {
    ['\\'] = '\\', [':'] = 'c', ['\n'] = 'n', ['\r'] = 'r', ['\0'] = '0'};

static uint8_t *put_special(uint8_t *to, uint8_t byte, enum stomp_version version, bool in_name)
{
    if (version == STOMP_1_0 && (byte == '\\' || (byte == ':' && !in_name)))
        return put_u8(to, byte);
    /* An undefined escape is fatal to a client, so there the backslash is itself escaped. */
    if (version != STOMP_1_0 && (byte == '\0' || (byte == '\r' && version == STOMP_1_1)))
        to = put_u8(to, '\\');
    return put_u8(put_u8(to, '\\'), escape_letters[byte]);
}

static inline uint8_t *put_escaped(uint8_t *to, struct slice text, enum stomp_version version, bool in_name)
{
    for (size_t i = 0; i < text.length; i++) {
        uint8_t byte = text.data[i];
        to = unlikely(escape_letters[byte]) ? put_special(to, byte, version, in_name) : put_u8(to, byte);
    }
    return to;
}

uint8_t *stomp_put_value(uint8_t *to, struct slice value, enum stomp_version version)
{
    return put_escaped(to, value, version, false);
}

void stomp_write_header(struct connection *connection, enum stomp_version version, struct slice name,
                        struct slice value)
{
    uint8_t *at = connection_reserve(connection, STOMP_ESCAPED_MAX * (name.length + value.length) + 2);
    at = put_u8(put_escaped(at, name, version, true), ':');
    connection_commit(connection, put_u8(put_escaped(at, value, version, false), '\n'));
}
