/* Gathers one request from the bytes of a connection. llhttp knows the syntax; the limits are here. */
#pragma once

#include <llhttp.h>

#include "net/http_request.h"

enum { HTTP_HEAD_MAX = 64 * KiB, HTTP_HEADERS_MAX = 256 };

enum http_progress { HTTP_NOTHING_YET, HTTP_IN_HEAD, HTTP_IN_BODY, HTTP_WHOLE, HTTP_MALFORMED };

struct http_parser {
    struct http_request request; /* all but its body is filled in once the head has come */
    enum http_progress progress;
    bool is_head;    /* the method was HEAD */
    bool is_old;     /* HTTP/1.0, which has no chunks */
    bool keep_alive; /* the client will take another answer after this one */
    int refusal;     /* the status for HTTP_MALFORMED */

    size_t head_size;   /* as it came */
    struct buffer head; /* the target, and then each header's name and value, all ended by NULs */
    struct buffer body;
    struct error *error; /* only during http_parser_feed */
    llhttp_t llhttp;
};

/* Frees the last request and gets ready for the next, holding no memory. At first only the request's
 * connection and service are set. */
void http_parser_reset(struct http_parser *parser);

/* Returns how many bytes it took: none past the end of the request. Sets `error` for HTTP_MALFORMED. */
size_t http_parser_feed(struct http_parser *parser, struct slice bytes, struct error *error);

/* Appends a whole request again. Its body is framed by its length, and it expects no "100 Continue". */
void http_parser_write(const struct http_parser *parser, struct buffer *out);
