#include "net/http_format.h"

#include <stdio.h>
#include <time.h>

/* Enough for the status line and the headers that are made here, but for the value of Content-Type. */
enum { HEAD_FIXED_MAX = 256, CHUNK_FRAMING_MAX = 24 };

const char *http_status_phrase(int status)
{
    static const struct {
        int status;
        const char *phrase;
    } phrases[] = {
        {200, "OK"},
        {201, "Created"},
        {202, "Accepted"},
        {204, "No Content"},
        {301, "Moved Permanently"},
        {302, "Found"},
        {303, "See Other"},
        {304, "Not Modified"},
        {307, "Temporary Redirect"},
        {308, "Permanent Redirect"},
        {400, "Bad Request"},
        {401, "Unauthorized"},
        {403, "Forbidden"},
        {404, "Not Found"},
        {405, "Method Not Allowed"},
        {406, "Not Acceptable"},
        {408, "Request Timeout"},
        {409, "Conflict"},
        {410, "Gone"},
        {412, "Precondition Failed"},
        {413, "Content Too Large"},
        {415, "Unsupported Media Type"},
        {422, "Unprocessable Content"},
        {423, "Locked"},
        {426, "Upgrade Required"},
        {429, "Too Many Requests"},
        {431, "Request Header Fields Too Large"},
        {500, "Internal Server Error"},
        {501, "Not Implemented"},
        {503, "Service Unavailable"},
        {505, "HTTP Version Not Supported"},
        {507, "Insufficient Storage"},
    };
    for (size_t i = 0; i < count_of(phrases); i++) {
        if (phrases[i].status == status)
            return phrases[i].phrase;
    }
    return status < 400 ? "OK" : "Error";
}

bool http_status_allows_body(int status)
{
    return status != 204 && status != 304;
}

static uint8_t *put_text(uint8_t *to, const char *text)
{
    return slice_put(to, slice_of_string(text));
}

static uint8_t *put_number(uint8_t *to, uint64_t number, unsigned base)
{
    char digits[20];
    size_t start = sizeof digits;
    do {
        digits[--start] = "0123456789abcdef"[number % base];
        number /= base;
    } while (number);
    return slice_put(to, slice_of(digits + start, sizeof digits - start));
}

/* Users' text can reach a header, and must not be able to end it. */
static uint8_t *put_header(uint8_t *to, struct slice name, struct slice value)
{
    to = put_text(slice_put(to, name), ": ");
    for (size_t i = 0; i < value.length; i++)
        *to++ = value.data[i] < ' ' || value.data[i] == 0x7f ? ' ' : value.data[i];
    return put_text(to, "\r\n");
}

static const char *date_line(struct http_date *date, int64_t wall_time)
{
    time_t second = wall_time / 1000;
    if (second != date->second) {
        struct tm parts;
        strftime(date->line, sizeof date->line, "Date: %a, %d %b %Y %T GMT\r\n", gmtime_r(&second, &parts));
        date->second = second;
    }
    return date->line;
}

void http_send_head(const struct http_request *request, const struct http_response *response,
                    enum http_framing framing, const char *persistence)
{
    struct connection *connection = request->connection;
    struct slice type = slice_of_string(response->content_type ? response->content_type : "");
    size_t most = HEAD_FIXED_MAX + type.length;
    for (size_t i = 0; i < response->header_count; i++)
        most += response->headers[i].name.length + response->headers[i].value.length + strlen(": \r\n");

    uint8_t *to = put_text(connection_reserve(connection, most), "HTTP/1.1 ");
    to = put_u8(put_number(to, (uint64_t)response->status, 10), ' ');
    to = put_text(put_text(to, http_status_phrase(response->status)), "\r\n");
    to = put_text(to, date_line(&request->service->date, connection->loop->wall_time));
    if (type.length)
        to = put_header(to, SLICE("Content-Type"), type);
    if (framing == HTTP_BY_CHUNKS)
        to = put_text(to, "Transfer-Encoding: chunked\r\n");
    else if (framing == HTTP_BY_LENGTH && http_status_allows_body(response->status))
        to = put_text(put_number(put_text(to, "Content-Length: "), response->body.length, 10), "\r\n");
    if (persistence)
        to = put_header(to, SLICE("Connection"), slice_of_string(persistence));
    for (size_t i = 0; i < response->header_count; i++)
        to = put_header(to, response->headers[i].name, response->headers[i].value);
    connection_commit(connection, put_text(to, "\r\n"));
}

void http_send_chunk(struct connection *connection, struct slice bytes)
{
    uint8_t *to = connection_reserve(connection, CHUNK_FRAMING_MAX + bytes.length);
    to = put_text(put_number(to, bytes.length, 16), "\r\n");
    connection_commit(connection, put_text(slice_put(to, bytes), "\r\n"));
}
