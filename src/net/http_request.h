/* An HTTP request that has arrived whole, and ways to read it. */
#pragma once

#include "net/connection.h"

struct http_header {
    struct slice name, value;
};

struct http_request {
    struct connection *connection;
    struct http_service *service;
    void *session; /* the service's own; NULL on a new connection, and kept from one request to the next */

    struct slice method;      /* "GET" for HEAD too */
    struct slice path, query; /* as sent, still percent-encoded, and without the '?' */
    struct slice body;
    const struct http_header *headers; /* in order, with names in lower case and values trimmed */
    size_t header_count;
};

/* The first header of this name, which is in lower case. Its `data` is NULL if there is none. */
struct slice http_request_header(const struct http_request *request, const char *name);

/* Walks the comma-separated lists of all headers of one name. Set the first two members. */
struct http_tokens {
    const struct http_request *request;
    const char *name;
    size_t next_header;
    struct slice rest;
};

bool http_tokens_next(struct http_tokens *tokens, struct slice *token);

/* Whether those lists have the token, in any letter case. */
bool http_request_has_token(const struct http_request *request, const char *name, const char *token);

/* Whether it may have the rights of loopback: the client is there, no proxy says that it forwarded the
 * request, and neither Host nor Origin names another site, as they would for a page that is using the
 * browser of someone on this machine. */
bool http_request_is_local(const struct http_request *request);

/* Whether Origin is missing, or names the same host and port as Host does. */
bool http_request_is_same_origin(const struct http_request *request);

/* For "http://localhost:3000" and the like. */
bool http_origin_is_loopback(struct slice origin);

/* Appends `text` with each %XX decoded, and each '+' as a space if `plus_is_space`. False for a bad '%'. */
bool http_percent_decode(struct buffer *decoded, struct slice text, bool plus_is_space);

/* Takes the next name=value from a query or a form, both still encoded. False when none is left. */
bool http_query_next(struct slice *rest, struct slice *name, struct slice *value);

/* Replaces the contents of `value` with the first parameter of this name, decoded. False if there is none.
 * A '%' that begins no escape stands for itself, as it does in browsers. */
bool http_query_find(struct slice query, const char *name, struct buffer *value);
