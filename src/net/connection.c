#include "net/connection.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "net/keepalive.h"
#include "net/tls.h"

enum { BACKLOG_MAX = 1 * MiB, UNREAD_REPLIES_MAX = 256 * KiB, GOODBYE_MS = 3000 };

static void mark_dirty(struct connection *connection)
{
    list_include(&connection->loop->dirty, &connection->dirty);
}

static void mark_pending(struct connection *connection)
{
    list_include(&connection->loop->pending, &connection->pending);
}

struct slice connection_certificate_name(const struct connection *connection)
{
    const struct transport *transport = &connection->transport;
    if (transport->tls)
        return tls_client_name(transport->tls);
    return transport->relay ? transport->relay->certificate_name : (struct slice){0};
}

/* The log */

static void log_line(const struct connection *connection, enum log_level level, const char *lead,
                     const char *format, va_list arguments) __attribute__((format(printf, 4, 0)));

static void log_line(const struct connection *connection, enum log_level level, const char *lead,
                     const char *format, va_list arguments)
{
    char text[1024];
    vsnprintf(text, sizeof text, format, arguments);
    logger_say(connection->loop->logger, level, "%s client %s: %s%s", connection->protocol->name,
               address_format(&connection->transport.peer).text, lead, text);
}

void connection_log(const struct connection *connection, enum log_level level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_line(connection, level, "", format, arguments);
    va_end(arguments);
}

void connection_explain(struct connection *connection, const char *format, ...)
{
    if (connection->explained)
        return;
    connection->explained = true;
    va_list arguments;
    va_start(arguments, format);
    if (!connection->protocol->explained) {
        log_line(connection, LOG_WARNING, "connection closed: ", format, arguments);
    } else if (connection->state) {
        char cause[1024];
        vsnprintf(cause, sizeof cause, format, arguments);
        connection->protocol->explained(connection->state, cause);
    }
    va_end(arguments);
}

/* Closing */

void connection_close(struct connection *connection)
{
    if (connection->phase != CONNECTION_OPEN)
        return;
    connection->phase = CONNECTION_CLOSING;
    mark_pending(connection);
}

void connection_end_output(struct connection *connection)
{
    connection->ends_output = true;
    mark_dirty(connection);
}

void connection_close_soon(struct connection *connection)
{
    connection->explained = true; /* however it ends from here on, that is no fault */
    connection->deadline = connection->loop->timers.now + GOODBYE_MS;
    keepalive_schedule(connection);
}

void connection_drop(struct connection *connection)
{
    connection->broken = true;
    connection_close(connection);
    mark_dirty(connection);
}

void connection_stop(struct connection *connection)
{
    if (connection->phase == CONNECTION_OPEN) {
        connection->protocol->stop(connection->state);
        connection_close(connection);
    }
    keepalive_allow_closing(connection);
}

/* A peer that leaves without ever having spoken is a health check, and not worth a line. */
static void explain_loss(struct connection *connection, const char *cause)
{
    if (connection->phase == CONNECTION_OPEN && connection->heard && !connection->protocol->has_no_goodbye)
        connection_explain(connection, "%s", cause);
}

static void lose(struct connection *connection, int code)
{
    explain_loss(connection, strerror(code));
    connection_drop(connection);
}

static void dismiss_protocol(struct connection *connection)
{
    connection->phase = CONNECTION_FLUSHING;
    connection->protocol->closed(connection->state);
    connection->state = NULL;
    connection->pauses = 0;
    buffer_free(&connection->input);
}

static void on_closed(uv_handle_t *handle)
{
    free(container_of(handle, struct connection, poll));
}

void connection_destroy(struct connection *connection)
{
    struct loop *loop = connection->loop;
    if (connection->state)
        dismiss_protocol(connection);
    output_clear(&connection->output);
    loop->output_bytes -= connection->counted_bytes;
    loop->connection_count--;
    link_remove(&connection->link);
    link_remove(&connection->pending);
    link_remove(&connection->dirty);
    link_remove(&connection->gated);
    timer_stop(&loop->timers, &connection->timer);
    uv_close((uv_handle_t *)&connection->poll, on_closed);
    transport_close(&connection->transport);
}

/* Input */

void connection_pause(struct connection *connection, enum connection_pause reason)
{
    connection->pauses |= reason;
    mark_dirty(connection);
}

void connection_resume(struct connection *connection, enum connection_pause reason)
{
    if (!(connection->pauses & reason))
        return;
    connection->pauses &= ~reason;
    connection->heard_at = connection->loop->timers.now;
    mark_pending(connection);
}

void connection_yield(struct connection *connection)
{
    mark_pending(connection);
}

void connection_unread(struct connection *connection, struct slice bytes)
{
    struct buffer later = buffer_take(&connection->input);
    buffer_append(&connection->input, bytes);
    buffer_append(&connection->input, buffer_slice(&later));
    buffer_free(&later);
    mark_pending(connection);
}

/* Only the output that input causes is held against a client that has no room. So one that is behind with
 * its deliveries can still acknowledge them, and one that asks and never reads the answers is paused. */
static size_t feed(struct connection *connection, struct slice bytes)
{
    bool had_room = connection_has_room(connection);
    uint64_t appended = connection->output.appended;
    size_t taken = connection->protocol->received(connection->state, bytes);
    if (!had_room) {
        connection->unread_replies += connection->output.appended - appended;
        if (connection->unread_replies > UNREAD_REPLIES_MAX)
            connection_pause(connection, PAUSE_FOR_ROOM);
    }
    return taken;
}

static void feed_kept_input(struct connection *connection)
{
    buffer_drop(&connection->input, feed(connection, buffer_slice(&connection->input)));
    if (!connection->input.length)
        buffer_free(&connection->input);
}

static ssize_t read_transport(struct connection *connection, uint8_t *to)
{
    struct error fault;
    fault.kind = ERROR_NONE;
    ssize_t count = transport_receive(&connection->transport, to, LOOP_READ_MAX, &fault);
    if (fault.kind != ERROR_NONE)
        connection_explain(connection, "%s", fault.text);
    if (connection->transport.backlog.length)
        mark_dirty(connection);
    if (connection->transport.ended && count > 0)
        mark_pending(connection);
    connection->heard |= count > 0;
    return count;
}

/* The usual way: into the loop's buffer, behind the little that was left over from the last read. */
static ssize_t read_shared(struct connection *connection)
{
    uint8_t *start = connection->loop->read_buffer;
    size_t kept = connection->input.length;
    ssize_t count = read_transport(connection, start + kept);
    if (count <= 0 || connection->phase != CONNECTION_OPEN)
        return count;
    slice_put(start, buffer_slice(&connection->input));
    buffer_free(&connection->input);
    struct slice bytes = slice_of(start, kept + (size_t)count);
    struct slice rest = slice_after(bytes, feed(connection, bytes));
    if (rest.length)
        buffer_append(&connection->input, rest);
    return count;
}

/* Much of a large packet is here already, and is not to be copied again for each piece that arrives. */
static ssize_t read_in_place(struct connection *connection)
{
    uint8_t *end = buffer_reserve(&connection->input, LOOP_READ_MAX);
    ssize_t count = read_transport(connection, end);
    if (count > 0) {
        buffer_commit(&connection->input, end + count);
        feed_kept_input(connection);
    }
    return count;
}

static bool outlasts_input(const struct connection *connection)
{
    const struct protocol *protocol = connection->protocol;
    return connection->phase == CONNECTION_OPEN && protocol->outlasts_input &&
           protocol->outlasts_input(connection->state);
}

/* False if there was nothing to read. Once the protocol has gone, what is read is thrown away. */
static bool receive(struct connection *connection)
{
    bool in_place = connection->input.length > LOOP_CARRY_MAX;
    ssize_t count = in_place ? read_in_place(connection) : read_shared(connection);
    if (count > 0) {
        connection->heard_at = connection->loop->timers.now;
    } else if (count == 0) {
        explain_loss(connection, "it hung up without a goodbye");
        connection->hung_up = true;
        if (!outlasts_input(connection))
            connection_close(connection);
        mark_dirty(connection);
    } else if (count != -EAGAIN) {
        lose(connection, (int)-count);
    }
    return count > 0;
}

/* The backlog grows past a batch only if the peer sends pings or the like, and does not read the answers. */
static bool wants_input(const struct connection *connection)
{
    return !connection->pauses && !connection->hung_up && !connection->broken &&
           connection->transport.backlog.length < BACKLOG_MAX;
}

/* Kept input that may be whole is handled before more is read, or it could pile up. */
static bool may_read(const struct connection *connection)
{
    return wants_input(connection) && !link_in_list(&connection->pending);
}

void connection_attend(struct connection *connection)
{
    if (connection_is_reading(connection) && connection->input.length)
        feed_kept_input(connection);
    if (connection->transport.ended && may_read(connection))
        receive(connection);
    if (connection->phase == CONNECTION_CLOSING) {
        dismiss_protocol(connection);
        keepalive_allow_closing(connection);
    }
    mark_dirty(connection);
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    struct connection *connection = container_of(poll, struct connection, poll);
    if (loop_enter(poll)->halted)
        return;
    if (status < 0) {
        /* What came before the reset can still be read, and may hold acknowledgements. */
        while (may_read(connection) && receive(connection))
            continue;
        lose(connection, ECONNRESET);
        return;
    }
    if (events & UV_WRITABLE) {
        connection->congested = false;
        mark_dirty(connection);
    }
    if ((events & UV_READABLE) && may_read(connection))
        receive(connection);
}

/* Output */

void connection_send(struct connection *connection, struct slice bytes)
{
    connection_commit(connection, slice_put(connection_reserve(connection, bytes.length), bytes));
}

void connection_send_loan(struct connection *connection, struct loan loan)
{
    mark_dirty(connection);
    output_borrow(&connection->output, loan);
}

void connection_ask_for_room(struct connection *connection)
{
    connection->wants_room = true;
    mark_dirty(connection);
}

static bool has_sendable(const struct connection *connection)
{
    return output_sendable(&connection->output) || connection->transport.backlog.length;
}

static void transmit(struct connection *connection)
{
    if (!has_sendable(connection) || connection->congested || connection->broken)
        return;
    ssize_t sent = transport_send(&connection->transport, &connection->output);
    if (sent >= 0) {
        connection->sent_at = connection->loop->timers.now;
        /* Its heartbeats are not being read, but taking output is a sign of life too. */
        if (connection->pauses)
            connection->heard_at = connection->sent_at;
    } else if (sent != -EAGAIN) {
        lose(connection, (int)-sent);
    }
    connection->congested = has_sendable(connection);
}

/* Waits until half of the room is free, so that deliveries come in batches. */
static void offer_room(struct connection *connection)
{
    const struct output *output = &connection->output;
    if (!connection->wants_room || connection->phase != CONNECTION_OPEN ||
        output_sendable(output) > CONNECTION_SENDABLE_MAX / 2 ||
        output_unsent(output) >= CONNECTION_UNSENT_MAX)
        return;
    connection->wants_room = false;
    connection->unread_replies = 0;
    connection_resume(connection, PAUSE_FOR_ROOM);
    connection->protocol->drained(connection->state);
}

static void watch(struct connection *connection)
{
    uint8_t events = (wants_input(connection) ? UV_READABLE : 0) | (connection->congested ? UV_WRITABLE : 0);
    if (events != connection->watched)
        uv_poll_start(&connection->poll, events, on_ready);
    connection->watched = events;
}

void connection_flush(struct connection *connection)
{
    struct loop *loop = connection->loop;
    struct output *output = &connection->output;
    output_release(output, loop->durable);
    transmit(connection);
    if (connection->phase == CONNECTION_FLUSHING && !output_unsent(output)) {
        connection->phase = CONNECTION_LINGERING;
        connection->ends_output = true;
        keepalive_allow_closing(connection);
    }
    if (unlikely(connection->ends_output) && !output_unsent(output) && !connection->transport.finishing) {
        transport_finish(&connection->transport, loop->stopping);
        transmit(connection);
    }
    size_t held = output_unsent(output) + connection->transport.backlog.length;
    loop->output_bytes += held - connection->counted_bytes;
    connection->counted_bytes = held;

    if (connection->broken || (connection->phase == CONNECTION_LINGERING && connection->hung_up && !held)) {
        connection_destroy(connection);
        return;
    }
    if (output->mark_count)
        list_include(&loop->gated, &connection->gated);
    offer_room(connection);
    watch(connection);
}

/* Opening */

struct connection *connection_open(struct loop *loop, struct transport transport,
                                   const struct protocol *protocol, void *service)
{
    struct connection *connection = memory_alloc(sizeof *connection);
    *connection = (struct connection){
        .loop = loop,
        .output.spares = &loop->spare_chunks,
        .protocol = protocol,
        .deadline = time_after(loop->timers.now, loop->options.handshake_timeout),
        .transport = transport,
    };
    int status = uv_poll_init(&loop->uv, &connection->poll, transport.fd);
    if (status < 0) {
        connection_explain(connection, "%s", uv_strerror(status));
        transport_close(&connection->transport);
        free(connection);
        return NULL;
    }
    list_append(&loop->connections, &connection->link);
    loop->connection_count++;
    connection->state = protocol->opened(connection, service);
    keepalive_schedule(connection);
    watch(connection);
    return connection;
}

void connection_hand_over(struct connection *connection, const struct protocol *protocol, void *service)
{
    connection->protocol->closed(connection->state);
    connection->protocol = protocol;
    connection->heard = false;
    connection->deadline =
        time_after(connection->loop->timers.now, connection->loop->options.handshake_timeout);
    connection->state = protocol->opened(connection, service);
    keepalive_schedule(connection);
    mark_dirty(connection);
}

void connection_start_tls(struct connection *connection, const struct tls_context *context)
{
    transport_begin_tls(&connection->transport, &connection->output, context);
    mark_dirty(connection);
}

void connection_establish(struct connection *connection, uint32_t heartbeat_interval, uint32_t silence_limit)
{
    connection->deadline = NEVER;
    connection->heartbeat_interval = heartbeat_interval;
    connection->silence_limit = silence_limit;
    connection->heard_at = connection->sent_at = connection->loop->timers.now;
    keepalive_schedule(connection);
}
