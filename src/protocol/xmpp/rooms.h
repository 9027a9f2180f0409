/* The stanzas that are sent to rooms and to their occupants. */
#pragma once

#include "protocol/xmpp/stanza.h"

void xmpp_rooms_handle_presence(const struct xmpp_stanza *presence);
void xmpp_rooms_handle_message(const struct xmpp_stanza *message);
void xmpp_rooms_configure(const struct xmpp_stanza *request, const struct xml_element *query);

/* A client pings its own nickname to learn whether it is still in the room (XEP-0410). */
void xmpp_rooms_ping(const struct xmpp_stanza *request, const struct xml_element *query);
