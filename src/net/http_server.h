/* An HTTP/1.1 server, as a protocol of a listener. A connection has one request in hand at a time, which the
 * service's `handle` must meet with one of:
 *
 *     http_respond                                   the whole answer
 *     http_defer, and later either of the others
 *     http_stream_begin, _write ..., _end            an answer in pieces, over any number of turns
 *
 * A request and all that it points to last until its answer is complete or `abandoned` returns. None of these
 * functions calls back. HEAD is handled as GET is: the body is left out here. */
#pragma once

#include "net/http_request.h"

struct http_response {
    int status;
    const char *content_type; /* NULL for none */
    /* Besides Date, Content-Type and those of framing. Control characters in values become spaces. */
    const struct http_header *headers;
    size_t header_count;
    struct slice body; /* copied; for a stream, its first piece */
    uint64_t position; /* it leaves once this is durable; 0 waits for nothing */
};

/* What is to be told about an answer that outlives `handle`. Embed it. */
struct http_waiter {
    /* The client has gone or the broker is stopping. Forget the request, without answering it. */
    void (*abandoned)(struct http_waiter *waiter);
    /* A stream has room again, after http_stream_has_room said no or http_stream_yield. May be NULL. */
    void (*drained)(struct http_waiter *waiter);
};

struct websocket_service;

struct http_date {
    int64_t second;
    char line[48];
};

enum http_diversion { HTTP_KEPT, HTTP_ANSWERED, HTTP_HANDED_OVER };

/* Embed it, and get back from a request's `service` with container_of. */
struct http_service {
    void (*handle)(struct http_request *request);
    /* A connection whose `session` is not NULL has ended. It comes after `abandoned`. */
    void (*end_session)(void *session);
    /* Optional. Sees each request first, upgrades too. It may answer at once, or hand the connection over to
     * another protocol, which ends the request. */
    enum http_diversion (*divert)(struct http_request *request);
    size_t max_body_size;
    const struct websocket_service *websocket; /* takes the upgrades, which `handle` never sees; or NULL */

    /* The server's own. They start zeroed. */
    struct http_date date;
    size_t body_bytes; /* of all requests in hand */
};

/* Its service is a struct http_service. */
extern const struct protocol http_protocol;

void http_respond(struct http_request *request, const struct http_response *response);

/* Answers {"error": ..., "reason": ...} in JSON, waiting for nothing. */
void http_refuse(struct http_request *request, int status, const char *format, ...) PRINTF_LIKE(3);

/* The connection ends with this request's answer. */
void http_close_after(struct http_request *request);

/* Appends the request as another server can take it, with its body whole. */
void http_request_copy(struct http_request *request, struct buffer *out);

/* The answer will come later, and no timeout runs meanwhile. Calling it again changes the waiter. */
void http_defer(struct http_request *request, struct http_waiter *waiter);

/* False if the answer is complete already, as it is for HEAD: the request is then gone. */
bool http_stream_begin(struct http_request *request, const struct http_response *response,
                       struct http_waiter *waiter);

/* Copies the bytes, which leave once `position` is durable. */
void http_stream_write(struct http_request *request, struct slice bytes, uint64_t position);

/* Whether to write more now. After a no, `drained` says when to go on. */
bool http_stream_has_room(struct http_request *request);

/* Asks for `drained` as soon as there is room, so that long work can be done a piece in each turn. */
void http_stream_yield(struct http_request *request);

void http_stream_end(struct http_request *request);
