/* A message's properties and headers as STOMP's headers, both ways, with RabbitMQ's names. */
#pragma once

#include "protocol/stomp/writer.h"

/* Encodes those of a SEND, into the frame's `scratch`. */
bool stomp_properties_read(struct stomp_frame *frame, struct slice *encoded, struct error *error);

/* Writes those of a MESSAGE. A header that would pose as one of the broker's is left out, and so is one whose
 * value cannot be shown as text. */
void stomp_properties_write(struct connection *connection, enum stomp_version version, struct slice encoded);
