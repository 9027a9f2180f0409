#include "net/http_parser.h"

#include <ctype.h>

#include "net/http_server.h"

enum { HEAD_USUAL = 500 };

/* Bodies come before any login, so the large ones share a budget. Small ones are never turned away. */
enum { BODY_SMALL = 64 * KiB, BUDGET_IN_BODIES = 4, BUDGET_LEAST = 256 * MiB };

static struct http_parser *parser_of(llhttp_t *llhttp)
{
    return container_of(llhttp, struct http_parser, llhttp);
}

/* The sentence is in `error` already. Returns what makes llhttp stop. */
static int refuse(struct http_parser *parser, int status)
{
    parser->progress = HTTP_MALFORMED;
    parser->refusal = status;
    return -1;
}

static int refuse_body(struct http_parser *parser)
{
    error_format(parser->error, ERROR_LIMIT, "the request's body is larger than the limit of %zu bytes",
                 parser->request.service->max_body_size);
    return refuse(parser, HTTP_STATUS_PAYLOAD_TOO_LARGE);
}

static int on_begin(llhttp_t *llhttp)
{
    struct http_parser *parser = parser_of(llhttp);
    parser->progress = HTTP_IN_HEAD;
    buffer_reserve(&parser->head, HEAD_USUAL);
    return 0;
}

/* Trailers come by these three too, and are dropped. */
static int on_text(llhttp_t *llhttp, const char *text, size_t length)
{
    struct http_parser *parser = parser_of(llhttp);
    if (parser->progress == HTTP_IN_HEAD)
        buffer_append(&parser->head, slice_of(text, length));
    return 0;
}

static int on_text_end(llhttp_t *llhttp)
{
    return on_text(llhttp, "", 1);
}

static int on_header_end(llhttp_t *llhttp)
{
    struct http_parser *parser = parser_of(llhttp);
    if (parser->progress == HTTP_IN_HEAD && ++parser->request.header_count > HTTP_HEADERS_MAX) {
        error_format(parser->error, ERROR_LIMIT, "the request has more than %d headers", HTTP_HEADERS_MAX);
        return refuse(parser, HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE);
    }
    return on_text_end(llhttp);
}

static void split_target(struct http_request *request, struct slice target)
{
    struct slice before_fragment;
    slice_cut(&target, '#', &before_fragment);
    request->query = before_fragment;
    slice_cut(&request->query, '?', &request->path);

    /* The absolute form, http://host/path, has its path at the third slash. */
    if (request->path.length && isalpha(request->path.data[0])) {
        struct slice rest = request->path;
        struct slice part;
        bool has_path = true;
        for (int slashes = 0; slashes < 3; slashes++)
            has_path = slice_cut(&rest, '/', &part);
        request->path = has_path ? slice_of(part.data + part.length, rest.length + 1) : SLICE("/");
    }
}

/* Returns the number of Host headers. */
static size_t split_headers(struct http_parser *parser, struct slice rest)
{
    size_t hosts = 0;
    size_t count = parser->request.header_count;
    struct http_header *headers = memory_alloc(max_u64(count, 1) * sizeof *headers);
    for (struct http_header *header = headers; header < headers + count; header++) {
        slice_cut(&rest, '\0', &header->name);
        slice_cut(&rest, '\0', &header->value);
        header->value = slice_trim(header->value);
        uint8_t *name = (uint8_t *)header->name.data;
        for (size_t i = 0; i < header->name.length; i++)
            name[i] = (uint8_t)tolower(name[i]);
        hosts += slice_is(header->name, "host");
    }
    parser->request.headers = headers;
    return hosts;
}

static int on_head_end(llhttp_t *llhttp)
{
    struct http_parser *parser = parser_of(llhttp);
    if (llhttp->http_major != 1) {
        error_format(parser->error, ERROR_INVALID, "only HTTP/1.1 and HTTP/1.0 are spoken here");
        return refuse(parser, HTTP_STATUS_HTTP_VERSION_NOT_SUPPORTED);
    }
    parser->progress = HTTP_IN_BODY;
    parser->is_head = llhttp->method == HTTP_HEAD;
    parser->is_old = llhttp->http_minor == 0;
    parser->keep_alive = llhttp_should_keep_alive(llhttp) && llhttp->method != HTTP_CONNECT;
    parser->request.method = slice_of_string(llhttp_method_name(parser->is_head ? HTTP_GET : llhttp->method));

    struct slice rest = buffer_slice(&parser->head);
    struct slice target;
    slice_cut(&rest, '\0', &target);
    split_target(&parser->request, target);
    size_t hosts = split_headers(parser, rest);
    if (hosts > 1 || (hosts == 0 && !parser->is_old)) {
        error_format(parser->error, ERROR_INVALID, "the request must have one Host header");
        return refuse(parser, HTTP_STATUS_BAD_REQUEST);
    }
    if ((llhttp->flags & F_TRANSFER_ENCODING) &&
        !slice_is_any_case(http_request_header(&parser->request, "transfer-encoding"), "chunked")) {
        error_format(parser->error, ERROR_INVALID,
                     "the only Transfer-Encoding that is understood is chunked");
        return refuse(parser, HTTP_STATUS_NOT_IMPLEMENTED);
    }
    return llhttp->content_length > parser->request.service->max_body_size ? refuse_body(parser) : 0;
}

static int on_body(llhttp_t *llhttp, const char *bytes, size_t length)
{
    struct http_parser *parser = parser_of(llhttp);
    struct http_service *service = parser->request.service;
    if (length > service->max_body_size - parser->body.length)
        return refuse_body(parser);
    if (parser->body.length + length > BODY_SMALL &&
        service->body_bytes + length > max_u64(BUDGET_IN_BODIES * service->max_body_size, BUDGET_LEAST)) {
        error_format(parser->error, ERROR_LIMIT,
                     "too many large requests are in hand at once; try again shortly");
        return refuse(parser, HTTP_STATUS_SERVICE_UNAVAILABLE);
    }
    service->body_bytes += length;
    buffer_append(&parser->body, slice_of(bytes, length));
    return 0;
}

static int on_end(llhttp_t *llhttp)
{
    struct http_parser *parser = parser_of(llhttp);
    parser->request.body = buffer_slice(&parser->body);
    parser->progress = HTTP_WHOLE;
    return HPE_PAUSED;
}

static const llhttp_settings_t callbacks = {
    .on_message_begin = on_begin,
    .on_url = on_text,
    .on_url_complete = on_text_end,
    .on_header_field = on_text,
    .on_header_field_complete = on_text_end,
    .on_header_value = on_text,
    .on_header_value_complete = on_header_end,
    .on_headers_complete = on_head_end,
    .on_body = on_body,
    .on_message_complete = on_end,
};

void http_parser_reset(struct http_parser *parser)
{
    const struct http_request *last = &parser->request;
    last->service->body_bytes -= parser->body.length;
    buffer_free(&parser->head);
    buffer_free(&parser->body);
    free((void *)last->headers);
    *parser = (struct http_parser){
        .request = {.connection = last->connection, .service = last->service, .session = last->session},
    };
    llhttp_init(&parser->llhttp, HTTP_REQUEST, &callbacks);
}

size_t http_parser_feed(struct http_parser *parser, struct slice bytes, struct error *error)
{
    parser->error = error;
    if (parser->progress < HTTP_IN_BODY) {
        bytes.length = min_u64(bytes.length, HTTP_HEAD_MAX - parser->head_size);
        parser->head_size += bytes.length;
    }
    llhttp_errno_t result = llhttp_execute(&parser->llhttp, slice_chars(bytes), bytes.length);
    if (parser->progress == HTTP_WHOLE)
        return (size_t)(llhttp_get_error_pos(&parser->llhttp) - slice_chars(bytes));

    if (result != HPE_OK && parser->progress != HTTP_MALFORMED) {
        error_format(error, ERROR_INVALID, "the request is not valid HTTP/1.1: %s",
                     llhttp_get_error_reason(&parser->llhttp));
        refuse(parser, HTTP_STATUS_BAD_REQUEST);
    } else if (parser->progress < HTTP_IN_BODY && parser->head_size == HTTP_HEAD_MAX) {
        error_format(error, ERROR_LIMIT, "the request's line and headers are longer than %d bytes",
                     HTTP_HEAD_MAX);
        refuse(parser, HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE);
    }
    return bytes.length;
}

void http_parser_write(const struct http_parser *parser, struct buffer *out)
{
    const struct http_request *request = &parser->request;
    buffer_printf(out, "%s %s HTTP/1.%d\r\n", llhttp_method_name(parser->llhttp.method),
                  (const char *)parser->head.data, !parser->is_old);
    for (size_t i = 0; i < request->header_count; i++) {
        const struct http_header *header = &request->headers[i];
        if (!slice_is(header->name, "content-length") && !slice_is(header->name, "transfer-encoding") &&
            !slice_is(header->name, "expect"))
            buffer_printf(out, "%.*s:%.*s\r\n", SLICE_ARGS(header->name), SLICE_ARGS(header->value));
    }
    if (request->body.length)
        buffer_printf(out, "content-length:%zu\r\n", request->body.length);
    buffer_append(out, SLICE("\r\n"));
    buffer_append(out, request->body);
}
