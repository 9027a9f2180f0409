/* Stream management (XEP-0198): counting stanzas in both directions, and resuming a session. */
#pragma once

#include "protocol/xmpp/connection.h"

void xmpp_acks_handle(struct xmpp_connection *xmpp, const struct xml_element *element);

/* Keeps a stanza that has just been sent until the client acknowledges it. */
void xmpp_acks_remember(struct xmpp_session *session, const struct xmpp_parcel *parcel, struct slice stanza);

/* For a session that is ending: does with each stanza that is left as its parcel said. */
void xmpp_acks_abandon(struct xmpp_session *session);
