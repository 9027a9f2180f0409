/* Turns a scenario's values into what clients send. */
#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"
#include "scenario.h"

#define BODY_START "{\"id\":"

static void put_integer(struct buffer *out, const char *name, int64_t value)
{
    if (value)
        fields_add_integer(out, name, value);
}

static void put_text(struct buffer *out, const char *name, const char *text)
{
    fields_add_text(out, name, slice_of_string(text));
}

/* `format` has one number in it. */
#define put_numbered(out, name, format, number)                                                              \
    do {                                                                                                     \
        char text[32];                                                                                       \
        snprintf(text, sizeof text, format, (int)(number));                                                  \
        if (number)                                                                                          \
            put_text(out, name, text);                                                                       \
    } while (0)

static struct buffer body_of(const struct letter *letter)
{
    struct buffer body = {0};
    buffer_printf(&body, BODY_START "%" PRIu32 ",\"colour\":%d,\"text\":\"", letter->id, letter->colour);
    for (uint64_t noise = hash_integer(letter->id); body.length < letter->size - 2; noise = noise * 5 + 1)
        buffer_u8(&body, (uint8_t)('a' + (noise >> 60)));
    buffer_append(&body, SLICE("\"}"));
    return body;
}

static struct buffer properties_of(const struct letter *letter)
{
    struct buffer headers = {0};
    fields_add_integer(&headers, "colour", letter->colour);
    put_integer(&headers, "x-delay", letter->delay);
    put_numbered(&headers, "x-group-id", "group %d", letter->group);

    char key[16], expiration[24];
    snprintf(key, sizeof key, "key %d", letter->key);
    snprintf(expiration, sizeof expiration, "%" PRId64, letter->time_to_live);
    struct properties properties = {0};
    if (letter->key && letter->id % 2)
        put_text(&headers, "x-dedup-id", key);
    else if (letter->key)
        properties_set(&properties, PROPERTY_MESSAGE_ID, slice_of_string(key));
    properties_set(&properties, PROPERTY_HEADERS, buffer_slice(&headers));
    properties_set(&properties, PROPERTY_DELIVERY_MODE, letter->persistent ? SLICE("\2") : SLICE("\1"));
    properties_set(&properties, PROPERTY_PRIORITY, slice_of(&letter->priority, 1));
    if (letter->time_to_live)
        properties_set(&properties, PROPERTY_EXPIRATION, slice_of_string(expiration));
    struct buffer encoded = {0};
    properties_encode(&properties, &encoded);
    buffer_free(&headers);
    return encoded;
}

struct message *encode_letter(const struct letter *letter, struct pool *pool, const char *exchange,
                              const char *key)
{
    struct buffer body = body_of(letter), properties = properties_of(letter);
    struct message_parts parts = {.exchange = slice_of_string(exchange),
                                  .key = slice_of_string(key),
                                  .properties = buffer_slice(&properties),
                                  .body = buffer_slice(&body)};
    struct error error;
    struct message *message = message_create(pool, &parts, &error);
    assert(message);
    buffer_free(&body);
    buffer_free(&properties);
    return message;
}

uint32_t letter_id_of(const struct message *message)
{
    struct slice rest = message_body(message), digits;
    int64_t id;
    if (!slice_starts_with(rest, SLICE(BODY_START)))
        return 0;
    rest = slice_after(rest, strlen(BODY_START));
    slice_cut(&rest, ',', &digits);
    return slice_to_integer(digits, &id) ? (uint32_t)id : 0;
}

bool letter_matches(const struct letter *letter, const struct message *message)
{
    struct buffer body = body_of(letter);
    bool same_body = slice_equal(buffer_slice(&body), message_body(message));
    buffer_free(&body);
    struct field colour;
    return same_body && message_header(message, SLICE("colour"), &colour) &&
           colour.integer == letter->colour && message->priority == letter->priority &&
           (bool)(message->flags & MESSAGE_PERSISTENT) == letter->persistent;
}

void encode_plan(const struct plan *plan, const char *target, struct buffer *arguments)
{
    static const char *const kinds[] = {"classic", "quorum", "stream"};
    static const char *const overflows[] = {"drop-head", "reject-publish", "reject-publish-dlx"};
    if (plan->kind != KIND_CLASSIC)
        put_text(arguments, "x-queue-type", kinds[plan->kind]);
    if (plan->when_full != FULL_DROP_HEAD)
        put_text(arguments, "x-overflow", overflows[plan->when_full]);
    if (plan->dead_route == DEAD_BY_NAME)
        put_text(arguments, "x-dead-letter-queue", target);
    if (plan->dead_route == DEAD_BY_EXCHANGE) {
        put_text(arguments, "x-dead-letter-exchange", DEAD_EXCHANGE);
        put_text(arguments, "x-dead-letter-routing-key", target);
    }
    if (plan->single_active) {
        fields_put_name(arguments, SLICE("x-single-active-consumer"));
        fields_put_boolean(arguments, true);
    }
    put_numbered(arguments, "x-max-age", "%ds", plan->max_age / 1000);
    put_integer(arguments, "x-max-priority", plan->max_priority);
    put_integer(arguments, "x-message-ttl", plan->time_to_live);
    put_integer(arguments, "x-expires", plan->expires);
    put_integer(arguments, "x-max-length", plan->max_length);
    put_integer(arguments, "x-max-length-bytes", plan->max_bytes);
    put_integer(arguments, "x-delivery-limit", plan->delivery_limit);
    put_integer(arguments, "x-delayed-retry-min", plan->retry_min);
    put_integer(arguments, "x-delayed-retry-max", plan->retry_max);
    put_integer(arguments, "x-delayed-retry-multiplier", plan->retry_multiplier);
    put_integer(arguments, "x-consumer-timeout", plan->timeout);
    put_integer(arguments, "x-max-delivery-rate", plan->rate);
    put_integer(arguments, "x-dedup-window", plan->dedup_window);
}

void encode_filter(struct filter filter, struct buffer *arguments)
{
    char text[64];
    snprintf(text, sizeof text, "%scolour BETWEEN %d AND %d", filter.on_body ? "body." : "", filter.least,
             filter.end - 1);
    if (filter.end)
        put_text(arguments, "x-selector", text);
}

void encode_subscription(const struct subscription *subscription, const struct plan *plan,
                         struct buffer *arguments)
{
    encode_filter(subscription->filter, arguments);
    put_integer(arguments, "x-priority", subscription->priority);
    put_integer(arguments, "x-consumer-timeout", subscription->timeout);
    if (plan->kind != KIND_STREAM)
        return;
    if (subscription->start == START_GROUP)
        put_text(arguments, "x-stream-group", "workers");
    fields_put_name(arguments, SLICE("x-stream-offset"));
    if (subscription->start == START_OFFSET)
        fields_put_integer(arguments, subscription->start_at);
    else if (subscription->start == START_TIME)
        fields_put_time(arguments, subscription->start_at);
    else
        fields_put_text(arguments, subscription->start == START_NEXT ? SLICE("next") : SLICE("first"));
}
