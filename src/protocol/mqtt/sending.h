/* Writing packets. */
#pragma once

#include "protocol/mqtt/connection.h"

/* A packet of `before`, then in MQTT 5 the properties, then `after`. */
struct mqtt_reply {
    enum mqtt_type type;
    struct slice before, properties, after;
    const char *reason; /* optional: it joins the properties, if the client wants it and has room */
};

void mqtt_send_reply(struct mqtt_connection *mqtt, const struct mqtt_reply *reply);

/* PUBACK, PUBREC, PUBREL or PUBCOMP. Only MQTT 5 gets the code, and the `reason`, which may be NULL. */
void mqtt_send_receipt(struct mqtt_connection *mqtt, enum mqtt_type type, uint16_t id, enum mqtt_reason code,
                       const char *reason);

/* A CONNACK that refuses or a DISCONNECT, as the phase and the version allow. */
void mqtt_send_fault(struct mqtt_connection *mqtt, const struct mqtt_fault *fault);

/* False if the client cannot take a packet of its size, or it has no topic. */
bool mqtt_send_publish(struct mqtt_connection *mqtt, const struct parcel *parcel);
