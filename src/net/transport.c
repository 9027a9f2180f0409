#include "net/transport.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "net/proxy_header.h"
#include "net/tls.h"
#include "net/websocket.h"

/* One batch is all that a client that stops reading leaves in the backlog. */
enum { VECTORS_MAX = 256, BATCH_MAX = 256 * KiB, TURN_MAX = 4 * BATCH_MAX };

void transport_scratch_free(struct transport_scratch *scratch)
{
    buffer_free(&scratch->wire_in);
    buffer_free(&scratch->frames);
    buffer_free(&scratch->wire_out);
}

static struct buffer *emptied(struct buffer *buffer)
{
    buffer->length = 0;
    return buffer;
}

/* Appends to `wire`. False if TLS cannot carry anything. */
static bool wrap(struct transport *transport, struct slice bytes, struct buffer *wire)
{
    if (!bytes.length)
        return true;
    if (transport->tls)
        return tls_encrypt(transport->tls, &(struct iovec){(void *)bytes.data, bytes.length}, 1, bytes.length,
                           wire);
    buffer_append(wire, bytes);
    return true;
}

/* Input */

/* Removes the header's part from the bytes that have just come. */
static bool take_proxy_header(struct transport *transport, uint8_t *bytes, size_t *length,
                              struct error *fault)
{
    size_t earlier = transport->proxy_header.length;
    buffer_append(&transport->proxy_header, slice_of(bytes, min_u64(*length, PROXY_HEADER_MAX)));
    struct proxy_header header;
    bool valid = proxy_header_parse(&header, buffer_slice(&transport->proxy_header), fault);
    if (!valid || !header.length) {
        *length = 0;
        return valid;
    }
    *length -= header.length - earlier;
    memmove(bytes, bytes + (header.length - earlier), *length);
    buffer_free(&transport->proxy_header);
    transport->expects_proxy = false;
    /* The loopback of a proxy on another machine is not ours. */
    transport->foreign = !header.has_addresses || !address_is_loopback(&transport->peer);
    if (header.has_addresses) {
        transport->peer = header.source;
        transport->local = header.destination;
    }
    return true;
}

static bool take_frames(struct transport *transport, uint8_t *bytes, size_t *length, struct error *fault)
{
    struct buffer *pongs = emptied(&transport->scratch->frames);
    bool open = websocket_decode(transport->websocket, bytes, length, pongs, fault);
    wrap(transport, buffer_slice(pongs), &transport->backlog);
    return open;
}

ssize_t transport_receive(struct transport *transport, uint8_t *bytes, size_t most, struct error *fault)
{
    if (transport->ended)
        return 0;
    uint8_t *wire = transport->tls ? buffer_reserve(&transport->scratch->wire_in, most) : bytes;
    ssize_t count = recv(transport->fd, wire, transport->tls ? most - TLS_RECORD_MAX : most, 0);
    if (count <= 0)
        return count < 0 ? -errno : 0;
    size_t length = (size_t)count;
    transport->bytes_in += length;

    if (transport->expects_proxy)
        transport->ended |= !take_proxy_header(transport, wire, &length, fault);
    if (transport->tls && length)
        transport->ended |=
            !tls_decrypt(transport->tls, slice_of(wire, length), bytes, &length, &transport->backlog, fault);
    if (transport->websocket && length)
        transport->ended |= !take_frames(transport, bytes, &length, fault);
    return length || transport->ended ? (ssize_t)length : -EAGAIN;
}

/* Output */

static ssize_t write_vectors(struct transport *transport, struct iovec *vectors, size_t count)
{
    struct msghdr message = {.msg_iov = vectors, .msg_iovlen = count};
    ssize_t sent = sendmsg(transport->fd, &message, MSG_NOSIGNAL);
    if (sent < 0)
        return -errno;
    transport->bytes_out += (size_t)sent;
    return sent;
}

static ssize_t write_buffer(struct transport *transport, const struct buffer *buffer)
{
    ssize_t sent = write_vectors(transport, &(struct iovec){buffer->data, buffer->length}, 1);
    return sent == -EAGAIN ? 0 : sent;
}

/* Returns 0 if any of it has gone. */
static ssize_t send_backlog(struct transport *transport)
{
    ssize_t sent = write_buffer(transport, &transport->backlog);
    if (sent < 0)
        return sent;
    buffer_drop(&transport->backlog, (size_t)sent);
    if (transport->backlog.length)
        return sent ? 0 : -EAGAIN;
    buffer_free(&transport->backlog);
    if (transport->finishing)
        shutdown(transport->fd, SHUT_WR);
    return 0;
}

/* Returns how much of the output it took, or 0 if TLS cannot carry anything. */
static size_t wrap_batch(struct transport *transport, const struct output *output, struct buffer *wire)
{
    if (!transport->websocket) {
        struct iovec vectors[VECTORS_MAX];
        size_t count = output_gather(output, vectors, count_of(vectors));
        return tls_encrypt(transport->tls, vectors, count, BATCH_MAX, wire);
    }
    if (!transport->tls)
        return websocket_encode(transport->websocket, output, BATCH_MAX, wire);
    struct buffer *frames = emptied(&transport->scratch->frames);
    size_t taken = websocket_encode(transport->websocket, output, BATCH_MAX, frames);
    return wrap(transport, buffer_slice(frames), wire) ? taken : 0;
}

static ssize_t send_wrapped(struct transport *transport, struct output *output)
{
    ssize_t status = transport->backlog.length ? send_backlog(transport) : 0;
    if (status < 0)
        return status;
    size_t total = 0;
    while (output_sendable(output) && !transport->backlog.length && total < TURN_MAX) {
        struct buffer *wire = emptied(&transport->scratch->wire_out);
        size_t taken = wrap_batch(transport, output, wire);
        ssize_t sent = taken ? write_buffer(transport, wire) : -ENOTCONN;
        if (sent < 0)
            return sent;
        if ((size_t)sent < wire->length)
            buffer_append(&transport->backlog, slice_after(buffer_slice(wire), (size_t)sent));
        output_advance(output, taken);
        total += taken;
    }
    return (ssize_t)total;
}

ssize_t transport_send(struct transport *transport, struct output *output)
{
    if (transport->tls || transport->websocket)
        return send_wrapped(transport, output);
    struct iovec vectors[VECTORS_MAX];
    ssize_t sent = write_vectors(transport, vectors, output_gather(output, vectors, count_of(vectors)));
    if (sent > 0)
        output_advance(output, (size_t)sent);
    return sent;
}

void transport_begin_tls(struct transport *transport, struct output *output,
                         const struct tls_context *context)
{
    assert(!transport->tls && !transport->websocket && output_sendable(output) == output_unsent(output));
    for (struct iovec vector; output_unsent(output) && output_gather(output, &vector, 1);) {
        buffer_append(&transport->backlog, slice_of(vector.iov_base, vector.iov_len));
        output_advance(output, vector.iov_len);
    }
    transport->tls = tls_create(context);
}

void transport_begin_websocket(struct transport *transport, struct slice acceptance, uint64_t position,
                               bool by_packet)
{
    wrap(transport, acceptance, &transport->backlog);
    transport->websocket = websocket_create(position, by_packet);
}

void transport_finish(struct transport *transport, bool going_away)
{
    if (transport->websocket) {
        struct buffer *frame = emptied(&transport->scratch->frames);
        websocket_close(transport->websocket, going_away, frame);
        wrap(transport, buffer_slice(frame), &transport->backlog);
    }
    if (transport->tls)
        tls_close(transport->tls, &transport->backlog);
    transport->finishing = true;
    if (!transport->backlog.length)
        shutdown(transport->fd, SHUT_WR);
}

void transport_close(struct transport *transport)
{
    if (transport->websocket)
        websocket_destroy(transport->websocket);
    if (transport->tls)
        tls_destroy(transport->tls);
    if (transport->relay) {
        slice_free(&transport->relay->node);
        slice_free(&transport->relay->certificate_name);
        free(transport->relay);
    }
    buffer_free(&transport->proxy_header);
    buffer_free(&transport->backlog);
    close(transport->fd);
    transport->fd = -1;
}
