/* Asking to see somebody's presence, and granting or ending that (RFC 6121, 3). Both users are of this
 * domain, so both rosters change in one record of the log and never disagree. */
#pragma once

#include "protocol/xmpp/stanza.h"

void xmpp_subscription_handle(const struct xmpp_stanza *presence);

/* Ends the subscriptions and requests in both directions, as the user's doing. Both addresses are bare. */
void xmpp_subscriptions_sever(struct xmpp_domain *domain, const struct jid *user, const struct jid *contact);

/* The same with everybody, for a user that is being deleted. Its roster goes too. */
void xmpp_subscriptions_forget(struct xmpp_domain *domain, const struct jid *user);
