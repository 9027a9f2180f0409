/* A connection's one timer: the handshake's timeout, heartbeats both ways, and the patience for closing. */
#pragma once

#include "net/connection.h"

/* Sets the timer anew, after a change to the connection's deadline or intervals. Traffic needs no call:
 * the timer looks at `heard_at` and `sent_at` when it fires. */
void keepalive_schedule(struct connection *connection);

/* Gives a connection that is closing its time to take the last output and hang up. */
void keepalive_allow_closing(struct connection *connection);
