/* The ports that the broker can listen on. */
#pragma once

#include "base/common.h"

/* Each plain port is followed by its twin for TLS. */
enum port {
    PORT_AMQP,
    PORT_AMQPS,
    PORT_MQTT,
    PORT_MQTTS,
    PORT_STOMP,
    PORT_STOMPS,
    PORT_XMPP,
    PORT_XMPPS,
    PORT_SQS,
    PORT_SQSS,
    PORT_HTTP,
    PORT_HTTPS,
    PORT_COUNT,
};

enum { PORT_OFF = 0 };

struct port_description {
    const char *name; /* its setting is NAME-port */
    uint16_t usual;
};

extern const struct port_description port_descriptions[PORT_COUNT];

static inline enum port port_with_tls(enum port port)
{
    return port | 1;
}
