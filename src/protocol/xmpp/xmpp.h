/* XMPP for the clients of one domain. This is all that the rest of the broker needs of this folder.
 * docs/xmpp.md has the behaviour. To read the code, follow a stanza:
 *
 *     framer, xml -> connection -> routing -> chat, presence, roster, rooms, pubsub -> session */
#pragma once

#include "core/broker.h"
#include "net/connection.h"

/* What a listener for this protocol is given. It starts zeroed, and must outlive the connections. */
struct xmpp_service {
    const struct tls_context *tls; /* for STARTTLS; NULL if there is no certificate */
    struct xmpp_domain *domain;    /* NULL while it is closed */
};

extern const struct protocol xmpp_protocol;

/* Begins to serve the domain, whose name is in lower case. It takes no connection before. */
void xmpp_open(struct xmpp_service *service, struct broker *broker, const char *name);

/* Ends every stream and session, and lets go of the broker. It may be opened again. */
void xmpp_close(struct xmpp_service *service);
