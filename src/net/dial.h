/* Makes a connection to another server. The name is resolved and the files are read off the loop, and each
 * address is tried in turn. What comes of it is a connection like any other: its protocol must call
 * connection_establish before the handshake timeout, and may want to be told `explained`. */
#pragma once

#include "net/connection.h"
#include "net/tls_context.h"

/* The texts are copied. */
struct dial_options {
    const char *host; /* a name or an address, without brackets */
    uint16_t port;
    int64_t timeout; /* ms, for all addresses and the TLS handshake together */

    bool tls;
    struct tls_client_files files;
    const char *server_name; /* what the certificate must be for; NULL for `host` */
    bool trusts_anybody;     /* the certificate is not checked at all */
    /* In place of those four: TLS with this, which must outlive the dial. */
    const struct tls_context *context;

    /* Unless the dial is cancelled exactly one of `protocol->opened` and `failed` is called, with `service`,
     * and never from within dial_start. The dial is gone by then. */
    const struct protocol *protocol;
    void *service;
    void (*failed)(void *service, const struct error *error);
};

struct dial;

struct dial *dial_start(struct loop *loop, const struct dial_options *options);

/* Waits for nothing. Every dial must have ended or be cancelled before loop_close. */
void dial_cancel(struct dial *dial);
