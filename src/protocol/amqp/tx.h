/* The tx class. The core holds what a transaction has published and settled. */
#pragma once

#include "protocol/amqp/channel.h"

bool amqp_tx_select(struct amqp_channel *channel, const struct amqp_method *method, struct amqp_fault *fault);
bool amqp_tx_commit(struct amqp_channel *channel, const struct amqp_method *method, struct amqp_fault *fault);
bool amqp_tx_rollback(struct amqp_channel *channel, const struct amqp_method *method,
                      struct amqp_fault *fault);

/* Discards what is uncommitted. The deliveries that it had settled are unacknowledged again. */
void amqp_tx_abandon(struct amqp_channel *channel);
