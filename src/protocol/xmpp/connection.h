/* An XMPP connection: cuts its input into elements, and passes each to the file that acts on it. */
#pragma once

#include "protocol/hold.h"
#include "protocol/xmpp/framer.h"
#include "protocol/xmpp/session.h"

struct xmpp_connection {
    struct connection *connection;
    const struct xmpp_service *service;
    struct xmpp_domain *domain;
    struct link link; /* in the domain's connections, until it is dismissed */
    struct client client;
    struct hold hold;

    struct xmpp_framer framer;
    bool has_answered_header; /* of the present stream, which begins anew after TLS and after the login */
    bool discards_input;      /* that which has come along with <starttls/> */
    unsigned failed_logins;
    struct xmpp_login *login;     /* NULL unless one is under way */
    struct xmpp_session *session; /* NULL until a resource is bound or a session resumed */
};

static inline bool xmpp_is_logged_in(const struct xmpp_connection *xmpp)
{
    return xmpp->client.vhost != NULL;
}

/* Whether passwords and stanzas may pass. */
static inline bool xmpp_is_private(const struct xmpp_connection *xmpp)
{
    return connection_is_tls(xmpp->connection) || connection_is_local(xmpp->connection);
}

/* The text leaves once `position` is durable. Nothing is written to a stream that has ended. */
void xmpp_connection_write(struct xmpp_connection *xmpp, uint64_t position, struct slice text);

/* Writes what is in the buffer, and frees that. */
void xmpp_connection_flush(struct xmpp_connection *xmpp, uint64_t position, struct buffer *text);

/* The client is to send a new header. */
void xmpp_connection_restart(struct xmpp_connection *xmpp);

/* Ends the handshake. */
void xmpp_connection_establish(struct xmpp_connection *xmpp, struct xmpp_session *session);

/* Sends a stream error, closes, and dooms the session. It does not call into the core. */
void xmpp_connection_fail(struct xmpp_connection *xmpp, const char *condition, const char *format, ...)
    PRINTF_LIKE(3);

/* Ends it, and lets go of the domain and the broker at once. */
void xmpp_connection_dismiss(struct xmpp_connection *xmpp);
