/* Between MQTT's messages and the broker's. docs/mqtt.md has the table. */
#pragma once

#include "core/session/session.h"
#include "protocol/mqtt/packet.h"

#define MQTT_QUEUE_PREFIX "$queue/"

/* A PUBLISH or a will. */
struct mqtt_message {
    struct slice topic; /* valid */
    struct slice payload;
    uint8_t qos;
    bool retain;
    struct mqtt_properties properties;
};

/* With one reference, or NULL. */
struct message *mqtt_import(const struct client *client, const struct mqtt_message *source,
                            struct mqtt_fault *fault);

/* Writes a topic that is not empty with slashes, and with '_' for each byte that MQTT does not allow there.
 * It keeps its length. */
uint8_t *mqtt_export_topic(uint8_t *to, struct slice topic, bool slashed);

/* Writes the properties of an MQTT 5 PUBLISH, without their length. What MQTT cannot hold is left out. */
void mqtt_export_properties(const struct parcel *parcel, int64_t now, struct buffer *out);
