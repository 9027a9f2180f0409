#include "protocol/xmpp/connection.h"

#include <stdarg.h>
#include <stdio.h>

#include "net/recognise.h"
#include "protocol/peer.h"
#include "protocol/xmpp/acks.h"
#include "protocol/xmpp/inbox.h"
#include "protocol/xmpp/negotiation.h"
#include "protocol/xmpp/routing.h"
#include "protocol/xmpp/sasl.h"

enum { KEEPALIVE_MS = 60000, ANONYMOUS_ELEMENT_MAX = 16 * KiB };

/* Output */

void xmpp_connection_write(struct xmpp_connection *xmpp, uint64_t position, struct slice text)
{
    if (unlikely(xmpp->connection->phase != CONNECTION_OPEN))
        return;
    connection_await(xmpp->connection, position);
    connection_send(xmpp->connection, text);
}

void xmpp_connection_flush(struct xmpp_connection *xmpp, uint64_t position, struct buffer *text)
{
    xmpp_connection_write(xmpp, position, buffer_slice(text));
    buffer_free(text);
}

void xmpp_connection_restart(struct xmpp_connection *xmpp)
{
    xmpp->framer = (struct xmpp_framer){0};
    xmpp->has_answered_header = false;
}

void xmpp_connection_establish(struct xmpp_connection *xmpp, struct xmpp_session *session)
{
    xmpp->session = session;
    connection_establish(xmpp->connection, KEEPALIVE_MS, 0);
}

/* Ending */

/* The end tag tells the client that all it sent has been dealt with, so it waits for the disk. */
static void end_stream(struct xmpp_connection *xmpp, const char *condition, const char *cause)
{
    if (xmpp->connection->phase != CONNECTION_OPEN)
        return;
    struct buffer out = {0};
    xmpp_answer_header(xmpp, &out);
    if (condition)
        xml_put(&out,
                "<stream:error><% xmlns='" NS_STREAM_ERRORS "'/><text xmlns='" NS_STREAM_ERRORS
                "'>%</text></stream:error>",
                slice_of_string(condition), slice_of_string(cause));
    xml_put(&out, "</stream:stream>");
    xmpp_connection_flush(xmpp, xmpp_is_logged_in(xmpp) ? broker_barrier(xmpp->domain->broker) : 0, &out);
    connection_close(xmpp->connection);
    if (xmpp->session)
        xmpp_session_doom(xmpp->session);
}

void xmpp_connection_fail(struct xmpp_connection *xmpp, const char *condition, const char *format, ...)
{
    char cause[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    if (xmpp->connection->phase == CONNECTION_OPEN)
        connection_explain(xmpp->connection, "%s: %s", condition, cause);
    end_stream(xmpp, condition, cause);
}

static void stop(void *state)
{
    end_stream(state, "system-shutdown", "the broker is shutting down");
}

void xmpp_connection_dismiss(struct xmpp_connection *xmpp)
{
    stop(xmpp);
    if (xmpp->session)
        xmpp_session_detach(xmpp->session);
    xmpp->session = NULL;
    xmpp_sasl_discard(xmpp);
    client_close(&xmpp->client);
    link_remove(&xmpp->link);
}

static void closed(void *state)
{
    struct xmpp_connection *xmpp = state;
    if (link_in_list(&xmpp->link))
        xmpp_connection_dismiss(xmpp);
    free(xmpp);
}

/* Input */

static void dispatch(struct xmpp_connection *xmpp, struct xml_document *document,
                     const struct xml_element *element)
{
    if (likely(slice_is(element->space, NS_CLIENT)))
        xmpp_route(xmpp, document, element);
    else if (slice_is(element->space, NS_ACKS) && xmpp_is_logged_in(xmpp))
        xmpp_acks_handle(xmpp, element);
    else if (slice_is(element->space, NS_SASL) && !xmpp_is_logged_in(xmpp))
        xmpp_sasl_handle(xmpp, element);
    else if (xml_is(element, NS_TLS, "starttls"))
        xmpp_start_tls(xmpp);
    else if (xml_is(element, NS_STREAM, "error"))
        end_stream(xmpp, NULL, NULL);
    else
        xmpp_connection_fail(xmpp, "unsupported-stanza-type", "<%.*s xmlns='%.*s'> is not expected here",
                             SLICE_ARGS(element->name), SLICE_ARGS(element->space));
}

static void parse(struct xmpp_connection *xmpp, struct slice text,
                  void (*handle)(struct xmpp_connection *, struct xml_document *, const struct xml_element *))
{
    struct xml_document document;
    struct xml_fault fault;
    xml_document_init(&document);
    const struct xml_element *element = xml_parse(xmpp->domain->parser, &document, text, &fault);
    if (likely(element))
        handle(xmpp, &document, element);
    else
        xmpp_connection_fail(xmpp, fault.condition, "%s", fault.text);
    xml_document_free(&document);
}

/* The parser takes whole elements, so the tag is made an empty one. */
static void parse_header(struct xmpp_connection *xmpp, struct slice tag)
{
    struct buffer element = {0};
    buffer_append(&element, slice_of(tag.data, tag.length - 1));
    buffer_append(&element, SLICE("/>"));
    parse(xmpp, buffer_slice(&element), xmpp_open_stream);
    buffer_free(&element);
}

static void refuse_frame(struct xmpp_connection *xmpp, enum xmpp_frame frame, struct slice bytes,
                         size_t limit)
{
    if (frame == XMPP_FRAME_RESTRICTED)
        xmpp_connection_fail(xmpp, "restricted-xml",
                             "a stream may hold no comments, processing instructions or document types");
    else if (frame == XMPP_FRAME_TOO_LARGE)
        xmpp_connection_fail(xmpp, "policy-violation", "an element may have at most %zu bytes", limit);
    else if (frame == XMPP_FRAME_TAG_TOO_LARGE)
        xmpp_connection_fail(xmpp, "policy-violation", "a tag may have at most %d bytes", XMPP_TAG_MAX);
    else if (frame == XMPP_FRAME_TOO_DEEP)
        xmpp_connection_fail(xmpp, "policy-violation", "elements may be nested at most %d deep",
                             XMPP_DEPTH_MAX);
    else if (!xmpp->framer.has_header && !xmpp_is_logged_in(xmpp) && bytes.data[0] != '<')
        xmpp_connection_fail(xmpp, "not-well-formed", "it speaks %s, but this port is for XMPP",
                             recognise_protocol(bytes));
    else
        xmpp_connection_fail(xmpp, "not-well-formed",
                             "a tag is broken or mismatched, or text stands outside a stanza");
}

/* Returns how many bytes it took. */
static size_t take_frame(struct xmpp_connection *xmpp, struct slice bytes)
{
    size_t limit = xmpp_is_logged_in(xmpp) ? XMPP_STANZA_MAX : ANONYMOUS_ELEMENT_MAX;
    struct slice text = {bytes.data, 0};
    enum xmpp_frame frame = xmpp_framer_next(&xmpp->framer, bytes, limit, &text.length);
    if (likely(frame == XMPP_FRAME_ELEMENT))
        parse(xmpp, text, dispatch);
    else if (frame == XMPP_FRAME_DECLARATION)
        xmpp_check_declaration(xmpp, text);
    else if (frame == XMPP_FRAME_HEADER)
        parse_header(xmpp, text);
    else if (frame == XMPP_FRAME_END)
        end_stream(xmpp, NULL, NULL);
    else if (frame >= XMPP_FRAME_MALFORMED)
        refuse_frame(xmpp, frame, bytes, limit);
    return text.length;
}

static size_t received(void *state, struct slice bytes)
{
    struct xmpp_connection *xmpp = state;
    struct connection *connection = xmpp->connection;
    uint64_t appended = connection->output.appended;
    size_t taken = 0;
    for (size_t length;
         connection_is_reading(connection) && (length = take_frame(xmpp, slice_after(bytes, taken)));) {
        taken += length;
        if (unlikely(xmpp->discards_input)) {
            xmpp->discards_input = false;
            return bytes.length;
        }
        /* Small requests can have large answers. */
        if (unlikely(connection->output.appended - appended > CONNECTION_SENDABLE_MAX)) {
            connection_yield(connection);
            break;
        }
    }
    return taken;
}

static void drained(void *state)
{
    struct xmpp_connection *xmpp = state;
    if (xmpp->session)
        xmpp_inbox_wake(xmpp->session->account);
}

/* The core's side */

static void evict(struct client *client, const char *reason)
{
    xmpp_connection_fail(container_of(client, struct xmpp_connection, client), "policy-violation", "%s",
                         reason);
    client_close(client);
}

static void describe(const struct client *client, struct client_description *description)
{
    peer_describe(container_of(client, struct xmpp_connection, client)->connection, description);
    description->protocol = "XMPP 1.0";
}

static void resume(struct client *client)
{
    hold_release(&container_of(client, struct xmpp_connection, client)->hold);
}

static void *opened(struct connection *connection, void *service)
{
    static const struct client_adapter adapter = {.evict = evict, .describe = describe};
    struct xmpp_connection *xmpp = memory_new(struct xmpp_connection);
    xmpp->connection = connection;
    xmpp->service = service;
    xmpp->domain = xmpp->service->domain;
    xmpp->hold = (struct hold){.client = &xmpp->client, .connection = connection, .resume = resume};
    client_init(&xmpp->client, xmpp->domain->broker, &adapter);
    list_append(&xmpp->domain->connections, &xmpp->link);
    return xmpp;
}

const struct protocol xmpp_protocol = {
    .name = "XMPP",
    .heartbeat = SLICE_INIT(" "),
    .opened = opened,
    .received = received,
    .drained = drained,
    .stop = stop,
    .closed = closed,
};
