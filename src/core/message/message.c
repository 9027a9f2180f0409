#include "core/message/message.h"

#include <inttypes.h>

#define TIME_TO_LIVE_MAX INT64_C(315360000000) /* ten years */

enum { DELIVERY_MODE_PERSISTENT = 2, STORED_HEAD_MAX = 7 * VARINT_MAX + 1 };
enum { KEPT_FLAGS = MESSAGE_SLASHED_KEY | MESSAGE_RETAINED | MESSAGE_EXACTLY_ONCE | MESSAGE_TEXT_BODY };

/* What one pass over the properties finds. */
struct summary {
    uint16_t flags;
    uint8_t priority;
    bool malformed;
    uint32_t copies;
};

static void summarise_copies(struct summary *summary, const struct field *header)
{
    summary->flags |= MESSAGE_COPIED;
    if (header->kind != FIELD_ARRAY)
        return;
    struct input keys = input_of(header->bytes);
    for (struct field key; fields_next_item(&keys, &key);)
        summary->copies++;
}

APART static void summarise_headers(struct summary *summary, struct slice headers)
{
    struct input in = input_of(headers);
    for (struct field header; fields_next(&in, &header);) {
        summary->malformed |= !field_contents_valid(&header);
        if (slice_is(header.name, "x-group-id")) {
            summary->flags |= MESSAGE_GROUPED;
        } else if (slice_is(header.name, "x-delay")) {
            summary->flags |= MESSAGE_DELAYED;
        } else if (slice_is(header.name, "CC") || slice_is(header.name, "BCC")) {
            summarise_copies(summary, &header);
        }
    }
    summary->malformed |= !input_ok(&in);
}

static struct summary summarise(struct slice properties)
{
    struct summary summary = {0};
    struct properties_reader reader = properties_read(properties);
    enum property property;
    for (struct slice value; properties_next(&reader, &property, &value);) {
        switch (property) {
        case PROPERTY_HEADERS:
            summarise_headers(&summary, value);
            break;
        case PROPERTY_DELIVERY_MODE:
            summary.flags |= value.data[0] == DELIVERY_MODE_PERSISTENT ? MESSAGE_PERSISTENT : 0;
            break;
        case PROPERTY_PRIORITY:
            summary.priority = value.data[0];
            summary.flags |= summary.priority ? MESSAGE_PRIORITISED : 0;
            break;
        case PROPERTY_REPLY_TO:
            summary.flags |= slice_is(value, DIRECT_REPLY_TO) ? MESSAGE_WANTS_REPLY : 0;
            break;
        case PROPERTY_EXPIRATION:
            summary.flags |= MESSAGE_EXPIRES;
            break;
        case PROPERTY_USER_ID:
            summary.flags |= MESSAGE_NAMES_USER;
            break;
        default:
            break;
        }
    }
    summary.malformed |= !input_finished(&reader.in);
    return summary;
}

static bool check_length(const char *part, struct slice bytes, size_t limit, struct error *error)
{
    return likely(bytes.length <= limit) ||
           error_set(error, ERROR_LIMIT, "%s of a message may take %zu bytes at most, not %zu", part, limit,
                     bytes.length);
}

static bool check_expiration(struct slice properties, struct error *error)
{
    struct slice text = properties_get(properties, PROPERTY_EXPIRATION);
    int64_t milliseconds;
    if (slice_to_integer(text, &milliseconds) && milliseconds >= 0 && milliseconds <= TIME_TO_LIVE_MAX)
        return true;
    return error_set(
        error, ERROR_CONFLICT,
        "invalid expiration '%.*s': it must be a whole number of milliseconds from 0 to %" PRId64,
        SLICE_ARGS(text), TIME_TO_LIVE_MAX);
}

static bool check_summary(struct summary summary, struct slice properties, struct error *error)
{
    if (unlikely(summary.malformed))
        return error_set(error, ERROR_INVALID,
                         "the properties of a message are malformed, or its headers nest deeper than %d",
                         FIELDS_DEPTH_MAX);
    if (unlikely(summary.copies > MESSAGE_COPIES_MAX))
        return error_set(error, ERROR_LIMIT,
                         "the headers CC and BCC may hold %d routing keys at most, not %" PRIu32,
                         MESSAGE_COPIES_MAX, summary.copies);
    return !(summary.flags & MESSAGE_EXPIRES) || check_expiration(properties, error);
}

static size_t size_with_body(const struct message *head, size_t body_length)
{
    return offsetof(struct message, bytes) + head->exchange_length + head->key_length +
           head->properties_length + body_length;
}

/* A message like `head`, with one reference and its bytes still to be written. */
static struct message *allocate(struct pool *pool, const struct message *head, size_t room)
{
    size_t size = round_up(size_with_body(head, head->body_length + room), POOL_GRAIN);
    assert(size <= UINT32_MAX);
    struct message *message = pool_alloc(pool, size);
    /* One by one: to copy the whole of what has just been written in parts would stall the processor. */
    *message = (struct message){.pool = pool,
                                .serial = head->serial,
                                .epoch = head->epoch,
                                .references = 1,
                                .size = (uint32_t)size,
                                .properties_length = head->properties_length,
                                .body_length = head->body_length,
                                .key_length = head->key_length,
                                .flags = head->flags,
                                .exchange_length = head->exchange_length,
                                .priority = head->priority};
    return message;
}

struct message *message_create(struct pool *pool, const struct message_parts *parts, struct error *error)
{
    if (!check_length("the exchange name", parts->exchange, MESSAGE_EXCHANGE_MAX, error) ||
        !check_length("the routing key", parts->key, MESSAGE_KEY_MAX, error) ||
        !check_length("the properties and headers", parts->properties, MESSAGE_PROPERTIES_MAX, error))
        return NULL;
    struct summary summary = summarise(parts->properties);
    if (!check_summary(summary, parts->properties, error))
        return NULL;
    assert(parts->body.length <= UINT32_MAX);
    struct message head = {
        .exchange_length = (uint8_t)parts->exchange.length,
        .key_length = (uint16_t)parts->key.length,
        .properties_length = (uint32_t)parts->properties.length,
        .body_length = (uint32_t)parts->body.length,
        .flags = summary.flags | (parts->slashed_key ? MESSAGE_SLASHED_KEY : 0),
        .priority = summary.priority,
    };
    struct message *message = allocate(pool, &head, parts->room);
    uint8_t *to = slice_put(message->bytes, parts->exchange);
    to = slice_put(to, parts->key);
    to = slice_put(to, parts->properties);
    slice_put(to, parts->body);
    return message;
}

struct message *message_extend(struct message *message, struct slice bytes, size_t final_length)
{
    size_t length = message->body_length + bytes.length;
    assert(message->references == 1 && length <= final_length);
    if (unlikely(size_with_body(message, length) > message->size)) {
        size_t size = size_with_body(message, min_u64(2 * length, final_length));
        assert(size <= UINT32_MAX);
        message = pool_resize(message->pool, message, message->size, size);
        message->size = (uint32_t)size;
    }
    slice_put((uint8_t *)message + size_with_body(message, message->body_length), bytes);
    message->body_length = (uint32_t)length;
    return message;
}

APART struct message *message_rewrite(const struct message *original, struct slice exchange, struct slice key,
                                      const struct properties *properties)
{
    assert(exchange.length <= MESSAGE_EXCHANGE_MAX && key.length <= MESSAGE_KEY_MAX);
    struct message head = *original;
    head.exchange_length = (uint8_t)exchange.length;
    head.key_length = (uint16_t)key.length;
    head.properties_length = (uint32_t)properties_size(properties);
    struct message *message = allocate(original->pool, &head, 0);
    uint8_t *to = slice_put(message->bytes, exchange);
    to = slice_put(to, key);
    to = properties_put(to, properties);
    slice_put(to, message_body(original));

    struct summary summary = summarise(message_properties(message));
    message->flags = summary.flags | (original->flags & KEPT_FLAGS);
    message->priority = summary.priority;
    return message;
}

APART int64_t message_time_to_live(const struct message *message)
{
    int64_t milliseconds;
    bool expires = message->flags & MESSAGE_EXPIRES &&
                   slice_to_integer(message_property(message, PROPERTY_EXPIRATION), &milliseconds);
    return expires ? milliseconds : NEVER;
}

static size_t bytes_length(const struct message *message)
{
    return size_with_body(message, message->body_length) - offsetof(struct message, bytes);
}

void message_store(const struct message *message, struct buffer *out)
{
    struct slice bytes = slice_of(message->bytes, bytes_length(message));
    uint8_t *to = buffer_reserve(out, STORED_HEAD_MAX + bytes.length);
    to = put_varint(to, message->flags);
    to = put_varint(to, message->epoch);
    to = put_varint(to, message->serial);
    to = put_varint(to, message->exchange_length);
    to = put_varint(to, message->key_length);
    to = put_varint(to, message->properties_length);
    to = put_varint(to, message->body_length);
    if (message->flags & MESSAGE_PRIORITISED)
        to = put_u8(to, message->priority);
    buffer_commit(out, slice_put(to, bytes));
}

static uint64_t input_at_most(struct input *in, uint64_t limit)
{
    uint64_t value = input_varint(in);
    if (unlikely(value > limit))
        input_fail(in);
    return value;
}

struct message *message_load(struct pool *pool, struct input *in)
{
    struct message head = {0};
    head.flags = (uint16_t)input_at_most(in, UINT16_MAX);
    head.epoch = (uint32_t)input_at_most(in, UINT32_MAX);
    head.serial = input_varint(in);
    head.exchange_length = (uint8_t)input_at_most(in, MESSAGE_EXCHANGE_MAX);
    head.key_length = (uint16_t)input_at_most(in, MESSAGE_KEY_MAX);
    head.properties_length = (uint32_t)input_at_most(in, UINT32_MAX);
    head.body_length = (uint32_t)input_at_most(in, UINT32_MAX);
    if (head.flags & MESSAGE_PRIORITISED)
        head.priority = input_u8(in);
    struct slice bytes = input_bytes(in, bytes_length(&head));
    if (!input_ok(in))
        return NULL;
    struct message *message = allocate(pool, &head, 0);
    slice_put(message->bytes, bytes);
    return message;
}
