/* MQTT 3.1, 3.1.1 and 5. This is all that the rest of the broker needs of this folder.
 * docs/mqtt.md has the behaviour; connection.h is the place to start reading. */
#pragma once

#include "core/broker.h"
#include "net/connection.h"

/* What a listener for this protocol is given. It must outlive the connections. */
struct mqtt_service {
    struct broker *broker;
    uint16_t max_in_flight; /* unacknowledged messages to one client, unless it asks for fewer */
};

extern const struct protocol mqtt_protocol;
