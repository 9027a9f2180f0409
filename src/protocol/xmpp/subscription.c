#include "protocol/xmpp/subscription.h"

#include "protocol/xmpp/presence.h"
#include "protocol/xmpp/roster.h"

/* What one user tells another. Both addresses are bare. */
struct notice {
    struct xmpp_domain *domain;
    const struct jid *from, *to;
    struct slice stanza;
};

static void deliver(const struct notice *notice)
{
    xmpp_each_session (session, notice->domain, notice->to) {
        if (xmpp_is_available(session) || session->wants_roster)
            xmpp_session_offer(session, notice->stanza);
    }
}

static void ask(const struct notice *notice)
{
    struct xmpp_domain *domain = notice->domain;
    const struct jid *watcher = notice->from, *contact = notice->to;
    if (xmpp_contact_state(domain, watcher, contact->bare) & XMPP_CONTACT_TO)
        return;
    bool is_repeated = shelf_get(&domain->requests, contact->local, watcher->bare).data != NULL;
    shelf_put(&domain->requests, contact->local, watcher->bare, notice->stanza);
    xmpp_contact_change(domain, watcher, contact->bare, XMPP_CONTACT_ASKED, 0);
    if (!is_repeated)
        xmpp_offer_to(domain, contact, notice->stanza);
}

static void grant(const struct notice *notice)
{
    struct xmpp_domain *domain = notice->domain;
    const struct jid *watcher = notice->to, *contact = notice->from;
    if (!shelf_delete(&domain->requests, contact->local, watcher->bare))
        return;
    xmpp_contact_change(domain, contact, watcher->bare, XMPP_CONTACT_FROM, 0);
    deliver(notice);
    xmpp_contact_change(domain, watcher, contact->bare, XMPP_CONTACT_TO, XMPP_CONTACT_ASKED);
    xmpp_presence_reveal(domain, contact, watcher);
}

/* One of the two rosters may have lost its entry already. */
static void cancel(const struct notice *notice, const struct jid *watcher, const struct jid *contact)
{
    struct xmpp_domain *domain = notice->domain;
    bool was_granted = xmpp_contact_state(domain, watcher, contact->bare) & XMPP_CONTACT_TO ||
                       xmpp_contact_state(domain, contact, watcher->bare) & XMPP_CONTACT_FROM;
    if (!shelf_delete(&domain->requests, contact->local, watcher->bare) && !was_granted)
        return;
    xmpp_contact_change(domain, contact, watcher->bare, 0, XMPP_CONTACT_FROM);
    xmpp_contact_change(domain, watcher, contact->bare, 0, XMPP_CONTACT_TO | XMPP_CONTACT_ASKED);
    deliver(notice);
    if (was_granted)
        xmpp_presence_conceal(domain, contact, watcher);
}

void xmpp_subscription_handle(const struct xmpp_stanza *presence)
{
    struct slice type = presence->type;
    struct jid from = jid_split(presence->sender->jid.bare), to = jid_split(presence->to.bare);
    if (slice_equal(from.bare, to.bare) && presence->has_to)
        return;
    struct buffer out = {0};
    xmpp_put_stanza(&out, presence->element, from.bare, (struct slice){0});
    struct notice notice = {presence->domain, &from, &to, buffer_slice(&out)};
    if (!presence->has_to) {
        xmpp_refuse(presence, XMPP_BAD_REQUEST,
                    "a presence without `to` can only be available or unavailable");
    } else if (slice_is(type, "subscribe")) {
        if (!xmpp_is_user(presence->domain, &to))
            xmpp_refuse(presence, XMPP_SERVICE_UNAVAILABLE, "nobody has this address");
        else if (xmpp_roster_check_room(presence, to.bare, out.length))
            ask(&notice);
    } else if (slice_is(type, "subscribed")) {
        if (xmpp_roster_check_room(presence, to.bare, 0))
            grant(&notice);
    } else if (slice_is(type, "unsubscribe")) {
        cancel(&notice, &from, &to);
    } else if (slice_is(type, "unsubscribed")) {
        cancel(&notice, &to, &from);
    } else {
        xmpp_refuse(presence, XMPP_BAD_REQUEST, "'%.*s' is not a type of presence", SLICE_ARGS(type));
    }
    buffer_free(&out);
}

void xmpp_subscriptions_sever(struct xmpp_domain *domain, const struct jid *user, const struct jid *contact)
{
    if (!slice_equal(contact->domain, domain->name))
        return;
    for (int is_watcher = 1; is_watcher >= 0; is_watcher--) {
        struct buffer out = {0};
        xml_put(&out, "<presence type='%' from='%'/>",
                is_watcher ? SLICE("unsubscribe") : SLICE("unsubscribed"), user->bare);
        cancel(&(struct notice){domain, user, contact, buffer_slice(&out)}, is_watcher ? user : contact,
               is_watcher ? contact : user);
        buffer_free(&out);
    }
}

static void sever_all(struct xmpp_domain *domain, const struct jid *user, struct shelf *shelf)
{
    for (const struct shelf_entry *entry; (entry = shelf_first(shelf, user->local));) {
        struct slice address = slice_copy(entry->name);
        struct jid contact = jid_split(address);
        xmpp_subscriptions_sever(domain, user, &contact);
        shelf_delete(shelf, user->local, address);
        slice_free(&address);
    }
}

void xmpp_subscriptions_forget(struct xmpp_domain *domain, const struct jid *user)
{
    sever_all(domain, user, &domain->contacts);
    sever_all(domain, user, &domain->requests);
}
