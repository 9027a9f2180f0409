/* Rosters (RFC 6121, 2), which are on the shelf `contacts`:
 *
 *     group: the user    name: the contact's bare address
 *     value: a byte of state; then, as XML, the item's name attribute, the '>' of its tag, and its groups */
#pragma once

#include "protocol/xmpp/stanza.h"

enum { XMPP_CONTACTS_MAX = 2000, XMPP_CONTACT_BYTES_MAX = 2 * KiB };

/* These numbers are stored. */
enum xmpp_contact_state {
    XMPP_CONTACT_TO = 1 << 0,    /* the user sees the contact's presence */
    XMPP_CONTACT_FROM = 1 << 1,  /* the contact sees the user's */
    XMPP_CONTACT_ASKED = 1 << 2, /* the user has asked to, and has no answer yet */
};

/* 0 for a contact that is not there. */
unsigned xmpp_contact_state(struct xmpp_domain *domain, const struct jid *user, struct slice contact);
unsigned xmpp_entry_state(const struct xmpp_domain *domain, const struct shelf_entry *entry);

/* If that changes the state: stores it, adding the contact if need be, and tells the user's resources. */
void xmpp_contact_change(struct xmpp_domain *domain, const struct jid *user, struct slice contact,
                         unsigned added, unsigned removed);

/* Whether the sender has the contact or may add it, and may store so much. If not, the stanza is refused. */
bool xmpp_roster_check_room(const struct xmpp_stanza *stanza, struct slice contact, size_t bytes);

void xmpp_roster_get(const struct xmpp_stanza *request, const struct xml_element *query);
void xmpp_roster_set(const struct xmpp_stanza *request, const struct xml_element *query);
