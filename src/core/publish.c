#include "core/publish.h"

#include <inttypes.h>

#include "core/access/quota.h"
#include "core/access/user.h"
#include "core/inspection.h"
#include "core/queue/delay.h"
#include "core/reply.h"
#include "core/table.h"

bool publish_check_size(const struct client *client, uint64_t body_length, struct error *error)
{
    uint64_t limit = client->broker->options.max_message_size;
    return body_length <= limit ||
           error_set(error, ERROR_LIMIT,
                     "message size %" PRIu64 " is larger than configured max size %" PRIu64
                     "; see --max-message-size",
                     body_length, limit);
}

/* In milliseconds. A value that is no positive number delays nothing, and is left as it is. */
static int64_t delay_of(const struct message *message)
{
    struct field field;
    int64_t delay = 0;
    if (likely(!(message->flags & MESSAGE_DELAYED)) || !message_header(message, SLICE("x-delay"), &field))
        return 0;
    if (field.kind == FIELD_REAL && field.real >= 1)
        return field.real > (double)YEAR_MS ? YEAR_MS + 1 : (int64_t)field.real;
    return field_to_integer(&field, &delay) ? max_i64(delay, 0) : 0;
}

static bool check_copies(const struct message *message, struct slice name, struct error *error)
{
    struct field field;
    return !message_header(message, name, &field) || field.kind == FIELD_ARRAY || field.kind == FIELD_VOID ||
           argument_refuse(&field, "an array of routing keys", error);
}

APART static bool check_contents(const struct client *client, const struct message *message,
                                 struct slice reply_queue, struct error *error)
{
    if (message->flags & MESSAGE_NAMES_USER &&
        !slice_equal(message_property(message, PROPERTY_USER_ID), client->user) &&
        !rights_has_role(client, ROLE_IMPERSONATOR))
        return error_set(error, ERROR_CONFLICT,
                         "user_id property set to '%.*s' but authenticated user was '%.*s'",
                         SLICE_ARGS(message_property(message, PROPERTY_USER_ID)), SLICE_ARGS(client->user));
    if (message->flags & MESSAGE_WANTS_REPLY && !reply_queue.length)
        return error_set(error, ERROR_CONFLICT,
                         "fast reply consumer does not exist: consume from " DIRECT_REPLY_TO " first");
    if (delay_of(message) > YEAR_MS)
        return error_set(error, ERROR_LIMIT, "x-delay may be at most a year, %" PRId64 " milliseconds",
                         YEAR_MS);
    return !(message->flags & MESSAGE_COPIED) ||
           (check_copies(message, SLICE("CC"), error) && check_copies(message, SLICE("BCC"), error));
}

/* CC and BCC would take it to real queues too. */
APART static bool needs_no_permission(const struct message *message)
{
    return reply_is_addressed(message) && !(message->flags & MESSAGE_COPIED);
}

struct exchange *publish_find_exchange(struct client *client, const struct message *message,
                                       struct error *error)
{
    struct exchange *exchange = exchange_require(client, message_exchange(message), error);
    return likely(client->rights.publishes_anywhere) ||
                   rights_check_publish(client, exchange, message, error) || needs_no_permission(message)
               ? exchange
               : NULL;
}

static struct exchange *check(struct client *client, const struct message *message, struct slice reply_queue,
                              struct error *error)
{
    enum { NEEDS_A_LOOK = MESSAGE_NAMES_USER | MESSAGE_WANTS_REPLY | MESSAGE_DELAYED | MESSAGE_COPIED };
    struct exchange *exchange = publish_find_exchange(client, message, error);
    if (!exchange || !publish_check_size(client, message->body_length, error))
        return NULL;
    if (unlikely(exchange->internal)) {
        error_format(error, ERROR_DENIED, "cannot publish to internal exchange '%.*s' in vhost '%.*s'",
                     SLICE_ARGS(exchange->name), SLICE_ARGS(client->vhost->name));
        return NULL;
    }
    return likely(!(message->flags & NEEDS_A_LOOK)) || check_contents(client, message, reply_queue, error)
               ? exchange
               : NULL;
}

/* A new reference to the message with its id and its real reply address. One that has an id is being
 * published again, and queues may share it, so it is copied. */
static struct message *finish(struct broker *broker, struct message *message, struct slice reply_queue)
{
    if (unlikely(message->flags & MESSAGE_WANTS_REPLY || message->epoch)) {
        struct properties properties;
        properties_decode(message_properties(message), &properties);
        if (message->flags & MESSAGE_WANTS_REPLY)
            properties_set(&properties, PROPERTY_REPLY_TO, reply_queue);
        message = message_rewrite(message, message_exchange(message), message_key(message), &properties);
    } else {
        message_retain(message);
    }
    message->epoch = broker->store.log.epoch;
    message->serial = ++broker->last_message_serial;
    return message;
}

struct message *publish_prepare(struct client *client, struct message *message, struct slice reply_queue,
                                struct error *error)
{
    return check(client, message, reply_queue, error) ? finish(client->broker, message, reply_queue) : NULL;
}

/* The message as consumers get it: without BCC, and with its delay negated, so that publishing it again
 * does not delay it again. */
APART static struct message *for_consumers(const struct message *message, int64_t delay)
{
    struct properties properties;
    properties_decode(message_properties(message), &properties);
    struct buffer headers = {0};
    struct input in = input_of(properties.values[PROPERTY_HEADERS]);
    for (struct field field; fields_next(&in, &field);) {
        if (delay && slice_is(field.name, "x-delay")) {
            fields_put_name(&headers, field.name);
            fields_put_integer(&headers, -delay);
        } else if (!slice_is(field.name, "BCC")) {
            fields_put_field(&headers, &field);
        }
    }
    properties_set(&properties, PROPERTY_HEADERS, buffer_slice(&headers));
    struct message *copy =
        message_rewrite(message, message_exchange(message), message_key(message), &properties);
    buffer_free(&headers);
    return copy;
}

enum { DEDUP_KEY_SIZE = 16 };

/* False if the message has no id to go by. */
static bool dedup_key(const struct message *message, uint8_t key[DEDUP_KEY_SIZE])
{
    struct field id;
    if (!message_header(message, SLICE("x-dedup-id"), &id) || id.kind == FIELD_VOID)
        id = (struct field){.kind = FIELD_TEXT, .bytes = message_property(message, PROPERTY_MESSAGE_ID)};
    if (id.kind == FIELD_TEXT && !id.bytes.length)
        return false;
    struct hash128 hash = queue_hash_key(&id);
    put_le64(put_le64(key, hash.low), hash.high);
    return true;
}

static const struct row *find_original(const struct queue *queue, const struct message *message)
{
    uint8_t key[DEDUP_KEY_SIZE];
    return queue->table && dedup_key(message, key) ? table_get(queue->table, slice_of(key, sizeof key))
                                                   : NULL;
}

APART bool publish_is_duplicate(const struct queue *queue, const struct message *message)
{
    return find_original(queue, message) != NULL;
}

void publish_keep_note(struct queue *queue, const struct message *message, struct slice note)
{
    const struct row *row = find_original(queue, message);
    struct error full;
    if (row && table_check_room(queue->broker, note.length, &full))
        table_put(queue->table, &(struct row_draft){row->key, note, row->expires, row->durable});
}

struct slice publish_find_note(const struct queue *queue, const struct message *message)
{
    const struct row *row = find_original(queue, message);
    return row ? row_value(row) : (struct slice){0};
}

void publish_forget_ids(struct queue *queue)
{
    if (!queue->table)
        return;
    list_each_safe (row, &queue->table->by_age, struct row, link) {
        if (row->expires != NEVER)
            table_delete(queue->table, row->key);
    }
}

/* False if there is no room for the key. A key is only as durable as its message, or a message that a crash
 * took could not be sent again. */
APART static bool remember(struct queue *queue, const struct arrival *arrival)
{
    struct broker *broker = queue->broker;
    uint8_t key[DEDUP_KEY_SIZE];
    struct error error;
    if (!dedup_key(arrival->message, key))
        return true;
    if (!broker->in_transaction && !table_check_room(broker, sizeof key, &error)) {
        if (!queue->counters.refused)
            logger_say(broker->logger, LOG_WARNING, "queue '%.*s' refuses messages: %s",
                       SLICE_ARGS(queue->name), error.text);
        return false;
    }
    int64_t expires = broker_now(broker) + queue->settings.dedup_window;
    table_put(table_of_queue(queue), &(struct row_draft){.key = slice_of(key, sizeof key),
                                                         .expires = expires,
                                                         .durable = queue_keeps(queue, arrival)});
    return true;
}

static void offer(struct queue *queue, struct arrival *arrival, int64_t delay, struct publish_result *result)
{
    struct broker *broker = queue->broker;
    bool deduplicates = queue->settings.dedup_window != UNLIMITED;
    if (unlikely(deduplicates) && publish_is_duplicate(queue, arrival->message)) {
        queue->counters.duplicates++;
        result->position = broker_barrier(broker); /* the original may not be synced yet */
        return;
    }
    /* A commit has checked its room beforehand, and must not fail if a reply in it has used some up. */
    bool is_full = queue_refuses(queue, arrival->message) && !broker->in_transaction;
    if (unlikely(is_full || (deduplicates && !remember(queue, arrival)))) {
        queue->counters.refused++;
        result->refused = true;
        if (is_full && queue->settings.overflow == OVERFLOW_REJECT_TO_DEAD_LETTERS)
            array_push(&broker->overflowed, queue);
        return;
    }
    queue->counters.published++;
    if (unlikely(delay))
        delay_add(queue, arrival, broker_now(broker) + delay + 1);
    else
        queue_add(queue, arrival);
    result->slow_down |= unlikely(queue->is_spilling) && segments_congested(&broker->store);
}

/* A queue that seems full may only be waiting for the end of the turn to deliver. */
static bool may_make_room(struct route route, const struct message *message)
{
    for (size_t i = 0; i < route.count; i++) {
        if (queue_refuses(route.queues[i], message) && link_in_list(&route.queues[i]->awake))
            return true;
    }
    return false;
}

/* This routes again, so it waits until the publish is done with its own route. */
APART static void dead_letter_overflow(struct broker *broker, const struct arrival *arrival,
                                       struct publish_result *result)
{
    for (size_t i = 0; i < broker->overflowed.count; i++) {
        struct queue *queue = broker->overflowed.items[i];
        dead_letter(queue, arrival->message, queue_keeps(queue, arrival), DEATH_MAX_LENGTH, true);
    }
    broker->overflowed.count = 0;
    result->position = broker_barrier(broker);
    result->slow_down |= log_congested(&broker->store.log) || segments_congested(&broker->store);
}

APART static void offer_as_reply(struct vhost *vhost, const struct message *message,
                                 struct publish_result *result)
{
    struct broker *broker = vhost->broker;
    if (!broker->reply_taker || !reply_is_addressed(message))
        return;
    enum reply_fate fate = broker->reply_taker->take(broker->reply_taker, vhost, message);
    result->routed |= fate != REPLY_UNKNOWN;
    result->refused |= fate == REPLY_REFUSED;
    result->position = broker_barrier(broker); /* a repeated reply waits for the first one's record */
    result->slow_down |= log_congested(&broker->store.log) || segments_congested(&broker->store);
}

static struct route find_route(struct exchange *exchange, struct message *message)
{
    struct broker *broker = exchange->vhost->broker;
    struct route route = router_route(broker->router, exchange, message);
    if (!broker->in_transaction && unlikely(may_make_room(route, message))) {
        broker_dispatch(broker);
        route = router_try(broker->router, exchange, message);
    }
    return route;
}

static void distribute(struct vhost *vhost, struct message *message, struct route route, int64_t delay,
                       struct publish_result *result)
{
    struct broker *broker = vhost->broker;
    bool is_rewritten = route.count && (delay || message->flags & MESSAGE_COPIED);
    struct arrival arrival = {.message = unlikely(is_rewritten) ? for_consumers(message, delay) : message};
    *result = (struct publish_result){.routed = route.count > 0};
    for (size_t i = 0; i < route.count; i++)
        offer(route.queues[i], &arrival, delay, result);
    quota_note_arrival(vhost, (uint64_t)message->size * route.count);
    result->position = max_u64(result->position, arrival.position);
    result->slow_down |= arrival.is_logged && log_congested(&broker->store.log);
    if (unlikely(broker->overflowed.count))
        dead_letter_overflow(broker, &arrival, result);
    if (unlikely(is_rewritten))
        message_release(arrival.message);
    if (unlikely(!route.count || is_rewritten))
        offer_as_reply(vhost, message, result);
}

static void count(struct exchange *exchange, const struct publish_result *result)
{
    exchange->published++;
    exchange->routed += result->routed;
}

APART static bool publish_inspected(struct exchange *exchange, struct message *message, uint64_t clearance,
                                    struct publish_result *result, struct error *error)
{
    struct inspection inspection = {exchange, message, .is_final = true, .clearance = clearance};
    if (!inspection_run(&inspection, error))
        return false;
    distribute(exchange->vhost, message, inspection.route, delay_of(message), result);
    result->withheld = inspection.is_withheld;
    for (size_t i = 0; i < inspection.diversions.count; i++) {
        struct diversion *diversion = &inspection.diversions.items[i];
        struct publish_result own;
        distribute(exchange->vhost, diversion->message, (struct route){&diversion->queue, 1}, 0, &own);
        result->position = max_u64(result->position, own.position);
        result->routed = true;
        result->refused |= own.refused;
        result->slow_down |= own.slow_down;
    }
    count(exchange, result);
    inspection_free(&inspection);
    return true;
}

HOT bool publish_cleared(struct exchange *exchange, struct message *message, uint64_t clearance,
                         struct publish_result *result, struct error *error)
{
    struct route route = find_route(exchange, message);
    if (unlikely(exchange->vhost->inspector))
        return publish_inspected(exchange, message, clearance, result, error);
    distribute(exchange->vhost, message, route, delay_of(message), result);
    count(exchange, result);
    return true;
}

struct publish_result publish_prepared(struct exchange *exchange, struct message *message)
{
    struct publish_result result = {.refused = true, .withheld = true};
    struct error ignored;
    publish_cleared(exchange, message, 0, &result, &ignored);
    return result;
}

bool publish_message(struct client *client, struct message *message, struct slice reply_queue,
                     struct publish_result *result, struct error *error)
{
    struct exchange *exchange = check(client, message, reply_queue, error);
    if (!exchange)
        return false;
    message = finish(client->broker, message, reply_queue);
    bool published = publish_cleared(exchange, message, 0, result, error);
    message_release(message);
    return published;
}
