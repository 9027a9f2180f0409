/* An MQTT connection. It cuts the input into packets, and turns each into a call on its session.
 *
 * Every reply goes through the gate. A delivery and the receipt for a publish wait for their own positions,
 * and other replies for the session's barrier. So a session that is not durable never waits for the disk,
 * unless its messages do. */
#pragma once

#include "core/session/session.h"
#include "protocol/hold.h"
#include "protocol/mqtt/mqtt.h"
#include "protocol/mqtt/packet.h"

enum { MQTT_ALIASES_MAX = 64 };

enum mqtt_phase {
    MQTT_AWAITS_CONNECT,
    MQTT_AWAITS_LOGIN, /* CONNECT stays in the input meanwhile, and is received again */
    MQTT_RUNNING,
    MQTT_ENDED, /* it has let go of all that it had in the core */
};

struct mqtt_connection {
    struct connection *connection;
    const struct mqtt_service *service;
    struct client client;
    struct subscriber subscriber;
    struct hold hold;
    enum mqtt_phase phase;
    enum mqtt_version version; /* 0 until it is known */
    uint32_t incoming_size_max, outgoing_size_max;
    uint16_t keep_alive;
    bool wants_reasons;    /* in words, on other packets than CONNACK and DISCONNECT too */
    struct slice *aliases; /* MQTT_ALIASES_MAX topics, or NULL until it sets one */
};

static inline struct session *mqtt_session(const struct mqtt_connection *mqtt)
{
    return mqtt->subscriber.session;
}

/* Logs the fault, tells the client if its version has a way to, and ends the connection. */
void mqtt_connection_fail(struct mqtt_connection *mqtt, const struct mqtt_fault *fault);

/* Ends the connection, saying nothing more. */
void mqtt_connection_end(struct mqtt_connection *mqtt);

/* The handlers of packets. False ends the connection with the fault. */

/* handshake.c */
bool mqtt_handle_connect(struct mqtt_connection *mqtt, const struct mqtt_packet *packet,
                         struct mqtt_fault *fault);
bool mqtt_handle_disconnect(struct mqtt_connection *mqtt, const struct mqtt_packet *packet,
                            struct mqtt_fault *fault);

/* publishing.c */
bool mqtt_handle_publish(struct mqtt_connection *mqtt, const struct mqtt_packet *packet,
                         struct mqtt_fault *fault);
bool mqtt_handle_receipt(struct mqtt_connection *mqtt, const struct mqtt_packet *packet,
                         struct mqtt_fault *fault);

/* subscribing.c: for SUBSCRIBE and UNSUBSCRIBE */
bool mqtt_handle_filters(struct mqtt_connection *mqtt, const struct mqtt_packet *packet,
                         struct mqtt_fault *fault);
