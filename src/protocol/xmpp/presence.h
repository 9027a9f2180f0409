/* Who is available, and who is told (RFC 6121, 4). */
#pragma once

#include "protocol/xmpp/stanza.h"

enum { XMPP_PRESENCE_MAX = 8 * KiB, XMPP_DIRECTED_MAX = 256 };

/* For one that has no `to`, or is for a user. */
void xmpp_presence_handle(const struct xmpp_stanza *presence);

/* Tells all who know of the session that it has gone. */
void xmpp_presence_end(struct xmpp_session *session);

/* Offers the watcher the presence of each available resource of the contact, or else that they have gone. */
void xmpp_presence_reveal(const struct xmpp_domain *domain, const struct jid *contact,
                          const struct jid *watcher);
void xmpp_presence_conceal(const struct xmpp_domain *domain, const struct jid *contact,
                           const struct jid *watcher);
