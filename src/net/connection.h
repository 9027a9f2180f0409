/* One client's connection, as a protocol sees it: bytes come in through a callback, and bytes go out through
 * the gate at the end of the turn. Nothing that a protocol calls here calls it back or frees anything. */
#pragma once

#include "base/buffer.h"
#include "net/loop.h"
#include "net/transport.h"
#include "net/websocket.h"

/* Deliveries stop at either mark. What the gate holds will soon be let go, so more of that is allowed. */
enum { CONNECTION_SENDABLE_MAX = 512 * KiB, CONNECTION_UNSENT_MAX = 8 * MiB };

struct connection;

struct protocol {
    const char *name;
    struct slice heartbeat; /* the bytes of one */
    bool has_no_goodbye;    /* a client may simply hang up, and that is not logged */
    bool outlasts_clients; /* a stop leaves it to its owner, and it has room above the limit on connections */
    bool has_text_packets; /* over WebSocket each packet is a message; it must call connection_end_packet */
    /* Returns the protocol's own state for the connection, which the others are given. */
    void *(*opened)(struct connection *connection, void *service);
    /* Returns how many bytes it took. The rest comes again, with more after it or when a pause ends; the
     * protocol must refuse a packet that is too large to wait for. */
    size_t (*received)(void *state, struct slice bytes);
    /* There is room again, after connection_has_room said that there was none. */
    void (*drained)(void *state);
    /* The broker is stopping: say so to the client. The connection is then closed. */
    void (*stop)(void *state);
    /* The last call, however the connection ends. Frees the state. */
    void (*closed)(void *state);
    /* Optional. Is given the first cause of an abnormal end, which is then not logged. */
    void (*explained)(void *state, const char *cause);
    /* Optional. The peer will send no more: whether to stay open all the same, until connection_close. */
    bool (*outlasts_input)(void *state);
};

/* Why input is not being read. Several may hold at once. */
enum connection_pause {
    PAUSE_FOR_BROKER = 1 << 0, /* it can take no more messages */
    PAUSE_FOR_ANSWER = 1 << 1, /* a request must be answered before the next one is looked at */
    PAUSE_FOR_ROOM = 1 << 2,   /* the client is not reading; ends by itself when there is room */
};

enum connection_phase {
    CONNECTION_OPEN,
    CONNECTION_CLOSING,   /* the protocol is yet to be told */
    CONNECTION_FLUSHING,  /* the protocol has gone, and its last output is on its way */
    CONNECTION_LINGERING, /* all is sent; to close before the peer does could reset it and lose that */
};

struct connection {
    struct loop *loop;
    struct output output;
    struct buffer input; /* what the protocol has not taken */
    const struct protocol *protocol;
    void *state;
    struct link link, pending, dirty, gated; /* in the loop's lists */

    enum connection_phase phase;
    uint8_t pauses;
    uint8_t watched;       /* the events that `poll` is waiting for */
    bool congested;        /* the socket took less than it was offered */
    bool wants_room;       /* `drained` is owed */
    bool heard;            /* the peer has sent something */
    bool hung_up;          /* it will send no more */
    bool ends_output;      /* the peer is to be told so, once all is sent */
    bool broken;           /* nothing more is to be sent to it */
    bool explained;        /* the cause of the close is in the log */
    size_t counted_bytes;  /* its share of the loop's `output_bytes` */
    size_t unread_replies; /* bytes that its requests have added since it last had room */

    struct timer timer;
    int64_t deadline; /* for the handshake, or for closing */
    int64_t heard_at, sent_at;
    uint32_t heartbeat_interval, silence_limit;

    struct transport transport;
    uv_poll_t poll;
};

/* Who is there. Ask once bytes have come, not in `opened`. Addresses and byte counts are in `transport`. */

/* Whether the client is on this machine and acts for no other, and so may log in as guest. */
static inline bool connection_is_local(const struct connection *connection)
{
    return address_is_loopback(&connection->transport.peer) && !connection->transport.foreign;
}

/* The common name in the client's certificate, which has been verified. Empty if there is none. */
struct slice connection_certificate_name(const struct connection *connection);

static inline bool connection_is_tls(const struct connection *connection)
{
    const struct transport *transport = &connection->transport;
    return transport->tls || (transport->relay && transport->relay->has_tls);
}

static inline bool connection_is_websocket(const struct connection *connection)
{
    return connection->transport.websocket != NULL;
}

/* Output */

/* Makes room for `most` bytes and returns where they go. connection_commit says where the writing ended. */
static inline uint8_t *connection_reserve(struct connection *connection, size_t most)
{
    list_include(&connection->loop->dirty, &connection->dirty);
    return output_reserve(&connection->output, most);
}

static inline void connection_commit(struct connection *connection, uint8_t *end)
{
    output_commit(&connection->output, end);
}

void connection_send(struct connection *connection, struct slice bytes);

/* Sends the bytes without copying them. */
void connection_send_loan(struct connection *connection, struct loan loan);

/* For a protocol with `has_text_packets`, after the last byte of each. */
static inline void connection_end_packet(struct connection *connection)
{
    if (connection->transport.websocket)
        websocket_end_packet(connection->transport.websocket, connection->output.appended);
}

/* The gate: output from now on leaves only once `position` is durable. Call it only between packets, because
 * a heartbeat may be put in here. */
static inline void connection_await(struct connection *connection, uint64_t position)
{
    if (unlikely(position > connection->output.awaited && position > connection->loop->durable))
        output_mark(&connection->output, position);
}

/* Whether to give it another delivery. After a no, the answer stays no until `drained`, so that all who
 * wait for the room get it together. */
static inline bool connection_has_room(struct connection *connection)
{
    if (likely(!connection->wants_room && output_sendable(&connection->output) < CONNECTION_SENDABLE_MAX &&
               output_unsent(&connection->output) < CONNECTION_UNSENT_MAX &&
               connection->phase == CONNECTION_OPEN))
        return true;
    connection->wants_room = true;
    return false;
}

/* Asks for `drained` as soon as there is room, which may be at the end of this turn. */
void connection_ask_for_room(struct connection *connection);

/* Input */

/* `received` should return as soon as this is false. */
static inline bool connection_is_reading(const struct connection *connection)
{
    return !connection->pauses && connection->phase == CONNECTION_OPEN;
}

void connection_pause(struct connection *connection, enum connection_pause reason);

/* Does nothing if it is not paused for this reason. */
void connection_resume(struct connection *connection, enum connection_pause reason);

/* What `received` has left comes again before anything more is read, once others have had their turn. */
void connection_yield(struct connection *connection);

/* Gives back bytes that were taken: they come again, ahead of all others. Not from within `received`. */
void connection_unread(struct connection *connection, struct slice bytes);

/* Life and death */

/* Ends the handshake and its timeout. From now on a heartbeat is sent when nothing else has been for
 * `heartbeat_interval` ms, and the peer is dropped after `silence_limit` ms without a byte. 0 is never. */
void connection_establish(struct connection *connection, uint32_t heartbeat_interval, uint32_t silence_limit);

/* For STARTTLS, while the gate holds nothing: the output so far leaves in plain text, and all after it is
 * encrypted. `received` must throw away the bytes that it has left, which anyone could have put there. */
void connection_start_tls(struct connection *connection, const struct tls_context *context);

/* Logs a line about this client. */
void connection_log(const struct connection *connection, enum log_level level, const char *format, ...)
    PRINTF_LIKE(3);

/* Logs why the connection is ending abnormally. Only the first cause is logged. */
void connection_explain(struct connection *connection, const char *format, ...) PRINTF_LIKE(2);

/* Takes no more input. The protocol's `closed` follows, and the output so far is still sent. */
void connection_close(struct connection *connection);

/* Ends the output after what it has so far, and goes on reading. */
void connection_end_output(struct connection *connection);

/* Closes it after a little time for the peer to answer a goodbye. */
void connection_close_soon(struct connection *connection);

/* For the loop and its listeners */

/* Takes over the transport. NULL if that fails, and then the protocol is not opened. */
struct connection *connection_open(struct loop *loop, struct transport transport,
                                   const struct protocol *protocol, void *service);

/* Ends the protocol with its `closed`, at once, and opens another, whose handshake then begins. */
void connection_hand_over(struct connection *connection, const struct protocol *protocol, void *service);

/* For one that was in the loop's `pending`. */
void connection_attend(struct connection *connection);

/* For one that was in the loop's `dirty`. It may be destroyed. */
void connection_flush(struct connection *connection);

void connection_stop(struct connection *connection);

/* Ends it at once. Its memory lasts until libuv has let go of it. */
void connection_destroy(struct connection *connection);

/* Closes it, and sends nothing more. */
void connection_drop(struct connection *connection);
