/* One connection of an amqp_client: the handshake, the frames, and the messages that are made of them.
 * It belongs to the connection, and so can outlive its client to finish saying goodbye. */
#pragma once

#include "bus/link/amqp_client.h"

/* Its service is the client, whose `wire` it sets. */
extern const struct protocol amqp_wire_protocol;

void amqp_wire_send(struct amqp_wire *wire, uint16_t channel, const struct amqp_method *method);
void amqp_wire_send_encoded(struct amqp_wire *wire, uint16_t channel, struct slice method);

/* It closes, and tells its client nothing more. */
void amqp_wire_abandon(struct amqp_wire *wire);

/* What connection.close or channel.close says. */
struct amqp_fault amqp_wire_read_close(struct slice payload);
