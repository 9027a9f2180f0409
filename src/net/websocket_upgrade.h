/* The opening handshake of WebSocket, which hands an HTTP connection over to another protocol. */
#pragma once

#include "net/http_request.h"

/* A protocol that can be spoken over WebSocket. */
struct websocket_offer {
    const struct protocol *protocol;
    void *service;
    const char *const *names; /* its subprotocols, the best first, ending with NULL */
    const char *default_path; /* where it is spoken to a client that names none; or NULL */
};

struct websocket_service {
    const struct websocket_offer *offers;
    size_t offer_count;
    const char *allowed_origins; /* separated by spaces; "*" is any */
};

/* Whether it asks for an upgrade to WebSocket at /ws or /mqtt, of a service that has it. */
bool websocket_is_asked_for(const struct http_request *request);

/* True if the connection has changed hands, and HTTP's state is freed. Otherwise the request is answered.
 * `more_came` says that bytes followed the request. */
bool websocket_upgrade(struct http_request *request, bool more_came);
