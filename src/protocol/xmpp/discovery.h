/* Service discovery (XEP-0030). A feature is announced here only if it works. */
#pragma once

#include "protocol/xmpp/stanza.h"

enum { XMPP_LISTED_MAX = 2000 };

void xmpp_describe_server(const struct xmpp_stanza *request, const struct xml_element *query);
void xmpp_describe_account(const struct xmpp_stanza *request, const struct xml_element *query);
void xmpp_describe_pubsub(const struct xmpp_stanza *request, const struct xml_element *query);
void xmpp_describe_rooms(const struct xmpp_stanza *request, const struct xml_element *query);

void xmpp_list_services(const struct xmpp_stanza *request, const struct xml_element *query);
void xmpp_list_nodes(const struct xmpp_stanza *request, const struct xml_element *query);
void xmpp_list_rooms(const struct xmpp_stanza *request, const struct xml_element *query);
