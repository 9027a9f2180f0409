/* The methods that declare, bind, purge and delete exchanges and queues. */
#pragma once

#include "protocol/amqp/channel.h"

bool amqp_exchange_declare(struct amqp_channel *channel, const struct amqp_method *method,
                           struct amqp_fault *fault);
bool amqp_exchange_delete(struct amqp_channel *channel, const struct amqp_method *method,
                          struct amqp_fault *fault);
bool amqp_exchange_bind(struct amqp_channel *channel, const struct amqp_method *method,
                        struct amqp_fault *fault);
bool amqp_exchange_unbind(struct amqp_channel *channel, const struct amqp_method *method,
                          struct amqp_fault *fault);

bool amqp_queue_declare(struct amqp_channel *channel, const struct amqp_method *method,
                        struct amqp_fault *fault);
bool amqp_queue_delete(struct amqp_channel *channel, const struct amqp_method *method,
                       struct amqp_fault *fault);
bool amqp_queue_purge(struct amqp_channel *channel, const struct amqp_method *method,
                      struct amqp_fault *fault);
bool amqp_queue_bind(struct amqp_channel *channel, const struct amqp_method *method,
                     struct amqp_fault *fault);
bool amqp_queue_unbind(struct amqp_channel *channel, const struct amqp_method *method,
                       struct amqp_fault *fault);
