#include "protocol/stomp/destination.h"

#include "protocol/translate.h"

static const struct slice topic_exchange = SLICE_INIT("amq.topic");
static const struct slice encoded_slash = SLICE_INIT("%2F");

static bool take_prefix(struct slice *text, struct slice prefix)
{
    if (!slice_starts_with(*text, prefix))
        return false;
    *text = slice_after(*text, prefix.length);
    return true;
}

static bool decode_name(struct slice *name, uint8_t decoded[STOMP_KEY_MAX], struct error *error)
{
    size_t length = 0;
    for (struct slice rest = *name; rest.length; length++) {
        if (unlikely(length == STOMP_KEY_MAX))
            return error_set(error, ERROR_LIMIT, "a name or a key may have at most %d bytes", STOMP_KEY_MAX);
        if (unlikely(rest.data[0] == '/'))
            return error_set(error, ERROR_INVALID,
                             "write a slash in a name as %%2F, and separate a topic's levels with dots");
        if (unlikely(rest.data[0] == '%') && take_prefix(&rest, encoded_slash)) {
            decoded[length] = '/';
        } else {
            decoded[length] = rest.data[0];
            rest = slice_after(rest, 1);
        }
    }
    *name = slice_of(decoded, length);
    return true;
}

static bool parse(struct stomp_destination *destination, struct slice text, struct error *error)
{
    bool may_lack_key = false;
    if (!slice_is_utf8(text))
        return error_set(error, ERROR_INVALID, "it is not UTF-8");
    destination->exchange = (struct slice){0};
    if (stomp_destination_declares(text)) {
        take_prefix(&text, SLICE("/queue/"));
        destination->kind = STOMP_TO_QUEUE;
    } else if (take_prefix(&text, SLICE("/topic/"))) {
        destination->kind = STOMP_TO_EXCHANGE;
        destination->exchange = topic_exchange;
    } else if (take_prefix(&text, SLICE("/exchange/"))) {
        destination->kind = STOMP_TO_EXCHANGE;
        slice_cut(&text, '/', &destination->exchange);
        may_lack_key = destination->exchange.length > 0;
        if (!decode_name(&destination->exchange, destination->decoded[0], error))
            return false;
    } else if (take_prefix(&text, SLICE("/amq/queue/")) ||
               take_prefix(&text, SLICE(STOMP_REPLY_QUEUE_PREFIX))) {
        destination->kind = STOMP_TO_EXISTING_QUEUE;
    } else if (slice_starts_with(text, SLICE(STOMP_TEMP_QUEUE_PREFIX))) {
        return error_set(error, ERROR_INVALID,
                         "a temporary queue is named only in reply-to, which also subscribes to it");
    } else {
        return error_set(error, ERROR_INVALID,
                         "it must begin with /queue/, /topic/, /exchange/, /amq/queue/ or /reply-queue/");
    }
    destination->key = text;
    if (!text.length && !may_lack_key)
        return error_set(error, ERROR_INVALID, "the name is missing");
    return decode_name(&destination->key, destination->decoded[1], error);
}

bool stomp_destination_read(struct stomp_destination *destination, const struct stomp_frame *frame,
                            struct error *error)
{
    struct slice text = frame->known[STOMP_DESTINATION];
    return stomp_frame_require(frame, text, "destination", error) &&
           (parse(destination, text, error) ||
            error_prefix(error, "destination '%.*s': ", STOMP_QUOTE(text)));
}

static uint8_t *put_name(uint8_t *to, struct slice name, enum stomp_version version)
{
    struct slice part;
    while (slice_cut(&name, '/', &part))
        to = slice_put(stomp_put_value(to, part, version), encoded_slash);
    return stomp_put_value(to, part, version);
}

static void write_address(struct connection *connection, enum stomp_version version, struct slice exchange,
                          struct slice key)
{
    uint8_t *at = connection_reserve(connection, sizeof "destination:/exchange//\n" +
                                                     STOMP_ESCAPED_MAX * (exchange.length + key.length));
    if (!exchange.length) {
        at = slice_put(at, SLICE("destination:/queue/"));
    } else if (key.length && slice_equal(exchange, topic_exchange)) {
        at = slice_put(at, SLICE("destination:/topic/"));
    } else {
        at = put_name(slice_put(at, SLICE("destination:/exchange/")), exchange, version);
        at = key.length ? put_u8(at, '/') : at;
    }
    connection_commit(connection, put_u8(put_name(at, key, version), '\n'));
}

void stomp_destination_write(struct connection *connection, enum stomp_version version,
                             const struct message *message)
{
    if (likely(!(message->flags & MESSAGE_SLASHED_KEY))) {
        write_address(connection, version, message_exchange(message), message_key(message));
        return;
    }
    struct buffer key = {0};
    buffer_commit(&key,
                  translate_separators(buffer_reserve(&key, message->key_length), message_key(message)));
    write_address(connection, version, message_exchange(message), buffer_slice(&key));
    buffer_free(&key);
}

void stomp_reply_to_write(struct connection *connection, enum stomp_version version, struct slice reply_to)
{
    if (!reply_to.length || reply_to.data[0] == '/') {
        stomp_write_header(connection, version, stomp_names[STOMP_REPLY_TO], reply_to);
        return;
    }
    struct slice start = SLICE("reply-to:" STOMP_REPLY_QUEUE_PREFIX);
    uint8_t *at = connection_reserve(connection, start.length + STOMP_ESCAPED_MAX * reply_to.length + 1);
    connection_commit(connection, put_u8(put_name(slice_put(at, start), reply_to, version), '\n'));
}
