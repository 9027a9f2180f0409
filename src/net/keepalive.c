#include "net/keepalive.h"

enum { CLOSING_PATIENCE_MS = 10000, STOPPING_PATIENCE_MS = 300 };

static int64_t due_after(int64_t time, uint32_t interval)
{
    return interval ? time + interval : NEVER;
}

static void send_heartbeat(struct connection *connection)
{
    /* Output that is only waiting for the socket may end in mid-packet, and will do for a heartbeat. */
    if (output_sendable(&connection->output) == 0) {
        output_overtake(&connection->output, connection->protocol->heartbeat);
        list_include(&connection->loop->dirty, &connection->dirty);
    }
    connection->sent_at = connection->loop->timers.now;
}

static void check_open(struct connection *connection, int64_t now)
{
    /* While the broker is not listening, the silence is not the peer's. */
    if (connection->pauses & ~PAUSE_FOR_ROOM)
        connection->heard_at = now;

    if (now >= connection->deadline) {
        connection_explain(connection, "it did not complete the handshake within %g s",
                           (double)connection->loop->options.handshake_timeout / 1000);
        connection_close(connection);
    } else if (now >= due_after(connection->heard_at, connection->silence_limit)) {
        connection_explain(connection, "it missed its heartbeats: nothing came for %g s",
                           (double)connection->silence_limit / 1000);
        connection_drop(connection);
    } else {
        if (now >= due_after(connection->sent_at, connection->heartbeat_interval))
            send_heartbeat(connection);
        keepalive_schedule(connection);
    }
}

static void check_closing(struct connection *connection, int64_t now)
{
    const struct output *output = &connection->output;
    bool waits_for_disk = output_unsent(output) && !output_sendable(output);
    bool is_reading = output_unsent(output) && now - connection->sent_at < CLOSING_PATIENCE_MS;
    if (waits_for_disk || (is_reading && !connection->loop->stopping))
        keepalive_allow_closing(connection);
    else
        connection_drop(connection);
}

static void on_timer(struct timer *timer)
{
    struct connection *connection = container_of(timer, struct connection, timer);
    if (connection->phase == CONNECTION_OPEN)
        check_open(connection, connection->loop->timers.now);
    else if (connection->phase != CONNECTION_CLOSING)
        check_closing(connection, connection->loop->timers.now);
}

void keepalive_schedule(struct connection *connection)
{
    int64_t due = min_i64(due_after(connection->heard_at, connection->silence_limit),
                          due_after(connection->sent_at, connection->heartbeat_interval));
    timer_start(&connection->loop->timers, &connection->timer, min_i64(due, connection->deadline), on_timer);
}

void keepalive_allow_closing(struct connection *connection)
{
    struct loop *loop = connection->loop;
    int64_t patience = loop->stopping ? STOPPING_PATIENCE_MS : CLOSING_PATIENCE_MS;
    timer_start(&loop->timers, &connection->timer, loop->timers.now + patience, on_timer);
}
