/* The stream of bytes under a connection. It is below the gate and is all that touches a client's socket,
 * so whatever wraps the bytes on the wire belongs here, where no protocol sees it. Nothing blocks.
 *
 *     socket - PROXY header - TLS - WebSocket - connection
 *
 * Each wrapping passes on all that it can at once, so input never waits here where a poll would miss it. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "net/address.h"
#include "net/output.h"

/* Where bytes are wrapped and unwrapped, shared by all of a loop's transports. Zeroed, it is ready. */
struct transport_scratch {
    struct buffer wire_in, frames, wire_out;
};

/* What another node has seen of a client that it forwards. */
struct relay {
    struct slice node;
    bool has_tls;
    struct slice certificate_name;
};

struct transport {
    int fd;
    bool expects_proxy;           /* the PROXY header is yet to come */
    bool foreign;                 /* whatever `peer` says, it acts for someone who is not on this machine */
    bool ended;                   /* a wrapping has ended the input, which the socket may never show */
    bool finishing;               /* the socket is to be shut once the backlog has gone */
    union address peer, local;    /* as a PROXY header gives them, where there is one */
    uint64_t bytes_in, bytes_out; /* on the wire */

    struct tls *tls;             /* NULL for plain text */
    struct websocket *websocket; /* NULL for none */
    struct relay *relay;         /* NULL unless the client is forwarded */
    struct buffer proxy_header;  /* as much as has come */
    struct buffer backlog;       /* wrapped, and not yet taken by the socket */
    struct transport_scratch *scratch;
};

void transport_scratch_free(struct transport_scratch *scratch);

/* Both return a number of bytes or a negated errno, which is -EAGAIN if there is nothing to do yet. */

/* Gives 0 at the end of the stream. Sets `fault`, whatever it returns, if the peer has broken a wrapping's
 * rules. It may add to the backlog. `most` is well over the size of a TLS record. */
ssize_t transport_receive(struct transport *transport, uint8_t *bytes, size_t most, struct error *fault);

/* Sends the backlog, and then takes what it can of what is sendable out of the output. */
ssize_t transport_send(struct transport *transport, struct output *output);

/* Sends all of the output in plain text, and speaks TLS as a server from then on. */
struct tls_context;
void transport_begin_tls(struct transport *transport, struct output *output,
                         const struct tls_context *context);

/* Sends `acceptance` as it is, and frames all after it. The other two are for websocket_create. */
void transport_begin_websocket(struct transport *transport, struct slice acceptance, uint64_t position,
                               bool by_packet);

/* Tells the peer that nothing more will be sent. It may add to the backlog. */
void transport_finish(struct transport *transport, bool going_away);

void transport_close(struct transport *transport);
