/* Messages to the client: consumers, their prefetch limits, and basic.get. */
#pragma once

#include "protocol/amqp/channel.h"

enum { AMQP_CONSUMERS_MAX = 1 << 17 }; /* on one channel */

bool amqp_basic_consume(struct amqp_channel *channel, const struct amqp_method *method,
                        struct amqp_fault *fault);
bool amqp_basic_cancel(struct amqp_channel *channel, const struct amqp_method *method,
                       struct amqp_fault *fault);
bool amqp_basic_qos(struct amqp_channel *channel, const struct amqp_method *method, struct amqp_fault *fault);
bool amqp_basic_get(struct amqp_channel *channel, const struct amqp_method *method, struct amqp_fault *fault);

/* Stops a basic.get too. What they were given stays unacknowledged. */
void amqp_stop_consumers(struct amqp_channel *channel);
