/* Writing the headers of a frame, so that no name or value can break out of its line.
 *
 * STOMP has no escape for NUL, 1.1 has none for CR, and 1.0 has none at all. A character that the version
 * cannot carry reaches the client as two: a backslash and 0, r, n or, for a colon in a name, c. */
#pragma once

#include "net/connection.h"
#include "protocol/stomp/frame.h"

/* The most bytes that one becomes. */
enum { STOMP_ESCAPED_MAX = 3 };

/* Writes a value, or part of one, and returns the address after it. */
uint8_t *stomp_put_value(uint8_t *to, struct slice value, enum stomp_version version);

void stomp_write_header(struct connection *connection, enum stomp_version version, struct slice name,
                        struct slice value);
