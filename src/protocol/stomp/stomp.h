/* STOMP 1.0 to 1.2, with RabbitMQ's destinations and headers. This is all that the rest of the broker needs
 * of this folder. docs/stomp.md has the behaviour; connection.h is the place to start reading. */
#pragma once

#include "core/broker.h"
#include "net/connection.h"

/* What a listener for this protocol is given. It must outlive the connections. */
struct stomp_service {
    struct broker *broker;
    char host_name[256]; /* the machine's, which a client may give in place of a vhost */
};

extern const struct protocol stomp_protocol;
