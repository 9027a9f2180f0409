/* Which frames wait in the connection's hold during an alarm: its publishes, and whatever must not overtake
 * them. Acknowledgements and the other channels go on. */
#pragma once

#include "protocol/amqp/channel.h"

/* The hold's `resume`. */
void amqp_resume(struct client *client);

/* For each frame while the hold applies; `channel` is NULL if the frame is for no open one.
 * True if the frame was set aside. It is then received again when the alarm has ended. */
bool amqp_hold_frame(struct amqp_connection *amqp, struct amqp_channel *channel,
                     const struct amqp_frame *frame);
