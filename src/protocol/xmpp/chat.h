/* Messages for users: which of their resources get one, and when it waits in their inbox (RFC 6121, 8.5). */
#pragma once

#include "protocol/xmpp/stanza.h"

void xmpp_chat_handle(const struct xmpp_stanza *message);
