#include "net/http_server.h"

#include <ctype.h>
#include <jansson.h>
#include <stdarg.h>

#include "base/text.h"
#include "net/http_format.h"
#include "net/http_parser.h"
#include "net/recognise.h"
#include "net/websocket_upgrade.h"

/* Load balancers keep an idle connection for a minute, and it is they who should close it. */
enum { IDLE_MS = 75000, REQUESTS_PER_TURN = 256 };

struct http_connection {
    struct http_parser parser;
    struct http_waiter *waiter; /* while an answer is owed outside `handle` */
    bool handling;              /* within `handle` */
    bool answered;
    bool streaming;
    int64_t deadline; /* for the next request to begin or to be whole; the timer may fire sooner */
    struct timer timer;
};

static struct http_connection *http_of(struct http_request *request)
{
    return container_of(request, struct http_connection, parser.request);
}

static struct loop *loop_of(const struct http_connection *http)
{
    return http->parser.request.connection->loop;
}

/* Ends the connection: after such a request there is no telling where the next begins. */
static void reject(struct http_connection *http, int status, const char *reason)
{
    connection_explain(http->parser.request.connection, "%s", reason);
    http->parser.keep_alive = false;
    http_refuse(&http->parser.request, status, "%s", reason);
}

/* Timeouts */

static void on_timer(struct timer *timer)
{
    struct http_connection *http = container_of(timer, struct http_connection, timer);
    struct timers *timers = &loop_of(http)->timers;
    if (timers->now < http->deadline)
        timer_start(timers, timer, http->deadline, on_timer);
    else if (http->parser.progress == HTTP_NOTHING_YET)
        connection_close(http->parser.request.connection);
    else
        reject(http, HTTP_STATUS_REQUEST_TIMEOUT, "the rest of the request did not come in time");
}

static void allow_time(struct http_connection *http, int64_t duration)
{
    struct timers *timers = &loop_of(http)->timers;
    http->deadline = timers->now + duration;
    timer_start_by(timers, &http->timer, http->deadline, on_timer);
}

/* Answers */

static void await_next_request(struct http_connection *http)
{
    if (!http->parser.keep_alive)
        connection_close(http->parser.request.connection);
    http_parser_reset(&http->parser);
    http->answered = http->streaming = false;
    allow_time(http, IDLE_MS);
}

static void complete(struct http_connection *http)
{
    http->waiter = NULL;
    http->answered = true;
    if (http->handling)
        return;
    await_next_request(http);
    connection_resume(http->parser.request.connection, PAUSE_FOR_ANSWER);
    connection_yield(http->parser.request.connection);
}

static void begin_answer(struct http_connection *http, const struct http_response *response,
                         enum http_framing framing)
{
    const struct http_parser *parser = &http->parser;
    assert(!http->answered && !http->streaming);
    connection_await(parser->request.connection, response->position);
    const char *persistence = parser->is_old ? "keep-alive" : NULL;
    http_send_head(&parser->request, response, framing, parser->keep_alive ? persistence : "close");
}

void http_respond(struct http_request *request, const struct http_response *response)
{
    struct http_connection *http = http_of(request);
    begin_answer(http, response, HTTP_BY_LENGTH);
    if (!http->parser.is_head && http_status_allows_body(response->status))
        connection_send(request->connection, response->body);
    complete(http);
}

void http_refuse(struct http_request *request, int status, const char *format, ...)
{
    char reason[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    text_mend(reason, strlen(reason));
    char name[64];
    snprintf(name, sizeof name, "%s", http_status_phrase(status));
    for (char *letter = name; *letter; letter++)
        *letter = (char)(*letter == ' ' ? '_' : tolower(*letter));

    char body[6 * sizeof reason + 2 * sizeof name]; /* an escape takes six bytes */
    json_t *object = json_pack("{ssss}", "error", name, "reason", reason);
    size_t length = json_dumpb(object, body, sizeof body, JSON_COMPACT);
    json_decref(object);
    http_respond(request,
                 &(struct http_response){status, "application/json", .body = slice_of(body, length)});
}

void http_close_after(struct http_request *request)
{
    http_of(request)->parser.keep_alive = false;
}

void http_request_copy(struct http_request *request, struct buffer *out)
{
    http_parser_write(&http_of(request)->parser, out);
}

void http_defer(struct http_request *request, struct http_waiter *waiter)
{
    http_of(request)->waiter = waiter;
}

bool http_stream_begin(struct http_request *request, const struct http_response *response,
                       struct http_waiter *waiter)
{
    struct http_connection *http = http_of(request);
    http->parser.keep_alive &= !http->parser.is_old;
    begin_answer(http, response, http->parser.is_old ? HTTP_BY_CLOSING : HTTP_BY_CHUNKS);
    if (http->parser.is_head) {
        complete(http);
        return false;
    }
    http->streaming = true;
    http->waiter = waiter;
    http_stream_write(request, response->body, 0);
    return true;
}

void http_stream_write(struct http_request *request, struct slice bytes, uint64_t position)
{
    assert(http_of(request)->streaming);
    connection_await(request->connection, position);
    if (!bytes.length)
        return;
    if (http_of(request)->parser.is_old)
        connection_send(request->connection, bytes);
    else
        http_send_chunk(request->connection, bytes);
}

bool http_stream_has_room(struct http_request *request)
{
    return connection_has_room(request->connection);
}

void http_stream_yield(struct http_request *request)
{
    connection_ask_for_room(request->connection);
}

void http_stream_end(struct http_request *request)
{
    struct http_connection *http = http_of(request);
    assert(http->streaming);
    if (!http->parser.is_old)
        http_send_chunk(request->connection, (struct slice){0});
    complete(http);
}

/* Requests */

static void explain_stranger(struct connection *connection, struct slice greeting)
{
    const char *spoken = recognise_protocol(greeting);
    if (strcmp(spoken, "HTTP") != 0)
        connection_explain(connection, "it speaks %s, but this port is for HTTP", spoken);
}

/* Each byte of a body buys a millisecond, so a large one may take long but none may trickle. */
static void keep_waiting(struct http_connection *http, enum http_progress before, size_t body_growth)
{
    struct http_request *request = &http->parser.request;
    const struct loop *loop = loop_of(http);
    int64_t patience = loop->options.handshake_timeout;
    if (http->parser.progress == before) {
        if (body_growth)
            allow_time(http, min_i64(patience, http->deadline - loop->timers.now + (int64_t)body_growth));
        return;
    }
    allow_time(http, patience);
    if (http->parser.progress == HTTP_IN_BODY && !http->parser.is_old &&
        http_request_has_token(request, "expect", "100-continue"))
        connection_send(request->connection, SLICE("HTTP/1.1 100 Continue\r\n\r\n"));
}

/* True once the request is whole. */
static bool gather(struct http_connection *http, struct slice *bytes)
{
    struct http_parser *parser = &http->parser;
    enum http_progress before = parser->progress;
    size_t body_before = parser->body.length;
    struct slice given = *bytes;
    struct error error;
    *bytes = slice_after(given, http_parser_feed(parser, given, &error));
    if (parser->progress == HTTP_WHOLE)
        return true;
    if (parser->progress == HTTP_MALFORMED) {
        if (before == HTTP_NOTHING_YET && error.kind == ERROR_INVALID && !parser->head.length)
            explain_stranger(parser->request.connection, given);
        reject(http, parser->refusal, error.text);
    } else {
        keep_waiting(http, before, parser->body.length - body_before);
    }
    return false;
}

static void handle(struct http_connection *http)
{
    struct http_request *request = &http->parser.request;
    http->deadline = NEVER;
    http->handling = true;
    request->service->handle(request);
    http->handling = false;
    assert(http->answered || http->waiter);
    if (http->answered)
        await_next_request(http);
}

static enum http_diversion divert(struct http_connection *http)
{
    struct http_request *request = &http->parser.request;
    if (!request->service->divert)
        return HTTP_KEPT;
    http->handling = true;
    enum http_diversion diversion = request->service->divert(request);
    if (diversion == HTTP_HANDED_OVER)
        return diversion;
    http->handling = false;
    if (diversion == HTTP_ANSWERED)
        await_next_request(http);
    return diversion;
}

/* While an answer is owed, a little more is read and kept, since only reading shows that the client left. */
static bool may_go_on(struct http_connection *http, size_t waiting_bytes, int handled)
{
    struct connection *connection = http->parser.request.connection;
    if (!waiting_bytes || !connection_is_reading(connection))
        return false;
    if (http->waiter) {
        if (waiting_bytes > LOOP_CARRY_MAX)
            connection_pause(connection, PAUSE_FOR_ANSWER);
    } else if (handled == REQUESTS_PER_TURN) {
        connection_yield(connection);
    } else if (http->parser.progress == HTTP_NOTHING_YET && !connection_has_room(connection)) {
        connection_pause(connection, PAUSE_FOR_ROOM);
    } else {
        return true;
    }
    return false;
}

static size_t received(void *state, struct slice bytes)
{
    struct http_connection *http = state;
    struct http_request *request = &http->parser.request;
    struct slice rest = bytes;
    for (int handled = 0; may_go_on(http, rest.length, handled);) {
        if (!gather(http, &rest))
            continue;
        handled++;
        enum http_diversion diversion = divert(http);
        if (diversion == HTTP_HANDED_OVER)
            break;
        if (diversion == HTTP_ANSWERED)
            continue;
        if (!websocket_is_asked_for(request))
            handle(http);
        else if (websocket_upgrade(request, rest.length > 0))
            break;
    }
    return bytes.length - rest.length;
}

/* The connection */

static void *opened(struct connection *connection, void *service)
{
    struct http_connection *http = memory_new(struct http_connection);
    http->parser.request = (struct http_request){.connection = connection, .service = service};
    http_parser_reset(&http->parser);
    connection_establish(connection, 0, 0);
    allow_time(http, connection->loop->options.handshake_timeout);
    return http;
}

static void drained(void *state)
{
    struct http_connection *http = state;
    if (http->streaming && http->waiter && http->waiter->drained)
        http->waiter->drained(http->waiter);
}

static void abandon(struct http_connection *http)
{
    struct http_waiter *waiter = http->waiter;
    http->waiter = NULL;
    if (waiter)
        waiter->abandoned(waiter);
}

/* A stream is left without its last chunk, which tells the client that it was cut short. */
static void stop(void *state)
{
    struct http_connection *http = state;
    bool owes_answer = http->waiter && !http->streaming;
    abandon(http);
    http->parser.keep_alive = false;
    if (owes_answer)
        http_refuse(&http->parser.request, HTTP_STATUS_SERVICE_UNAVAILABLE, "the broker is stopping");
}

static void closed(void *state)
{
    struct http_connection *http = state;
    const struct http_request *request = &http->parser.request;
    abandon(http);
    if (request->session)
        request->service->end_session(request->session);
    timer_stop(&loop_of(http)->timers, &http->timer);
    http_parser_reset(&http->parser);
    free(http);
}

const struct protocol http_protocol = {
    .name = "HTTP",
    .has_no_goodbye = true,
    .opened = opened,
    .received = received,
    .drained = drained,
    .stop = stop,
    .closed = closed,
};
