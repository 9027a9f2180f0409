/* How a stream begins: its header and features, STARTTLS, and binding a resource. The login is in sasl.h. */
#pragma once

#include "protocol/xmpp/connection.h"

void xmpp_check_declaration(struct xmpp_connection *xmpp, struct slice declaration);
void xmpp_open_stream(struct xmpp_connection *xmpp, struct xml_document *document,
                      const struct xml_element *header);

/* Appends the server's own header, unless this stream has had it. */
void xmpp_answer_header(struct xmpp_connection *xmpp, struct buffer *out);

void xmpp_start_tls(struct xmpp_connection *xmpp);

/* For any stanza from a connection that has no session: only a request to bind one is allowed. */
void xmpp_bind(struct xmpp_connection *xmpp, const struct xml_element *stanza);
