/* Writes the parts of an HTTP response to a connection. */
#pragma once

#include "net/http_server.h"

enum http_framing { HTTP_BY_LENGTH, HTTP_BY_CHUNKS, HTTP_BY_CLOSING };

/* Such as "Not Found". */
const char *http_status_phrase(int status);

bool http_status_allows_body(int status);

/* `persistence` is the value of the Connection header, or NULL for none. */
void http_send_head(const struct http_request *request, const struct http_response *response,
                    enum http_framing framing, const char *persistence);

/* An empty one ends the body. */
void http_send_chunk(struct connection *connection, struct slice bytes);
