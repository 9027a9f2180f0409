/* The requests of publish-subscribe (XEP-0060). */
#pragma once

#include "protocol/xmpp/stanza.h"

void xmpp_pubsub_handle(const struct xmpp_stanza *request, const struct xml_element *pubsub);
