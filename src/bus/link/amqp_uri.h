/* Where another broker is, written as RabbitMQ reads it:
 *
 *     amqp[s]://[USER[:PASSWORD]@][HOST[:PORT]][/VHOST][?NAME=VALUE&...]
 *
 * Without a host it means this broker. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/slice.h"

enum { AMQP_URI_MAX = 4096, AMQP_URIS_MAX = 32 };

/* Its texts are its own, decoded, and end in a NUL. Their data is NULL where the URI is silent. */
struct amqp_uri {
    struct slice shown; /* without the login and the options, for logs and headers */
    struct slice host, user, password, vhost;
    uint16_t port;
    bool tls;

    struct slice ca_file, certificate_file, key_file, server_name;
    bool trusts_anybody, logs_in_by_certificate;
    int64_t heartbeat; /* seconds */
    int64_t frame_max, connection_timeout;
};

/* Several ways to one broker, or to the nodes of one cluster. Zeroed, it is empty. */
typedef ARRAY_OF(struct amqp_uri) amqp_uris;

/* Reads the member of that name, a URI or a list of them. Errors never repeat a password.
 * Free `uris` also if it fails. */
bool amqp_uris_read(const json_t *object, const char *name, amqp_uris *uris, struct error *error);

/* For those that name none. */
void amqp_uris_default_vhost(amqp_uris *uris, struct slice vhost);

void amqp_uris_free(amqp_uris *uris);

/* A list never mixes this broker with others. */
static inline bool amqp_uris_are_local(const amqp_uris *uris)
{
    return !uris->items[0].host.length;
}

static inline struct slice amqp_uri_vhost(const struct amqp_uri *uri)
{
    return uri->vhost.length ? uri->vhost : SLICE("/");
}
