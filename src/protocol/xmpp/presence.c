#include "protocol/xmpp/presence.h"

#include "protocol/xmpp/inbox.h"
#include "protocol/xmpp/room.h"
#include "protocol/xmpp/roster.h"
#include "protocol/xmpp/subscription.h"

static void put_unavailable(struct buffer *out, const struct xmpp_session *session)
{
    xml_put(out, "<presence type='unavailable' from='%'/>", session->jid.full);
}

void xmpp_presence_reveal(const struct xmpp_domain *domain, const struct jid *contact,
                          const struct jid *watcher)
{
    xmpp_each_session (session, domain, contact) {
        if (xmpp_is_available(session) && !slice_equal(session->jid.full, watcher->full))
            xmpp_offer_to(domain, watcher, session->presence);
    }
}

void xmpp_presence_conceal(const struct xmpp_domain *domain, const struct jid *contact,
                           const struct jid *watcher)
{
    xmpp_each_session (session, domain, contact) {
        if (!session->presence.data)
            continue;
        struct buffer out = {0};
        put_unavailable(&out, session);
        xmpp_offer_to(domain, watcher, buffer_slice(&out));
        buffer_free(&out);
    }
}

/* A user always sees its own resources. */
static bool may_see(struct xmpp_domain *domain, const struct jid *watcher, const struct jid *contact)
{
    return slice_equal(watcher->bare, contact->bare) ||
           xmpp_contact_state(domain, contact, watcher->bare) & XMPP_CONTACT_FROM;
}

static void broadcast(struct xmpp_session *session, struct slice presence)
{
    struct xmpp_domain *domain = session->domain;
    struct jid own = jid_split(session->jid.bare);
    xmpp_offer_to(domain, &own, presence);
    shelf_each (entry, &domain->contacts, own.local) {
        struct jid contact = jid_split(entry->name);
        if (xmpp_entry_state(domain, entry) & XMPP_CONTACT_FROM)
            xmpp_offer_to(domain, &contact, presence);
    }
}

/* Coming and going */

static void welcome(struct xmpp_session *session)
{
    struct xmpp_domain *domain = session->domain;
    xmpp_presence_reveal(domain, &session->jid, &session->jid);
    shelf_each (entry, &domain->contacts, session->jid.local) {
        struct jid contact = jid_split(entry->name);
        if (xmpp_entry_state(domain, entry) & XMPP_CONTACT_TO)
            xmpp_presence_reveal(domain, &contact, &session->jid);
    }
    shelf_each (entry, &domain->requests, session->jid.local)
        xmpp_session_offer(session, shelf_value(&domain->requests, entry));
}

static void become_available(const struct xmpp_stanza *presence)
{
    struct xmpp_session *session = presence->sender;
    const struct xml_element *given = xml_child(presence->element, NS_CLIENT, "priority");
    int64_t priority = 0;
    if (given && (!slice_to_integer(slice_trim(given->text), &priority) || priority < INT8_MIN ||
                  priority > INT8_MAX)) {
        xmpp_refuse(presence, XMPP_BAD_REQUEST, "a priority must be from -128 to 127");
        return;
    }
    bool is_first = !session->presence.data;
    struct buffer out = {0};
    xmpp_put_stanza(&out, presence->element, session->jid.full, (struct slice){0});
    slice_free(&session->presence);
    session->presence = slice_copy(buffer_slice(&out));
    buffer_free(&out);
    session->priority = (int)priority;
    list_move_to_end(&session->account->sessions, &session->link);
    broadcast(session, session->presence);
    if (is_first)
        welcome(session);
    xmpp_inbox_review(session->account);
    if (xmpp_inbox_is_draining(session->account))
        broker_dispatch(session->domain->broker);
}

static void become_unavailable(struct xmpp_session *session, struct slice presence)
{
    bool was_available = session->presence.data != NULL;
    if (was_available)
        broadcast(session, presence);
    slice_free(&session->presence);
    for (size_t i = 0; i < session->directed.count; i++) {
        struct jid told = jid_split(session->directed.items[i]);
        if (!was_available || !may_see(session->domain, &told, &session->jid))
            xmpp_offer_to(session->domain, &told, presence);
        slice_free(&session->directed.items[i]);
    }
    free(session->directed.items);
    memset(&session->directed, 0, sizeof session->directed);
    xmpp_rooms_leave_all(session);
    xmpp_inbox_review(session->account);
}

void xmpp_presence_end(struct xmpp_session *session)
{
    struct buffer out = {0};
    put_unavailable(&out, session);
    become_unavailable(session, buffer_slice(&out));
    buffer_free(&out);
}

/* Presence for one address */

/* False if the list is full. */
static bool note_directed(struct xmpp_session *session, struct slice address, bool is_available)
{
    for (size_t i = 0; i < session->directed.count; i++) {
        struct slice *known = &session->directed.items[i];
        if (!slice_equal(*known, address))
            continue;
        slice_free(known);
        *known = session->directed.items[--session->directed.count];
        break;
    }
    if (is_available && session->directed.count == XMPP_DIRECTED_MAX)
        return false;
    if (is_available)
        array_push(&session->directed, slice_copy(address));
    return true;
}

static void pass_on(const struct xmpp_stanza *presence)
{
    struct xmpp_session *session = presence->sender;
    if (!slice_is(presence->type, "error") && presence->has_to &&
        !note_directed(session, presence->to.full, !presence->type.length)) {
        xmpp_refuse(presence, XMPP_RESOURCE_CONSTRAINT,
                    "a session may direct its presence to at most %d addresses", XMPP_DIRECTED_MAX);
        return;
    }
    struct buffer out = {0};
    xmpp_put_stanza(&out, presence->element, session->jid.full, (struct slice){0});
    if (presence->has_to)
        xmpp_offer_to(presence->domain, &presence->to, buffer_slice(&out));
    else if (slice_is(presence->type, "unavailable"))
        become_unavailable(session, buffer_slice(&out));
    buffer_free(&out);
}

void xmpp_presence_handle(const struct xmpp_stanza *presence)
{
    struct slice type = presence->type;
    if (!type.length && !presence->has_to) {
        become_available(presence);
    } else if (!type.length || slice_is(type, "unavailable") || slice_is(type, "error")) {
        pass_on(presence);
    } else if (slice_is(type, "probe")) {
        if (may_see(presence->domain, &presence->sender->jid, &presence->to))
            xmpp_presence_reveal(presence->domain, &presence->to, &presence->sender->jid);
    } else {
        xmpp_subscription_handle(presence);
    }
}
