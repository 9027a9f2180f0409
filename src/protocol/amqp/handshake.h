/* From the first byte to connection.open-ok: the protocol header, the login, the limits and the vhost. */
#pragma once

#include "protocol/amqp/connection.h"

/* Takes the protocol header off `bytes` and answers it. False if it is not all there, or if it is another
 * protocol's, in which case the connection is closed. */
bool amqp_handshake_begin(struct amqp_connection *amqp, struct slice *bytes);

bool amqp_handshake_continue(struct amqp_connection *amqp, const struct amqp_method *method,
                             struct amqp_fault *fault);
