/* HTTP requests to other servers, made on the loop by libcurl. It follows no redirect, takes no proxy from
 * the environment, speaks only http and https, and keeps connections for the next request. */
#pragma once

#include "net/loop.h"
#include "net/tls_context.h"

/* Set `loop` and zero the rest. It costs nothing until its first request. */
struct http_client {
    struct loop *loop;
    void *multi;
    struct timer timer;
    struct list fetches;
};

/* All of it is copied. */
struct http_fetch_options {
    const char *method, *url;
    const char *const *headers; /* each as "Name: value", without control characters */
    size_t header_count;
    struct slice body;
    int64_t timeout;   /* for all of it, in ms; 0 is none */
    size_t answer_max; /* a longer body fails the request; with 0 the body is thrown away */
    struct tls_client_files tls;
};

struct http_answer {
    const struct error *failure; /* NULL if a whole answer came, whatever its status */
    int status;
    struct slice body;
    int64_t retry_after; /* ms, or 0 if the server did not say */
};

/* One request. Embed it, and get back to its owner with container_of. Zeroed, it is not running. */
struct http_fetch {
    /* Exactly once unless it is cancelled, and never from within a function of this module. The answer lasts
     * for the call, which may start and cancel requests, this one too, but not close the client. */
    void (*done)(struct http_fetch *fetch, const struct http_answer *answer);
    struct http_transfer *transfer;
};

/* Set `done` first. It must not be running. */
void http_fetch_start(struct http_fetch *fetch, struct http_client *client,
                      const struct http_fetch_options *options);

/* Does nothing if it is not running. */
void http_fetch_cancel(struct http_fetch *fetch);

static inline bool http_fetch_running(const struct http_fetch *fetch)
{
    return fetch->transfer != NULL;
}

/* Cancels what is running and closes the connections. Call it before loop_close. It can be used again. */
void http_client_close(struct http_client *client);

/* Whether a request could be made to it. The error does not repeat the URL, which may hold a password. */
bool http_url_check(const char *url, struct error *error);
