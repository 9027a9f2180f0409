/* Two connections joined: what one brings, the other sends, each no faster than the other takes it. When
 * either ends, the other sends what is left and ends too. */
#pragma once

#include "net/connection.h"

/* The service of both is the connection to join, which is an end already; or NULL for the first end. The
 * second is for the leader's side, where what a client is told at a stop must still get through. */
extern const struct protocol pipe_protocol, lasting_pipe_protocol;
