/* Messages on their way to a subscriber.
 *
 * One that must be acknowledged is a flight. When the subscriber leaves, it goes back into its queue, and a
 * flight from the session's own queue keeps its id for the next time. A durable session stores the ids of
 * QoS 2 too, so the same happens after a crash. At QoS 2 it takes a message out of a queue that others read
 * by moving it into its own, where nobody else can get it a second time. */
#include <inttypes.h>
#include <stdio.h>

#include "core/session/state.h"

/* The first header of a message that is MESSAGE_ADDRESSED. */
#define IDENTIFIER_HEADER "x-subscription-id"

enum flight_state { FLIGHT_SENT, FLIGHT_RETURNED, FLIGHT_RELEASED };

struct flight {
    struct link link;
    struct lease *lease; /* while it is FLIGHT_SENT */
    place_t place;
    enum flight_state state;
    enum subscription_kind source;
    uint16_t id;
    uint8_t qos;
};

/* Flights */

static struct flight *create_flight(struct session *session, uint16_t id, uint8_t qos, place_t place)
{
    struct flight *flight = pool_alloc(&session_broker(session)->pool, sizeof *flight);
    *flight = (struct flight){.place = place, .id = id, .qos = qos};
    map_add_number(&session->flights, id, flight);
    list_append(&session->flights_by_age, &flight->link);
    return flight;
}

static void set_state(struct session *session, struct flight *flight, enum flight_state state)
{
    if (flight->state == FLIGHT_RETURNED)
        map_remove_number(&session->returned, flight->place);
    if (state == FLIGHT_RETURNED)
        map_add_number(&session->returned, flight->place, flight);
    flight->state = state;
}

static void free_flight(struct session *session, struct flight *flight)
{
    set_state(session, flight, FLIGHT_RELEASED);
    map_remove_number(&session->flights, flight->id);
    link_remove(&flight->link);
    pool_free(&session_broker(session)->pool, flight, sizeof *flight);
}

static void store_flight(struct session *session, const struct flight *flight)
{
    uint8_t id[sizeof flight->id];
    uint8_t place[VARINT_MAX];
    put_be16(id, flight->id);
    uint8_t *end = flight->state == FLIGHT_RELEASED ? place : put_varint(place, flight->place);
    session_put_row(session, ROW_OUTGOING, slice_of(id, sizeof id), slice_of(place, (size_t)(end - place)));
}

void flight_restore(struct session *session, uint16_t id, struct input *value)
{
    enum flight_state state = value->left ? FLIGHT_RETURNED : FLIGHT_RELEASED;
    set_state(session, create_flight(session, id, 2, input_varint(value)), state);
}

static void end_flight(struct session *session, struct flight *flight)
{
    if (unlikely(flight->qos == 2)) {
        uint8_t id[sizeof flight->id];
        put_be16(id, flight->id);
        session_delete_row(session, ROW_OUTGOING, slice_of(id, sizeof id));
    }
    free_flight(session, flight);
}

static void settle(struct flight *flight, enum outcome outcome)
{
    lease_settle(flight->lease, outcome);
    flight->lease = NULL;
}

static void mark_released(struct session *session, struct flight *flight)
{
    set_state(session, flight, FLIGHT_RELEASED);
    list_move_to_end(&session->flights_by_age, &flight->link);
    store_flight(session, flight);
}

static void send_release(struct session *session, const struct flight *flight)
{
    session->subscriber->ops->release(session->subscriber, flight->id, session_barrier(session));
}

/* Its message has left the queue. At QoS 2 the subscriber may have it, and must be told that the id is free.
 */
static void abandon(struct session *session, struct flight *flight)
{
    if (flight->qos < 2) {
        end_flight(session, flight);
        return;
    }
    mark_released(session, flight);
    send_release(session, flight);
}

bool session_take_answer(struct session *session, uint16_t id, enum parcel_answer answer)
{
    struct flight *flight = map_find_number(&session->flights, id);
    if (unlikely(!flight))
        return false;
    bool is_sent = flight->state == FLIGHT_SENT;
    if (answer == PARCEL_RECEIVED) {
        if (is_sent && flight->qos == 2) {
            settle(flight, OUTCOME_ACK);
            mark_released(session, flight);
        }
        if (flight->state == FLIGHT_RELEASED)
            send_release(session, flight);
        return true;
    }
    if (is_sent && (answer == PARCEL_REJECTED || (answer == PARCEL_ACKNOWLEDGED && flight->qos == 1)))
        settle(flight, answer == PARCEL_REJECTED ? OUTCOME_REJECT : OUTCOME_ACK);
    else if (answer != PARCEL_COMPLETED || flight->state != FLIGHT_RELEASED)
        return true;
    end_flight(session, flight);
    session_wake(session);
    return true;
}

void flights_return(struct session *session)
{
    list_each_safe (flight, &session->flights_by_age, struct flight, link) {
        if (flight->state != FLIGHT_SENT)
            continue;
        /* The subscriber may have it, and at QoS 2 no other member may have it too. */
        bool is_spent = flight->source == SUBSCRIPTION_SHARED && flight->qos == 2;
        settle(flight, is_spent ? OUTCOME_REJECT : OUTCOME_FAIL);
        if (flight->source == SUBSCRIPTION_OWN && !map_find_number(&session->returned, flight->place))
            set_state(session, flight, FLIGHT_RETURNED);
        else
            end_flight(session, flight);
    }
}

void flights_free(struct session *session)
{
    list_each_safe (flight, &session->flights_by_age, struct flight, link)
        free_flight(session, flight);
    map_free(&session->flights);
    map_free(&session->returned);
}

static bool is_queued(const struct session *session, place_t place)
{
    const struct lane *lane = session->queue ? queue_lane(session->queue, place_lane(place)) : NULL;
    return lane && lane_has(lane, place_sequence(place));
}

void session_resume(struct session *session)
{
    struct list flights;
    list_init(&flights);
    list_splice(&flights, &session->flights_by_age);
    for (struct flight *flight; (flight = list_pop(&flights, struct flight, link));) {
        list_append(&session->flights_by_age, &flight->link);
        if (flight->state == FLIGHT_RELEASED)
            send_release(session, flight);
        else if (!is_queued(session, flight->place))
            abandon(session, flight);
    }
    if (session->queue)
        queue_run(session->queue);
}

/* Parcels */

void session_address(struct session *session, const struct subscription_request *terms,
                     const struct parcel *parcel)
{
    struct broker *broker = session_broker(session);
    struct properties properties;
    properties_decode(parcel->properties, &properties);
    struct buffer headers = {0};
    fields_add_integer(&headers, IDENTIFIER_HEADER, terms->identifier);
    buffer_append(&headers, properties.values[PROPERTY_HEADERS]);
    properties_set(&properties, PROPERTY_HEADERS, buffer_slice(&headers));
    char expiration[24];
    if (parcel->expires != NEVER) {
        snprintf(expiration, sizeof expiration, "%" PRId64, max_i64(parcel->expires - broker_now(broker), 0));
        properties_set(&properties, PROPERTY_EXPIRATION, slice_of_string(expiration));
    }
    struct message *copy =
        message_rewrite(parcel->message, message_exchange(parcel->message), parcel->topic, &properties);
    buffer_free(&headers);
    copy->flags &= MESSAGE_EXPIRES | MESSAGE_PRIORITISED | MESSAGE_TEXT_BODY;
    copy->flags |= MESSAGE_ADDRESSED | (parcel->slashed_topic ? MESSAGE_SLASHED_KEY : 0) |
                   (parcel->retained ? MESSAGE_RETAINED : 0) | (parcel->qos ? MESSAGE_PERSISTENT : 0) |
                   (parcel->qos == 2 ? MESSAGE_EXACTLY_ONCE : 0);
    queue_add(session->queue, &(struct arrival){.message = copy, .not_before = parcel->position});
    session->queue->counters.published++;
    message_release(copy);
}

/* These two complete a parcel that has the message's own topic, QoS and retain flag. */
static void apply_terms(struct sessions *sessions, const struct subscription_request *terms,
                        struct parcel *parcel)
{
    if (terms->kind == SUBSCRIPTION_QUEUE) {
        /* Whether work is acknowledged is for the worker to say. */
        parcel->qos = (uint8_t)max_u64(parcel->qos, 1);
        parcel->topic = terms->name;
        parcel->slashed_topic = true;
    }
    parcel->qos = (uint8_t)min_u64(parcel->qos, terms->qos);
    parcel->retained &= terms->keeps_retain_flag;
    if (terms->identifier)
        array_push(&sessions->identifiers, terms->identifier);
}

/* False if the session has no subscription for it any more. */
static bool apply_subscriptions(struct session *session, struct parcel *parcel)
{
    if (unlikely(parcel->message->flags & MESSAGE_ADDRESSED)) {
        struct field field;
        parcel->hides_first_header = true;
        if (message_header(parcel->message, SLICE(IDENTIFIER_HEADER), &field) && field.integer)
            array_push(&session->vhost->sessions->identifiers, (uint32_t)field.integer);
        return true;
    }
    struct match match = subscriptions_match(session, parcel->message);
    parcel->qos = (uint8_t)min_u64(parcel->qos, match.qos);
    parcel->retained &= match.keeps_retain_flag;
    return match.found;
}

static uint16_t unused_id(struct session *session)
{
    while (!++session->last_id || map_find_number(&session->flights, session->last_id))
        continue;
    return session->last_id;
}

/* `flight` is that of an earlier attempt, or NULL. */
static void send_parcel(struct feed *feed, const struct delivery *delivery, struct parcel *parcel,
                        struct flight *flight)
{
    struct session *session = feed->session;
    bool stores_id = parcel->qos == 2 && session->durable;
    if (parcel->qos)
        parcel->id = flight ? flight->id : unused_id(session);
    parcel->duplicate = flight || (parcel->qos == 1 && delivery->redelivered);
    parcel->identifiers = session->vhost->sessions->identifiers.items;
    parcel->identifier_count = session->vhost->sessions->identifiers.count;
    if (unlikely(stores_id))
        parcel->position = flight ? max_u64(parcel->position, session_barrier(session))
                                  : broker_next_position(session_broker(session));

    if (unlikely(!session->subscriber->ops->send(session->subscriber, parcel))) {
        consumer_reject(&feed->consumer, delivery);
        if (flight)
            abandon(session, flight);
        return;
    }
    if (flight) {
        set_state(session, flight, FLIGHT_SENT);
    } else if (parcel->qos) {
        flight = create_flight(session, parcel->id, parcel->qos, delivery->claim->place);
        flight->source = feed->subscription ? feed->subscription->terms.kind : SUBSCRIPTION_OWN;
        if (unlikely(stores_id))
            store_flight(session, flight);
    }
    if (flight)
        flight->lease = consumer_lease(&feed->consumer, delivery);
}

static void deliver_own(struct feed *feed, const struct delivery *delivery, struct parcel *parcel)
{
    struct session *session = feed->session;
    bool is_wanted = apply_subscriptions(session, parcel);
    struct flight *flight = unlikely(session->returned.count)
                                ? map_find_number(&session->returned, delivery->claim->place)
                                : NULL;
    if (flight)
        parcel->qos = flight->qos;
    if (likely(is_wanted) || flight)
        send_parcel(feed, delivery, parcel, flight);
    else
        consumer_reject(&feed->consumer, delivery);
}

static void deliver_foreign(struct feed *feed, const struct delivery *delivery, struct parcel *parcel)
{
    struct session *session = feed->session;
    apply_terms(session->vhost->sessions, &feed->subscription->terms, parcel);
    if (parcel->qos == 2 && session->durable)
        session_address(session, &feed->subscription->terms, parcel);
    else
        send_parcel(feed, delivery, parcel, NULL);
}

/* Feeds */

static struct feed *feed_of(struct consumer *consumer)
{
    return container_of(consumer, struct feed, consumer);
}

static void deliver(struct consumer *consumer, const struct delivery *delivery)
{
    struct feed *feed = feed_of(consumer);
    struct message *message = delivery->message;
    struct parcel parcel = {
        .message = message,
        .topic = message_key(message),
        .properties = message_properties(message),
        .expires = unlikely(message->flags & MESSAGE_EXPIRES)
                       ? time_after(delivery->arrived_at, message_time_to_live(message))
                       : NEVER,
        .position = delivery->position,
        .qos = message_qos(message),
        .slashed_topic = message->flags & MESSAGE_SLASHED_KEY,
        .retained = message->flags & MESSAGE_RETAINED,
    };
    feed->session->vhost->sessions->identifiers.count = 0;
    if (likely(!feed->subscription)) {
        deliver_own(feed, delivery, &parcel);
        session_wake(feed->session); /* other feeds may wait for this queue to shrink */
        return;
    }
    struct buffer properties = {0};
    if (delivery_adds_headers(delivery)) {
        delivery_properties(delivery, &properties);
        parcel.properties = buffer_slice(&properties);
    }
    deliver_foreign(feed, delivery, &parcel);
    buffer_free(&properties);
}

static bool has_room(struct consumer *consumer)
{
    struct feed *feed = feed_of(consumer);
    struct session *session = feed->session;
    uint64_t taken = session->flights.count - session->returned.count;
    /* What it has moved into its own queue counts too. */
    if (unlikely(feed->subscription) && feed->subscription->terms.qos == 2 && session->durable)
        taken += session->queue ? queue_ready_count(session->queue) : SESSION_WINDOW_MAX;
    if (likely(taken < session->subscriber->window &&
               session->subscriber->ops->has_room(session->subscriber)))
        return true;
    list_move_to_end(&session->starved, &feed->starved);
    return false;
}

void session_wake(struct session *session)
{
    /* The first to wait is the one that used up the room. It goes last, or it could do so every time. */
    struct feed *feed = list_first(&session->starved, struct feed, starved);
    if (likely(!feed))
        return;
    list_move_to_end(&session->starved, &feed->starved);
    while ((feed = list_pop(&session->starved, struct feed, starved)))
        consumer_wake(&feed->consumer);
}

static void stopped(struct consumer *consumer)
{
    session_lose_feed(feed_of(consumer)->session);
}

bool feed_start(struct feed *feed, struct queue *queue, struct error *error)
{
    static const struct consumer_ops ops = {has_room, deliver, .stopped = stopped};
    struct consumer_request request = {.ops = &ops, .no_ack = true, .exclusive = !feed->subscription};
    return consumer_start(&feed->consumer, feed->session->subscriber->client, queue, &request, error);
}

void feed_stop(struct feed *feed)
{
    link_remove(&feed->starved);
    consumer_stop(&feed->consumer);
}
