#include "protocol/xmpp/chat.h"

#include "protocol/xmpp/inbox.h"

/* Any type that is not known counts as "normal". */
static bool is_personal(const struct xmpp_stanza *message)
{
    struct slice type = message->type;
    return !slice_is(type, "headline") && !slice_is(type, "groupchat") && !slice_is(type, "error");
}

/* That somebody was typing is of no interest later. */
static bool is_worth_keeping(const struct xmpp_stanza *message)
{
    if (!is_personal(message))
        return false;
    xml_each (child, message->element) {
        if (!slice_is(child->space, NS_CHAT_STATES) && !xml_is(child, NS_CLIENT, "thread"))
            return true;
    }
    return false;
}

static void store(const struct xmpp_stanza *message)
{
    struct error error;
    if (!xmpp_inbox_store(message->sender, message->to.local, xmpp_forwarded(message), &error))
        xmpp_refuse_for(message, &error);
}

static bool hand_over(const struct xmpp_stanza *message, struct xmpp_session *recipient, struct error *error)
{
    if (unlikely(xmpp_session_is_busy(recipient)))
        return error_set(error, ERROR_LIMIT, "the recipient is too far behind; send it again later");
    struct xmpp_parcel parcel = {.stanza = xmpp_forwarded(message)};
    if (recipient->acks.is_enabled && is_worth_keeping(message) &&
        !xmpp_inbox_insure(message->sender, recipient->account, &parcel, error))
        return false;
    xmpp_session_post(recipient, &parcel);
    return true;
}

/* Negative if no session takes messages. */
static int highest_priority(const struct xmpp_stanza *message)
{
    int highest = -1;
    xmpp_each_session (session, message->domain, &message->to) {
        if (xmpp_takes_messages(session) && session->priority > highest)
            highest = session->priority;
    }
    return highest;
}

static void hand_to_all(const struct xmpp_stanza *message, int least_priority)
{
    struct error error;
    bool is_taken = false, is_refused = false;
    xmpp_each_session (session, message->domain, &message->to) {
        if (xmpp_takes_messages(session) && session->priority >= least_priority)
            *(hand_over(message, session, &error) ? &is_taken : &is_refused) = true;
    }
    if (is_refused && !is_taken)
        xmpp_refuse_for(message, &error);
}

static void deliver_to_account(const struct xmpp_stanza *message)
{
    int highest = highest_priority(message);
    bool must_wait =
        highest < 0 || xmpp_inbox_is_draining(xmpp_account_find(message->domain, message->to.local));
    if (slice_is(message->type, "groupchat") || (highest < 0 && !xmpp_is_user(message->domain, &message->to)))
        xmpp_refuse(message, XMPP_SERVICE_UNAVAILABLE, "nobody at this address takes this message");
    else if (must_wait && is_worth_keeping(message))
        store(message);
    else if (is_personal(message))
        hand_to_all(message, highest);
    else if (slice_is(message->type, "headline") && !message->to.resource.length)
        hand_to_all(message, 0);
}

void xmpp_chat_handle(const struct xmpp_stanza *message)
{
    struct xmpp_session *recipient = xmpp_session_find(message->domain, message->to.full);
    struct error error;
    if (!recipient)
        deliver_to_account(message);
    else if (unlikely(xmpp_inbox_is_draining(recipient->account)) && is_worth_keeping(message) &&
             recipient == xmpp_inbox_reader(recipient->account))
        store(message);
    else if (!hand_over(message, recipient, &error))
        xmpp_refuse_for(message, &error);
}
