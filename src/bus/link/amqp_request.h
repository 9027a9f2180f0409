/* Encodes the methods that a client sends, which protocol/amqp/method.h decodes. */
#pragma once

#include "protocol/amqp/method.h"

/* Appends the method's id and arguments. Its names must fit short strings. */
void amqp_request_encode(const struct amqp_method *method, struct buffer *out);
