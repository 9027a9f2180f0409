/* Which protocol is served on which port. A protocol is a member of `struct listeners`, which
 * prepare_services fills in, and a row of the table beside that. */
#pragma once

#include "api/api.h"
#include "cli/settings.h"
#include "net/tls_context.h"
#include "net/websocket_upgrade.h"
#include "protocol/amqp/amqp.h"
#include "protocol/mqtt/mqtt.h"
#include "protocol/sqs/sqs.h"
#include "protocol/stomp/stomp.h"
#include "protocol/xmpp/xmpp.h"

/* It starts zeroed, and must last until the loop is closed. */
struct listeners {
    struct amqp_service amqp;
    struct mqtt_service mqtt;
    struct stomp_service stomp;
    struct xmpp_service xmpp;
    struct sqs_service sqs;
    struct api api;

    struct door doors[PORT_COUNT]; /* in a cluster, at the plain ports */
    struct protocol aliased[PORT_COUNT];
    struct websocket_offer offers[PORT_COUNT];
    struct websocket_service websocket;
    struct tls_context tls;
};

/* Whether the files that the settings name for TLS, if any, can be used. */
bool listeners_check(const struct settings *settings, struct error *error);

/* Opens every port that the settings ask for, or none. `cluster` is NULL for a single node. */
bool listeners_open(struct listeners *listeners, struct loop *loop, struct broker *broker,
                    struct cluster *cluster, const struct settings *settings, struct error *error);

/* The protocols that work with the broker apart from any connection do so between these two. */
void listeners_begin_serving(struct listeners *listeners, struct broker *broker,
                             const struct settings *settings);
void listeners_end_serving(struct listeners *listeners);

/* Reads the certificates again, and logs how that went. */
void listeners_reload(struct listeners *listeners, const struct logger *logger);

/* After the loop is closed, whether or not they were opened. */
void listeners_close(struct listeners *listeners);
