#include "core/queue/dead_letter.h"

#include "core/queue/queue.h"
#include "core/routing/router.h"

/* The oldest deaths are forgotten beyond this, which bounds the headers of a message that wanders. */
enum { HISTORY_MAX = 128 };

const char *const death_reasons[DEATH_COUNT] = {
    [DEATH_REJECTED] = "rejected",
    [DEATH_EXPIRED] = "expired",
    [DEATH_MAX_LENGTH] = "maxlen",
    [DEATH_DELIVERY_LIMIT] = "delivery_limit",
};

struct obituary {
    const struct message *message;
    struct slice headers;
    struct slice queue;
    struct slice reason;
    int64_t time;
    bool has_died; /* As in RabbitMQ 4, a history that a publisher sent along counts for nothing. */
};

static struct slice text_in(struct slice fields, struct slice name)
{
    struct field field;
    return fields_find(fields, name, &field) && field.kind == FIELD_TEXT ? field.bytes : (struct slice){0};
}

static struct input items_in(struct slice fields, struct slice name)
{
    struct field field;
    return input_of(fields_find(fields, name, &field) && field.kind == FIELD_ARRAY ? field.bytes
                                                                                   : (struct slice){0});
}

static bool is_same_death(const struct obituary *obituary, const struct field *item)
{
    return item->kind == FIELD_TABLE && slice_equal(text_in(item->bytes, SLICE("queue")), obituary->queue) &&
           slice_equal(text_in(item->bytes, SLICE("reason")), obituary->reason);
}

static void put_first_death(const struct obituary *obituary, struct buffer *out)
{
    const struct message *message = obituary->message;
    fields_add_integer(out, "count", 1);
    fields_add_text(out, "reason", obituary->reason);
    fields_add_text(out, "queue", obituary->queue);
    fields_put_name(out, SLICE("time"));
    fields_put_time(out, obituary->time / 1000);
    fields_add_text(out, "exchange", message_exchange(message));
    fields_put_name(out, SLICE("routing-keys"));
    size_t keys = fields_begin_array(out);
    fields_put_text(out, message_key(message));
    if (message->flags & MESSAGE_COPIED) {
        struct input copies = items_in(obituary->headers, SLICE("CC"));
        buffer_append(out, input_rest(&copies));
    }
    fields_end(out, keys);
    if (message->flags & MESSAGE_EXPIRES)
        fields_add_text(out, "original-expiration", message_property(message, PROPERTY_EXPIRATION));
}

static void put_repeated_death(struct slice earlier, struct buffer *out)
{
    struct field field;
    int64_t count = 0;
    if (fields_find(earlier, SLICE("count"), &field))
        field_to_integer(&field, &count);
    fields_add_integer(out, "count", min_i64(count, INT64_MAX - 1) + 1);
    fields_put_all_but(out, earlier, SLICE("count"));
}

/* One table for each queue and reason, the latest first. */
static void put_history(const struct obituary *obituary, struct buffer *out)
{
    struct input items =
        obituary->has_died ? items_in(obituary->headers, SLICE("x-death")) : (struct input){0};
    struct input search = items;
    struct field item;
    bool repeats = false;
    while (!repeats && fields_next_item(&search, &item))
        repeats = is_same_death(obituary, &item);

    fields_put_name(out, SLICE("x-death"));
    size_t history = fields_begin_array(out);
    size_t latest = fields_begin_table(out);
    if (repeats)
        put_repeated_death(item.bytes, out);
    else
        put_first_death(obituary, out);
    fields_end(out, latest);
    for (size_t count = 1; count < HISTORY_MAX && fields_next_item(&items, &item); count++) {
        if (!is_same_death(obituary, &item))
            buffer_append(out, item.encoded);
    }
    fields_end(out, history);
}

static bool is_outdated(const struct obituary *obituary, struct slice header)
{
    return slice_is(header, "x-death") || slice_starts_with(header, SLICE("x-last-death-")) ||
           (!obituary->has_died && slice_starts_with(header, SLICE("x-first-death-")));
}

static void put_headers(const struct obituary *obituary, struct buffer *out)
{
    struct input in = input_of(obituary->headers);
    for (struct field field; fields_next(&in, &field);) {
        if (!is_outdated(obituary, field.name))
            fields_put_field(out, &field);
    }
    put_history(obituary, out);
    if (!obituary->has_died) {
        fields_add_text(out, "x-first-death-reason", obituary->reason);
        fields_add_text(out, "x-first-death-queue", obituary->queue);
        fields_add_text(out, "x-first-death-exchange", message_exchange(obituary->message));
    }
    fields_add_text(out, "x-last-death-reason", obituary->reason);
    fields_add_text(out, "x-last-death-queue", obituary->queue);
    fields_add_text(out, "x-last-death-exchange", message_exchange(obituary->message));
}

static struct message *make_letter(const struct queue *queue, const struct message *message, enum death death)
{
    const struct queue_settings *settings = &queue->settings;
    struct slice key =
        settings->dead_letter_queue.data ? settings->dead_letter_queue : settings->dead_letter_key;
    struct properties properties;
    properties_decode(message_properties(message), &properties);
    struct obituary obituary = {message,
                                properties.values[PROPERTY_HEADERS],
                                queue->name,
                                slice_of_string(death_reasons[death]),
                                broker_now(queue->broker),
                                message->flags & MESSAGE_DEAD_LETTER};
    struct buffer headers = {0};
    buffer_reserve(&headers, obituary.headers.length + 512);
    put_headers(&obituary, &headers);
    properties_set(&properties, PROPERTY_HEADERS, buffer_slice(&headers));
    properties_remove(&properties, PROPERTY_EXPIRATION);
    struct message *letter = message_rewrite(message, settings->dead_letter_exchange,
                                             key.data ? key : message_key(message), &properties);
    buffer_free(&headers);
    if (key.data)
        letter->flags &= (uint16_t)~MESSAGE_SLASHED_KEY;
    /* A new key replaces those in CC, for good, although the header stays. */
    if (key.data || !(message->flags & MESSAGE_COPIED))
        letter->flags &= (uint16_t)~MESSAGE_COPIED;
    letter->flags |= MESSAGE_DEAD_LETTER;
    return letter;
}

/* Whether the letter has been in `target` before, with no consumer involved since: it would go round for
 * ever. */
static bool is_cycle(const struct message *letter, const struct queue *target)
{
    struct input items = items_in(message_property(letter, PROPERTY_HEADERS), SLICE("x-death"));
    for (struct field item; fields_next_item(&items, &item) && item.kind == FIELD_TABLE;) {
        struct slice reason = text_in(item.bytes, SLICE("reason"));
        if (slice_is(reason, death_reasons[DEATH_REJECTED]) ||
            slice_is(reason, death_reasons[DEATH_DELIVERY_LIMIT]))
            return false;
        if (slice_equal(text_in(item.bytes, SLICE("queue")), target->name))
            return true;
    }
    return false;
}

struct queue *dead_letter_queue(struct queue *queue)
{
    struct broker *broker = queue->broker;
    struct queue_declaration declaration = {.name = queue->settings.dead_letter_queue, .durable = true};
    struct queue *target = queue_find(queue->vhost, declaration.name);
    struct error full;
    if (!target && vhost_check_room(queue->vhost, 1, &full)) {
        target = queue_create(queue->vhost, &declaration);
        object_persist(broker, &target->object);
    }
    return target;
}

static enum burial deliver_letter(struct queue *queue, struct arrival *arrival, size_t *taken)
{
    if (queue->settings.dead_letter_queue.data && !dead_letter_queue(queue))
        return BURIAL_REFUSED;
    struct exchange *exchange = exchange_find(queue->vhost, queue->settings.dead_letter_exchange);
    struct route route =
        exchange ? router_route(queue->broker->router, exchange, arrival->message) : (struct route){0};
    for (size_t i = 0; i < route.count; i++) {
        if (queue_refuses(route.queues[i], arrival->message) && !is_cycle(arrival->message, route.queues[i]))
            return BURIAL_REFUSED;
    }
    for (size_t i = 0; i < route.count; i++) {
        if (is_cycle(arrival->message, route.queues[i]))
            continue;
        queue_add(route.queues[i], arrival);
        route.queues[i]->counters.published++;
        activity_note_dead_letter(route.queues[i]);
        ++*taken;
    }
    return route.count ? BURIAL_DONE : BURIAL_NOWHERE;
}

enum burial dead_letter(struct queue *queue, struct message *message, bool durable, enum death death,
                        bool may_drop)
{
    size_t taken = 0;
    if (settings_dead_letter(&queue->settings)) {
        struct arrival arrival = {.message = make_letter(queue, message, death), .stays_durable = durable};
        enum burial burial = deliver_letter(queue, &arrival, &taken);
        message_release(arrival.message);
        bool must_keep = !may_drop || queue->settings.keeps_unroutable_dead_letters;
        if (burial == BURIAL_REFUSED || (burial == BURIAL_NOWHERE && must_keep))
            return burial;
        if (!taken && !queue->counters.dropped[death])
            logger_say(queue->broker->logger, LOG_WARNING, "queue '%.*s' drops dead letters (%s): %s",
                       SLICE_ARGS(queue->name), death_reasons[death],
                       burial == BURIAL_NOWHERE ? "its dead-letter exchange is missing or routes them nowhere"
                                                : "they go round in a cycle");
    }
    (taken ? queue->counters.dead_lettered : queue->counters.dropped)[death]++;
    return BURIAL_DONE;
}
