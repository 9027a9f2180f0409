/* What the core needs to know about the other end of a connection, for every protocol. */
#pragma once

#include "core/client.h"
#include "net/connection.h"

/* They borrow from the connection and from both slices. */
struct credentials peer_credentials(const struct connection *connection, struct slice user,
                                    struct slice password);

/* Fills in all that does not depend on the protocol. */
void peer_describe(const struct connection *connection, struct client_description *description);
