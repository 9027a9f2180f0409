/* Messages from the client: putting their frames together, publishing them, and confirms and returns. */
#pragma once

#include "protocol/amqp/channel.h"

/* If the rest of the message is at the start of `rest`, it takes that too. */
bool amqp_basic_publish(struct amqp_channel *channel, struct slice payload, struct slice *rest,
                        struct amqp_fault *fault);

bool amqp_receive_header(struct amqp_channel *channel, struct slice payload, struct amqp_fault *fault);
bool amqp_receive_body(struct amqp_channel *channel, struct slice payload, struct amqp_fault *fault);

/* Drops a message that has not all arrived, if there is one. */
void amqp_discard_incoming(struct amqp_channel *channel);

bool amqp_confirm_select(struct amqp_channel *channel, const struct amqp_method *method,
                         struct amqp_fault *fault);

/* Sends each channel one basic.ack for all that it has published since the last. */
void amqp_send_confirms(struct amqp_connection *amqp);

/* Hands back a mandatory message that reached no queue. */
void amqp_send_return(struct amqp_channel *channel, struct message *message);
