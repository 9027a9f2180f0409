/* AMQP 0-9-1, as RabbitMQ speaks it. This is all that the rest of the broker needs of this folder.
 * docs/amqp.md has the behaviour; connection.h is the place to start reading. */
#pragma once

#include "core/broker.h"
#include "net/connection.h"

/* What a listener for this protocol is given. It must outlive the connections. */
struct amqp_service {
    struct broker *broker;
    uint16_t heartbeat; /* the seconds that are proposed to clients */
};

extern const struct protocol amqp_protocol;
