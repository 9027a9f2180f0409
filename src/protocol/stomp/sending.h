/* SEND: from its headers to a message, and from there into the broker or a transaction. */
#pragma once

#include "core/message/message.h"
#include "protocol/stomp/connection.h"

/* The frame's message, with `body` as the start of its body. Creates the temporary queue that it names for
 * replies. */
struct message *stomp_compose(struct stomp_connection *stomp, struct stomp_frame *frame, struct slice body,
                              struct error *error);

bool stomp_send(struct stomp_connection *stomp, struct stomp_frame *frame, struct error *error);
