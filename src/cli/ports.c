#include "cli/ports.h"

const struct port_description port_descriptions[PORT_COUNT] = {
    [PORT_AMQP] = {"amqp", 5672},   [PORT_AMQPS] = {"amqps", 5671},  [PORT_MQTT] = {"mqtt", 1883},
    [PORT_MQTTS] = {"mqtts", 8883}, [PORT_STOMP] = {"stomp", 61613}, [PORT_STOMPS] = {"stomps", 61614},
    [PORT_XMPP] = {"xmpp", 5222},   [PORT_XMPPS] = {"xmpps", 5223},  [PORT_SQS] = {"sqs", 9324},
    [PORT_SQSS] = {"sqss", 9325},   [PORT_HTTP] = {"http", 15672},   [PORT_HTTPS] = {"https", 15671},
};
