#include "protocol/xmpp/inbox.h"

#include <stdio.h>

#include "core/publish.h"
#include "core/queue/queue.h"
#include "protocol/xmpp/connection.h"
#include "protocol/xmpp/stanza.h"

#define PREFIX "xmpp."

enum { UNACKNOWLEDGED_MAX = 1 * MiB, RETRY_MS = 10000 };

struct inbox_name {
    char text[sizeof PREFIX + NAME_LENGTH_MAX];
};

static struct inbox_name name_of(struct slice user)
{
    struct inbox_name name;
    snprintf(name.text, sizeof name.text, PREFIX "%.*s", SLICE_ARGS(user));
    return name;
}

/* Declares it if need be. */
static struct queue *find_inbox(struct xmpp_domain *domain, struct slice user, struct error *error)
{
    struct client *clerk = xmpp_clerk(domain, error);
    struct inbox_name name = name_of(user);
    return clerk ? queue_require_or_declare(clerk, slice_of_string(name.text), error) : NULL;
}

/* Storing */

static bool enqueue(struct xmpp_domain *domain, const struct queue *inbox, struct slice stanza, int64_t time,
                    struct publish_result *result, struct error *error)
{
    struct properties properties = {0};
    properties_set(&properties, PROPERTY_CONTENT_TYPE, SLICE("application/xmpp+xml"));
    properties_set(&properties, PROPERTY_DELIVERY_MODE, SLICE("\2"));
    struct buffer encoded = {0}, body = {0};
    properties_encode(&properties, &encoded);
    xmpp_put_delayed(&body, stanza, domain->name, time);
    struct message_parts parts = {
        .key = inbox->name, .properties = buffer_slice(&encoded), .body = buffer_slice(&body)};
    struct message *message = message_create(&domain->broker->pool, &parts, error);
    buffer_free(&encoded);
    buffer_free(&body);
    if (!message)
        return false;
    message->flags |= MESSAGE_STANZA;
    bool published = publish_message(&domain->clerk, message, (struct slice){0}, result, error);
    message_release(message);
    return published && (!(result->refused || result->withheld) ||
                         error_set(error, ERROR_LIMIT, "the recipient's inbox refuses the message"));
}

bool xmpp_inbox_store(struct xmpp_session *sender, struct slice user, struct slice message,
                      struct error *error)
{
    struct xmpp_domain *domain = sender->domain;
    struct queue *inbox = xmpp_session_may_store(sender, 0, error) ? find_inbox(domain, user, error) : NULL;
    if (!inbox)
        return false;
    if (queue_ready_count(inbox) >= XMPP_INBOX_LENGTH_MAX ||
        queue_ready_bytes(inbox) + message.length > XMPP_INBOX_BYTES_MAX)
        return error_set(error, ERROR_LIMIT, "the recipient's inbox is full: it takes %d messages and %d MiB",
                         XMPP_INBOX_LENGTH_MAX, (int)(XMPP_INBOX_BYTES_MAX / MiB));
    struct publish_result result;
    if (!enqueue(domain, inbox, message, broker_now(domain->broker), &result, error))
        return false;
    if (result.slow_down)
        hold_slow_down(&sender->xmpp->hold);
    return true;
}

/* Messages in flight */

bool xmpp_inbox_insure(struct xmpp_session *sender, struct xmpp_account *account, struct xmpp_parcel *parcel,
                       struct error *error)
{
    struct xmpp_domain *domain = account->domain;
    size_t waiting = shelf_bytes(&domain->in_flight, account->name);
    if (waiting + parcel->stanza.length > XMPP_IN_FLIGHT_MAX)
        return error_set(error, ERROR_LIMIT,
                         "the recipient has too much to acknowledge; send it again later");
    if (!xmpp_session_may_store(sender, parcel->stanza.length, error))
        return false;
    struct buffer value = {0};
    buffer_reserve(&value, VARINT_MAX + parcel->stanza.length);
    buffer_varint(&value, (uint64_t)broker_now(domain->broker));
    buffer_append(&value, parcel->stanza);
    parcel->ticket = xmpp_serial_token(domain);
    shelf_put(&domain->in_flight, account->name, slice_of_string(parcel->ticket.text), buffer_slice(&value));
    buffer_free(&value);
    return true;
}

void xmpp_inbox_discharge(struct xmpp_account *account, const struct xmpp_token *ticket)
{
    shelf_delete(&account->domain->in_flight, account->name, slice_of_string(ticket->text));
}

/* Its sender has been told that it is safe, so the limits of an inbox do not apply. */
static void take_back(struct xmpp_domain *domain, struct slice user, struct slice ticket)
{
    struct input in = input_of(shelf_get(&domain->in_flight, user, ticket));
    int64_t time = (int64_t)input_varint(&in);
    struct publish_result result;
    struct error error;
    struct queue *inbox = find_inbox(domain, user, &error);
    if (inbox && enqueue(domain, inbox, input_rest(&in), time, &result, &error))
        shelf_delete(&domain->in_flight, user, ticket);
    else
        logger_say(domain->broker->logger, LOG_WARNING,
                   "an XMPP message for '%.*s' is kept for the next start: %s", SLICE_ARGS(user), error.text);
}

void xmpp_inbox_take_back(struct xmpp_account *account, const struct xmpp_token *ticket)
{
    if (!account->domain->is_closing)
        take_back(account->domain, account->name, slice_of_string(ticket->text));
}

static void recover(void *domain, const struct shelf_entry *entry)
{
    take_back(domain, entry->group->name, entry->name);
}

void xmpp_inboxes_recover(struct xmpp_domain *domain)
{
    shelf_visit(&domain->in_flight, recover, domain);
}

void xmpp_inbox_forget(struct xmpp_domain *domain, struct slice user)
{
    struct error error;
    struct client *clerk = xmpp_clerk(domain, &error);
    struct inbox_name name = name_of(user);
    uint64_t count;
    shelf_delete_group(&domain->in_flight, user);
    if (clerk)
        queue_delete(clerk, slice_of_string(name.text), false, false, &count, &error);
}

/* Reading */

static struct xmpp_account *account_of(struct consumer *consumer)
{
    return container_of(consumer, struct xmpp_account, inbox);
}

struct xmpp_session *xmpp_inbox_reader(const struct xmpp_account *account)
{
    struct xmpp_session *best = NULL;
    list_each (session, &account->sessions, struct xmpp_session, link) {
        if (xmpp_takes_messages(session) && session->xmpp && (!best || session->priority >= best->priority))
            best = session;
    }
    return best;
}

bool xmpp_inbox_is_draining(const struct xmpp_account *account)
{
    return account->inbox.reader && queue_ready_count(account->inbox.reader->queue);
}

static bool has_room(struct consumer *consumer)
{
    struct xmpp_session *session = xmpp_inbox_reader(account_of(consumer));
    return session && session->acks.bytes < UNACKNOWLEDGED_MAX &&
           connection_has_room(session->xmpp->connection);
}

/* What another protocol has published is the body of a message from the server, however it looks. */
static void put_as_chat(struct buffer *out, const struct xmpp_session *session,
                        const struct delivery *delivery)
{
    const struct message *message = delivery->message;
    struct slice from = session->domain->name;
    struct buffer chat = {0};
    xml_put(&chat, "<message type='chat' from='%' to='%'", from, session->jid.bare);
    xml_put_attribute(&chat, "id", message_property(message, PROPERTY_MESSAGE_ID));
    xml_put(&chat, "><body>%</body></message>", message_body(message));
    if (delivery->redelivered || delivery->arrived_at < session->account->inbox_opened_at) {
        xmpp_put_delayed(out, buffer_slice(&chat), from, delivery->arrived_at);
        buffer_free(&chat);
    } else {
        *out = chat;
    }
}

static void deliver(struct consumer *consumer, const struct delivery *delivery)
{
    struct xmpp_session *session = xmpp_inbox_reader(account_of(consumer));
    struct xmpp_parcel parcel = {message_body(delivery->message), .position = delivery->position};
    struct buffer chat = {0};
    if (!(delivery->message->flags & MESSAGE_STANZA)) {
        if (parcel.stanza.length > XMPP_STANZA_MAX) {
            consumer_reject(consumer, delivery);
            return;
        }
        put_as_chat(&chat, session, delivery);
        parcel.stanza = buffer_slice(&chat);
    }
    if (session->acks.is_enabled)
        parcel.lease = consumer_lease(consumer, delivery);
    xmpp_session_post(session, &parcel);
    buffer_free(&chat);
}

static void review_later(struct timer *timer)
{
    xmpp_inbox_review(container_of(timer, struct xmpp_account, inbox_timer));
}

static void queue_was_deleted(struct consumer *consumer)
{
    struct broker *broker = account_of(consumer)->domain->broker;
    timer_start(&broker->timers, &account_of(consumer)->inbox_timer, broker_now(broker), review_later);
}

static void start_reading(struct xmpp_account *account)
{
    static const struct consumer_ops ops = {has_room, deliver, .stopped = queue_was_deleted};
    struct xmpp_domain *domain = account->domain;
    struct broker *broker = domain->broker;
    struct error error;
    struct queue *inbox = find_inbox(domain, account->name, &error);
    account->inbox_opened_at = broker_now(broker);
    if (inbox && consumer_start(&account->inbox, &domain->clerk, inbox,
                                &(struct consumer_request){&ops, .no_ack = true}, &error))
        return;
    logger_say(broker->logger, LOG_WARNING, "the XMPP inbox of '%.*s' cannot be read: %s",
               SLICE_ARGS(account->name), error.text);
    timer_start(&broker->timers, &account->inbox_timer, broker_now(broker) + RETRY_MS, review_later);
}

void xmpp_inbox_review(struct xmpp_account *account)
{
    bool is_wanted = false;
    list_each (session, &account->sessions, struct xmpp_session, link)
        is_wanted |= xmpp_takes_messages(session);
    timer_stop(&account->domain->broker->timers, &account->inbox_timer);
    if (!is_wanted || account->domain->is_closing)
        consumer_stop(&account->inbox);
    else if (account->inbox.reader)
        consumer_wake(&account->inbox);
    else
        start_reading(account);
}

void xmpp_inbox_wake(struct xmpp_account *account)
{
    consumer_wake(&account->inbox);
}
