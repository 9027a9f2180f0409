/* The value of a shovel's parameter, with RabbitMQ's keys. */
#pragma once

#include "base/json.h"
#include "bus/link/amqp_source.h"

/* Its names point into the value, and have no data where that is silent. */
struct shovel_end {
    amqp_uris uris;
    struct slice queue, exchange, key;
    json_t *queue_arguments;
    struct buffer queue_fields; /* the same */
    bool predeclared;
};

struct shovel_settings {
    struct shovel_end source, destination;
    json_t *consumer_arguments;
    int64_t prefetch;
    int64_t delete_after; /* a number of messages, AMQP_SOURCE_UNLIMITED or AMQP_SOURCE_QUEUE_LENGTH */
    bool adds_headers, adds_timestamp;
    struct buffer properties; /* encoded, to be set on each message; empty if there are none */
};

/* Free them also if this fails. */
bool shovel_settings_read(struct shovel_settings *settings, const json_t *value, struct error *error);
void shovel_settings_free(struct shovel_settings *settings);

static inline struct slice shovel_end_vhost(const struct shovel_end *end)
{
    return amqp_uri_vhost(&end->uris.items[0]);
}
