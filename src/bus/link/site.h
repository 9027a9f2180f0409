/* The vhost that a link sets things up in, whether it is on another broker or on this one. */
#pragma once

#include "bus/link/amqp_client.h"

/* For another broker, set `far`, which must be connected, and zero the rest. A refusal then comes later, as
 * the loss of the connection. */
struct site {
    struct amqp_client *far;
    struct client near;
    struct error error; /* here, the first refusal; nothing is done after it */
};

/* For a vhost of this broker, within one call. Leaving is false if anything was refused. */
void site_enter(struct site *site, struct broker *broker, struct slice vhost);
bool site_leave(struct site *site, struct error *error);

/* These two leave alone one that exists, however it was declared. */
void site_ensure_queue(struct site *site, struct queue_declaration queue);
void site_ensure_exchange(struct site *site, struct exchange_declaration exchange);

void site_declare_exchange(struct site *site, struct exchange_declaration exchange);
void site_bind(struct site *site, struct binding_declaration binding);

/* For a binding between exchanges. */
void site_unbind(struct site *site, struct binding_declaration binding);

void site_delete_queue(struct site *site, struct slice name);
void site_delete_exchange(struct site *site, struct slice name);
