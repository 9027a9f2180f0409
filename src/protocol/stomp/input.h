/* Cuts a connection's input into frames. A body that is not all there is taken as it comes, so each byte is
 * looked at once.
 *
 * Under an alarm, a frame that publishes goes into the hold, and so does every frame after it. An ACK or a
 * NACK outside a transaction takes effect at once all the same. If it wants a receipt, which must not
 * overtake the rest, it goes into the hold too: the second time, it finds nothing left to settle. */
#pragma once

#include "protocol/stomp/connection.h"

/* Returns how many bytes it took. */
size_t stomp_input_receive(struct stomp_connection *stomp, struct slice bytes);

/* The hold's `resume`. */
void stomp_input_resume(struct client *client);

/* Forgets the unfinished frame and those that are held. */
void stomp_input_discard(struct stomp_connection *stomp);
