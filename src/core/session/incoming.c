/* Messages from a subscriber: those that it publishes, and its will. */
#include "core/inspection.h"
#include "core/reply.h"
#include "core/session/retained.h"
#include "core/session/state.h"

/* A queue with a reserved name is one for replies, whose owner has gone if it is missing. */
static bool ensure_target(struct client *client, const struct message *message, struct error *error)
{
    struct slice name = message_key(message);
    return likely(message->exchange_length) || queue_find(client->vhost, name) ||
           slice_starts_with(name, SLICE("amq.")) || reply_is_address(name) ||
           queue_require_or_declare(client, name, error);
}

static bool is_to_be_retained(const struct message *message)
{
    return unlikely(message->flags & MESSAGE_RETAINED) && message->exchange_length;
}

/* An empty message only takes the retained one away, which needs no inspector's consent. */
static bool may_retain(const struct message *message, const struct publish_result *result)
{
    return is_to_be_retained(message) && (!result->withheld || !message->body_length);
}

static bool publish(struct session *session, struct message *message, struct publish_result *result,
                    struct error *error)
{
    struct client *client = session->subscriber->client;
    struct broker *broker = client->broker;
    if (!ensure_target(client, message, error) ||
        (is_to_be_retained(message) && !retained_check(session->vhost, message, error)))
        return false;
    router_set_origin(broker->router, session->queue);
    bool published = publish_message(client, message, (struct slice){0}, result, error);
    router_set_origin(broker->router, NULL);
    if (published && may_retain(message, result)) {
        retained_put(session->vhost, message);
        result->position = broker_barrier(broker);
        result->slow_down |= log_congested(&broker->store.log);
    }
    return published;
}

static bool publish_once(struct session *session, struct message *message, uint16_t id,
                         struct publish_result *result, struct error *error)
{
    struct broker *broker = session_broker(session);
    if (map_find_number(&session->incoming_ids, id)) {
        *result = (struct publish_result){.position = broker_barrier(broker), .routed = true};
        return true;
    }
    uint8_t key[sizeof id];
    put_be16(key, id);
    if (!session_check_room(session, sizeof key, error))
        return false;
    map_add_number(&session->incoming_ids, id, session);
    session_put_row(session, ROW_INCOMING, slice_of(key, sizeof key), (struct slice){0});
    /* Nobody gets it before its id is safe, or a crash could let the repetition through as well. */
    broker->transaction_position = session_barrier(session);
    bool published = publish(session, message, result, error);
    broker->transaction_position = 0;
    if (!published || result->refused)
        session_forget_id(session, id);
    if (published)
        result->position = max_u64(result->position, session_barrier(session));
    return published;
}

bool session_publish(struct session *session, struct message *message, uint16_t id,
                     struct publish_result *result, struct error *error)
{
    return unlikely(id) ? publish_once(session, message, id, result, error)
                        : publish(session, message, result, error);
}

bool session_forget_id(struct session *session, uint16_t id)
{
    if (!map_find_number(&session->incoming_ids, id))
        return false;
    uint8_t key[sizeof id];
    put_be16(key, id);
    map_remove_number(&session->incoming_ids, id);
    session_delete_row(session, ROW_INCOMING, slice_of(key, sizeof key));
    return true;
}

/* Wills */

struct message *will_prepare(struct client *client, struct message *will, struct error *error)
{
    struct message *prepared = publish_prepare(client, will, (struct slice){0}, error);
    if (!prepared || (ensure_target(client, will, error) &&
                      inspection_admits(exchange_find(client->vhost, message_exchange(will)), prepared,
                                        &(uint64_t){0}, error)))
        return prepared;
    message_release(prepared);
    return NULL;
}

void will_set(struct session *session, struct message *will, int64_t delay)
{
    session->will = will;
    session->will_delay = delay;
    if (!session->durable)
        return;
    struct buffer value = {0};
    buffer_varint(&value, (uint64_t)delay);
    message_store(will, &value);
    session_put_row(session, ROW_WILL, (struct slice){0}, buffer_slice(&value));
    buffer_free(&value);
}

void session_revoke_will(struct session *session)
{
    if (!session->will)
        return;
    message_release(session->will);
    session->will = NULL;
    session_delete_row(session, ROW_WILL, (struct slice){0});
}

void will_publish(struct session *session)
{
    struct message *will = session->will;
    if (!will)
        return;
    struct broker *broker = session_broker(session);
    struct exchange *exchange = exchange_find(session->vhost, message_exchange(will));
    router_set_origin(broker->router, session->queue);
    struct publish_result result = exchange ? publish_prepared(exchange, will) : (struct publish_result){0};
    router_set_origin(broker->router, NULL);
    struct error error;
    if (may_retain(will, &result) && retained_check(session->vhost, will, &error))
        retained_put(session->vhost, will);
    else if (may_retain(will, &result))
        logger_say(broker->logger, LOG_WARNING, "the will of session '%.*s' is not retained: %s",
                   SLICE_ARGS(session->name), error.text);
    session_revoke_will(session);
}
