/* Logging in: SCRAM, PLAIN, and EXTERNAL for a client with a certificate. */
#pragma once

#include "protocol/xmpp/connection.h"

/* Appends the stream feature. */
void xmpp_sasl_offer(const struct xmpp_connection *xmpp, struct buffer *out);

void xmpp_sasl_handle(struct xmpp_connection *xmpp, const struct xml_element *element);

/* Forgets the login that is under way, if there is one. */
void xmpp_sasl_discard(struct xmpp_connection *xmpp);
