#include "net/websocket_upgrade.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include "net/http_server.h"

enum { KEY_LENGTH = 24 }; /* sixteen bytes in base64 */

struct choice {
    const struct websocket_offer *offer;
    const char *name; /* NULL if the client named none */
};

bool websocket_is_asked_for(const struct http_request *request)
{
    return request->service->websocket &&
           (slice_is(request->path, "/ws") || slice_is(request->path, "/mqtt")) &&
           http_request_has_token(request, "upgrade", "websocket");
}

/* The same origin is let in because libraries outside browsers send it. A page that got there by rebinding
 * its name gains nothing, since it is not local and so needs a password like any stranger. */
static bool origin_is_allowed(const struct http_request *request, struct slice origin)
{
    if (http_request_is_same_origin(request) || http_origin_is_loopback(origin))
        return true;
    struct slice rest = slice_of_string(request->service->websocket->allowed_origins);
    for (struct slice allowed; rest.length;) {
        slice_cut(&rest, ' ', &allowed);
        if (slice_is(allowed, "*") || slice_equal_any_case(allowed, origin))
            return true;
    }
    return false;
}

static bool client_names(const struct http_request *request, const char *name)
{
    struct http_tokens tokens = {.request = request, .name = "sec-websocket-protocol"};
    for (struct slice token; http_tokens_next(&tokens, &token);) {
        if (slice_is(token, name))
            return true;
    }
    return false;
}

static struct choice choose(const struct http_request *request)
{
    const struct websocket_service *service = request->service->websocket;
    bool names_none = !http_request_header(request, "sec-websocket-protocol").length;
    for (size_t i = 0; i < service->offer_count; i++) {
        const struct websocket_offer *offer = &service->offers[i];
        if (names_none && offer->default_path && slice_is(request->path, offer->default_path))
            return (struct choice){offer, NULL};
        for (const char *const *name = offer->names; *name; name++) {
            if (client_names(request, *name))
                return (struct choice){offer, *name};
        }
    }
    return (struct choice){0};
}

static void refuse_subprotocols(struct http_request *request)
{
    const struct websocket_service *service = request->service->websocket;
    struct buffer names = {0};
    for (size_t i = 0; i < service->offer_count; i++) {
        for (const char *const *name = service->offers[i].names; *name; name++)
            buffer_printf(&names, "%s%s", names.length ? ", " : "", *name);
    }
    http_refuse(request, 400, "Sec-WebSocket-Protocol must name one of: %.*s",
                SLICE_ARGS(buffer_slice(&names)));
    buffer_free(&names);
}

/* Answers a request that is not fit to be upgraded. */
static bool check(struct http_request *request, bool more_came)
{
    static const struct http_header version = {SLICE_INIT("Sec-WebSocket-Version"), SLICE_INIT("13")};
    struct slice origin = http_request_header(request, "origin");
    if (!slice_is(request->method, "GET") || !http_request_has_token(request, "connection", "upgrade") ||
        http_request_header(request, "sec-websocket-key").length != KEY_LENGTH) {
        http_refuse(request, 400,
                    "a WebSocket begins with a GET that has Connection: Upgrade and a Sec-WebSocket-Key");
    } else if (!slice_equal(http_request_header(request, "sec-websocket-version"), version.value)) {
        http_respond(request, &(struct http_response){.status = 426, .headers = &version, .header_count = 1});
    } else if (!origin_is_allowed(request, origin)) {
        connection_log(request->connection, LOG_WARNING,
                       "refused a WebSocket for a page from %.*s; add that to --allowed-origins to let it in",
                       SLICE_ARGS(origin));
        http_refuse(request, 403, "pages from %.*s may not connect; see --allowed-origins",
                    SLICE_ARGS(origin));
    } else if (more_came || output_unsent(&request->connection->output)) {
        http_refuse(request, 400, "an upgrade cannot be pipelined: send it alone, and wait for the answer");
    } else {
        return true;
    }
    return false;
}

static void write_acceptance(struct buffer *out, struct slice key, const char *subprotocol)
{
    static const char suffix[] = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
    uint8_t text[KEY_LENGTH + sizeof suffix - 1];
    uint8_t digest[SHA_DIGEST_LENGTH];
    uint8_t proof[2 * SHA_DIGEST_LENGTH];
    slice_put(slice_put(text, key), slice_of_string(suffix));
    SHA1(text, sizeof text, digest);
    EVP_EncodeBlock(proof, digest, sizeof digest);
    buffer_printf(out,
                  "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
                  "Sec-WebSocket-Accept: %s\r\n",
                  (const char *)proof);
    if (subprotocol)
        buffer_printf(out, "Sec-WebSocket-Protocol: %s\r\n", subprotocol);
    buffer_append(out, SLICE("\r\n"));
}

bool websocket_upgrade(struct http_request *request, bool more_came)
{
    if (!check(request, more_came))
        return false;
    struct choice choice = choose(request);
    if (!choice.offer) {
        refuse_subprotocols(request);
        return false;
    }
    struct connection *connection = request->connection;
    struct buffer acceptance = {0};
    write_acceptance(&acceptance, http_request_header(request, "sec-websocket-key"), choice.name);
    connection->transport.foreign = !http_request_is_local(request);
    transport_begin_websocket(&connection->transport, buffer_slice(&acceptance), connection->output.sent,
                              choice.offer->protocol->has_text_packets);
    buffer_free(&acceptance);
    connection_hand_over(connection, choice.offer->protocol, choice.offer->service);
    return true;
}
