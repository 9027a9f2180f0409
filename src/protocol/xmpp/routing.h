/* Checks a stanza's addresses and type, and takes it to whatever it is for. */
#pragma once

#include "protocol/xmpp/connection.h"

/* For any top-level element of the clients' namespace. */
void xmpp_route(struct xmpp_connection *xmpp, struct xml_document *document,
                const struct xml_element *element);
