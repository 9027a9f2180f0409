#include "protocol/stomp/subscription.h"

#include <inttypes.h>

#include "core/queue/declare.h"
#include "protocol/stomp/destination.h"
#include "protocol/stomp/properties.h"

static struct stomp_subscription *subscription_of(struct consumer *consumer)
{
    return container_of(consumer, struct stomp_subscription, outlet.consumer);
}

/* Deliveries */

static void write_opening(struct stomp_subscription *subscription, const struct delivery *delivery,
                          uint64_t tag)
{
    enum { FIXED_SIZE = 2 * (size_t)DECIMAL_MAX + sizeof "\nack:\nredelivered:false\n" };
    struct connection *connection = subscription->stomp->connection;
    struct slice opening = subscription->opening;
    uint8_t *at =
        connection_reserve(connection, opening.length + subscription->ack_prefix_length + FIXED_SIZE);
    at = slice_put(at, opening);
    uint8_t *id = at - subscription->ack_prefix_length;
    at = put_decimal(at, tag);
    if (delivery->lease && subscription->stomp->version == STOMP_1_2)
        at = slice_put(slice_put(at, SLICE("\nack:")), slice_of(id, (size_t)(at - id)));
    at =
        slice_put(at, delivery->redelivered ? SLICE("\nredelivered:true\n") : SLICE("\nredelivered:false\n"));
    connection_commit(connection, at);
}

static void write_properties(const struct stomp_connection *stomp, const struct delivery *delivery)
{
    if (likely(!delivery_adds_headers(delivery))) {
        stomp_properties_write(stomp->connection, stomp->version, message_properties(delivery->message));
        return;
    }
    struct buffer properties = {0};
    delivery_properties(delivery, &properties);
    stomp_properties_write(stomp->connection, stomp->version, buffer_slice(&properties));
    buffer_free(&properties);
}

static void write_body(struct connection *connection, struct message *message)
{
    enum { FIXED_SIZE = sizeof "content-length:\n\n" + DECIMAL_MAX };
    struct slice body = message_body(message);
    bool copied = body.length <= OUTLET_COPIED_BODY_MAX;
    uint8_t *at = connection_reserve(connection, FIXED_SIZE + (copied ? body.length : 0));
    at = slice_put(put_decimal(slice_put(at, SLICE("content-length:")), body.length), SLICE("\n\n"));
    if (copied) {
        at = slice_put(at, body);
    } else {
        connection_commit(connection, at);
        outlet_lend(connection, message, body);
        at = connection_reserve(connection, 1);
    }
    connection_commit(connection, put_u8(at, '\0'));
    connection_end_packet(connection);
}

HOT static void deliver(struct consumer *consumer, const struct delivery *delivery)
{
    struct stomp_subscription *subscription = subscription_of(consumer);
    struct stomp_connection *stomp = subscription->stomp;
    uint64_t tag = ++subscription->last_tag;
    if (delivery->lease) {
        delivery->lease->tag = tag;
        unacked_add(&subscription->unacked, tag, delivery->lease);
    }
    connection_await(stomp->connection, delivery->position);
    write_opening(subscription, delivery, tag);
    stomp_destination_write(stomp->connection, stomp->version, delivery->message);
    write_properties(stomp, delivery);
    write_body(stomp->connection, delivery->message);
}

static bool has_room(struct consumer *consumer)
{
    struct stomp_subscription *subscription = subscription_of(consumer);
    struct stomp_connection *stomp = subscription->stomp;
    return outlet_has_room(&subscription->outlet, stomp->connection, &stomp->starved);
}

/* Ending */

static void free_subscription(struct stomp_subscription *subscription)
{
    link_remove(&subscription->outlet.waiting);
    unacked_free(&subscription->unacked);
    slice_free(&subscription->id);
    slice_free(&subscription->queue);
    slice_free(&subscription->opening);
    free(subscription);
}

void stomp_subscription_tidy(struct stomp_subscription *subscription)
{
    if (subscription->is_live || subscription->unacked.count || subscription->uncommitted)
        return;
    map_remove_number(&subscription->stomp->subscriptions, subscription->number);
    free_subscription(subscription);
}

static void retire(struct stomp_subscription *subscription)
{
    subscription->is_live = false;
    map_remove(&subscription->stomp->subscriptions_by_id, &subscription->id);
    stomp_subscription_tidy(subscription);
}

void stomp_subscription_stop(struct stomp_subscription *subscription)
{
    consumer_stop(&subscription->outlet.consumer);
    retire(subscription);
}

static struct consumer_label label(const struct consumer *consumer)
{
    return (struct consumer_label){
        .tag = container_of(consumer, struct stomp_subscription, outlet.consumer)->id};
}

/* STOMP has no other way to say that a subscription is over. A temporary queue is just made again. */
static void queue_was_deleted(struct consumer *consumer)
{
    struct stomp_subscription *subscription = subscription_of(consumer);
    if (!subscription->takes_replies) {
        struct error error;
        error_format(&error, ERROR_NOT_FOUND, "subscription '%.*s' has ended: its queue '%.*s' was deleted",
                     STOMP_QUOTE(subscription->id), SLICE_ARGS(subscription->queue));
        stomp_connection_fail(subscription->stomp, error.text, (struct slice){0});
    }
    retire(subscription);
}

void stomp_end_subscriptions(struct stomp_connection *stomp)
{
    struct stomp_subscription *subscription;
    map_each (subscription, &stomp->subscriptions)
        consumer_stop(&subscription->outlet.consumer);
    map_each (subscription, &stomp->subscriptions) {
        for (struct lease *lease; (lease = unacked_take_oldest(&subscription->unacked, UINT64_MAX));)
            lease_settle(lease, OUTCOME_FAIL);
        free_subscription(subscription);
    }
    map_free(&stomp->subscriptions);
    map_free(&stomp->subscriptions_by_id);
}

/* Starting */

struct stomp_subscription *stomp_subscription_find(const struct stomp_connection *stomp, struct slice id)
{
    return map_find(&stomp->subscriptions_by_id, id, struct stomp_subscription, id);
}

bool stomp_subscription_check(const struct stomp_connection *stomp, struct slice id, struct error *error)
{
    if (id.length > STOMP_ID_MAX)
        return error_set(error, ERROR_LIMIT, "the id of a subscription may have at most %d bytes",
                         STOMP_ID_MAX);
    if (stomp_subscription_find(stomp, id))
        return error_set(error, ERROR_CONFLICT,
                         "there is a subscription '%.*s' already; give each its own id", STOMP_QUOTE(id));
    return stomp->subscriptions.count < STOMP_SUBSCRIPTIONS_MAX ||
           error_set(error, ERROR_LIMIT, "a connection may have at most %d subscriptions; open another",
                     STOMP_SUBSCRIPTIONS_MAX);
}

static void prepare_opening(struct stomp_subscription *subscription, bool shows_id)
{
    struct stomp_connection *stomp = subscription->stomp;
    struct buffer out = {0};
    buffer_append(&out, SLICE("MESSAGE\n"));
    if (shows_id) {
        buffer_append(&out, SLICE("subscription:"));
        uint8_t *at = buffer_reserve(&out, STOMP_ESCAPED_MAX * subscription->id.length + 1);
        buffer_commit(&out, put_u8(stomp_put_value(at, subscription->id, stomp->version), '\n'));
    }
    buffer_append(&out, SLICE("message-id:"));
    size_t before = out.length;
    buffer_printf(&out, "%s-%" PRIu64 "-", stomp->session, subscription->number);
    subscription->ack_prefix_length = out.length - before;
    subscription->opening = slice_copy(buffer_slice(&out));
    buffer_free(&out);
}

struct stomp_subscription *stomp_subscription_start(struct stomp_connection *stomp, struct queue *queue,
                                                    const struct stomp_subscription_request *request,
                                                    struct error *error)
{
    static const struct consumer_ops ops = {has_room, deliver, queue_was_deleted, label};
    struct stomp_subscription *subscription = memory_new(struct stomp_subscription);
    struct consumer_request consuming = {
        .ops = &ops,
        .arguments = request->arguments,
        .prefetch = request->prefetch,
        .no_ack = request->mode == STOMP_ACK_AUTO,
    };
    if (!consumer_start(&subscription->outlet.consumer, &stomp->client, queue, &consuming, error)) {
        free(subscription);
        return NULL;
    }
    subscription->stomp = stomp;
    subscription->number = ++stomp->last_subscription;
    subscription->id = slice_copy(request->id);
    subscription->queue = slice_copy(queue_name(queue));
    subscription->mode = request->mode;
    subscription->is_live = true;
    prepare_opening(subscription, request->has_id);
    map_add_number(&stomp->subscriptions, subscription->number, subscription);
    map_add(&stomp->subscriptions_by_id, &subscription->id);
    return subscription;
}
