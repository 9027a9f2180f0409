#include "net/http_request.h"

#include <ctype.h>
#include <stdio.h>

struct slice http_request_header(const struct http_request *request, const char *name)
{
    struct slice wanted = slice_of_string(name);
    for (size_t i = 0; i < request->header_count; i++) {
        if (slice_equal(request->headers[i].name, wanted))
            return request->headers[i].value;
    }
    return (struct slice){0};
}

bool http_tokens_next(struct http_tokens *tokens, struct slice *token)
{
    while (!tokens->rest.length) {
        if (tokens->next_header == tokens->request->header_count)
            return false;
        const struct http_header *header = &tokens->request->headers[tokens->next_header++];
        if (slice_is(header->name, tokens->name))
            tokens->rest = header->value;
    }
    slice_cut(&tokens->rest, ',', token);
    *token = slice_trim(*token);
    return true;
}

bool http_request_has_token(const struct http_request *request, const char *name, const char *token)
{
    struct http_tokens tokens = {.request = request, .name = name};
    for (struct slice found; http_tokens_next(&tokens, &found);) {
        if (slice_is_any_case(found, token))
            return true;
    }
    return false;
}

/* Sites */

/* `authority` is a host, perhaps with a port. Names under localhost never leave the machine (RFC 6761). */
static bool is_loopback(struct slice authority)
{
    bool bracketed = slice_starts_with(authority, SLICE("["));
    struct slice rest = slice_after(authority, bracketed);
    struct slice host;
    slice_cut(&rest, bracketed ? ']' : ':', &host);
    const uint8_t *dot = memrchr(slice_chars(host), '.', host.length);
    if (slice_equal_any_case(dot ? slice_after(host, (size_t)(dot + 1 - host.data)) : host,
                             SLICE("localhost")))
        return true;
    char text[INET6_ADDRSTRLEN];
    union address address;
    return (size_t)snprintf(text, sizeof text, "%.*s", SLICE_ARGS(host)) < sizeof text &&
           address_parse(&address, text, 0) && address_is_loopback(&address);
}

/* Empty for an origin such as "null". */
static struct slice authority_of(struct slice origin)
{
    struct slice scheme;
    slice_cut(&origin, ':', &scheme);
    return slice_starts_with(origin, SLICE("//")) ? slice_after(origin, 2) : (struct slice){0};
}

bool http_origin_is_loopback(struct slice origin)
{
    return is_loopback(authority_of(origin));
}

bool http_request_is_same_origin(const struct http_request *request)
{
    struct slice origin = http_request_header(request, "origin");
    struct slice host = http_request_header(request, "host");
    return !origin.data || (host.length && slice_equal_any_case(authority_of(origin), host));
}

bool http_request_is_local(const struct http_request *request)
{
    if (!connection_is_local(request->connection))
        return false;
    for (size_t i = 0; i < request->header_count; i++) {
        struct http_header header = request->headers[i];
        if ((slice_is(header.name, "host") && !is_loopback(header.value)) ||
            (slice_is(header.name, "origin") && !http_origin_is_loopback(header.value)) ||
            slice_is(header.name, "forwarded") || slice_is(header.name, "x-forwarded-for") ||
            slice_is(header.name, "x-real-ip"))
            return false;
    }
    return true;
}

/* Escapes and queries */

static uint8_t hex_value(uint8_t digit)
{
    return (uint8_t)(isdigit(digit) ? digit - '0' : tolower(digit) - 'a' + 10);
}

bool http_percent_decode(struct buffer *decoded, struct slice text, bool plus_is_space)
{
    bool valid = true;
    uint8_t *to = buffer_reserve(decoded, text.length);
    for (size_t i = 0; i < text.length; i++) {
        const uint8_t *at = text.data + i;
        if (*at == '%' && i + 2 < text.length && isxdigit(at[1]) && isxdigit(at[2])) {
            *to++ = (uint8_t)(hex_value(at[1]) << 4 | hex_value(at[2]));
            i += 2;
        } else {
            valid &= *at != '%';
            *to++ = *at == '+' && plus_is_space ? ' ' : *at;
        }
    }
    buffer_commit(decoded, to);
    return valid;
}

bool http_query_next(struct slice *rest, struct slice *name, struct slice *value)
{
    while (rest->length) {
        slice_cut(rest, '&', value);
        if (value->length) {
            slice_cut(value, '=', name);
            return true;
        }
    }
    return false;
}

bool http_query_find(struct slice query, const char *name, struct buffer *value)
{
    bool found = false;
    struct slice encoded_name;
    struct slice encoded_value;
    while (!found && http_query_next(&query, &encoded_name, &encoded_value)) {
        value->length = 0;
        http_percent_decode(value, encoded_name, true);
        found = slice_is(buffer_slice(value), name);
    }
    value->length = 0;
    if (found)
        http_percent_decode(value, encoded_value, true);
    return found;
}
