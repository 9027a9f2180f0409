/* A port on one address, and the protocol that is spoken there. The loop owns its listeners. */
#pragma once

#include "net/connection.h"
#include "net/tls_context.h"

/* Meets a listener's clients in place of its protocol. Embed it. */
struct usher {
    /* Takes over the transport. */
    void (*admit)(struct usher *usher, struct transport transport);
};

/* All that it points to must last as long as the listener. */
struct listener_options {
    const char *name; /* it is moved with --NAME-port */
    const struct protocol *protocol;
    void *service;                 /* for the protocol's `opened` */
    const struct tls_context *tls; /* NULL for plain text */
    struct usher *usher;           /* or NULL */
    bool expects_proxy;
};

struct listener {
    struct loop *loop;
    struct listener_options options;
    union address address;
    int fd;
    struct link link;    /* in the loop's listeners */
    struct timer retry;  /* runs while the system has no descriptor to give */
    int64_t quiet_until; /* refusals are not logged until then */
    uv_poll_t poll;
};

/* Takes the port on a numeric address, but lets nobody in yet. ERROR_NOT_FOUND if this machine has no such
 * address. */
bool listener_bind(struct loop *loop, const char *host, uint16_t port, const struct listener_options *options,
                   struct error *error);

/* Opens all of the loop's ports together. The first one bound opens last, so whoever waits for it finds them
 * all. */
bool listener_start_all(struct loop *loop, struct error *error);

void listener_close(struct listener *listener);
