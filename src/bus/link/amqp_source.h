/* A queue or an exchange of another broker as the source of a flow: {amqp: {uri, queue}}.
 * What was not acknowledged when a connection is lost comes again, so a message may come twice. */
#pragma once

#include "bus/link/site.h"
#include "bus/route/endpoint.h"

extern const struct source_type amqp_source_type;

enum { AMQP_SOURCE_UNLIMITED = -1, AMQP_SOURCE_QUEUE_LENGTH = -2 };

/* For shovels and federation. Each call may be NULL, and none may close the source. */
struct amqp_source_hooks {
    void *context;
    /* On each connection, in place of declaring the queue. */
    void (*prepare)(void *context, struct site *site);
    /* Every request has been answered. */
    void (*caught_up)(void *context);
    void (*lost)(void *context, const struct amqp_fault *fault);
    /* A new reference to the message as it is to be offered, or NULL to acknowledge and drop it. */
    struct message *(*amend)(void *context, struct message *message, bool redelivered);
    /* With this call, it takes `limit` messages, or those that are ready when it connects, and no more. */
    void (*finished)(void *context);
    int64_t limit;
};

/* For a source of this type, in the turn in which it was opened. */
void amqp_source_set_hooks(struct source *source, const struct amqp_source_hooks *hooks);

struct amqp_client *amqp_source_client(struct source *source);
bool amqp_source_is_consuming(struct source *source);
