/* ACK and NACK. Settling a delivery a second time does nothing: with cumulative acknowledgements, a client
 * that handles messages side by side cannot help it. */
#pragma once

#include "protocol/stomp/connection.h"

bool stomp_settle(struct stomp_connection *stomp, struct stomp_frame *frame, struct error *error);
