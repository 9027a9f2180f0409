#include "net/websocket.h"

#include <wslay/wslay.h>

#include "base/input.h"
#include "base/memory.h"

enum {
    VECTORS_MAX = 256,
    FRAME_HEADER_MAX = 10,
    FINAL = 0x80,
    LENGTH_IN_16_BITS = 126,
    LENGTH_IN_64_BITS = 127
};

struct websocket {
    wslay_event_context_ptr wslay; /* reads all frames, and writes those of control */
    bool in_control_frame;
    struct slice unread; /* these three are what its callbacks work on */
    uint8_t *payload_end;
    struct buffer *out;

    bool by_packet;
    uint64_t framed;           /* the position up to which output has been framed */
    size_t message_left;       /* of a packet whose first fragments have gone */
    struct buffer packet_ends; /* positions, as uint64_t */
};

/* What is sendable, with a cursor. */
struct pieces {
    struct iovec vectors[VECTORS_MAX];
    size_t next;
    size_t length; /* from the cursor on */
};

static ssize_t on_read(wslay_event_context_ptr wslay, uint8_t *to, size_t most, UNUSED int flags,
                       void *context)
{
    struct websocket *websocket = context;
    size_t count = min_u64(most, websocket->unread.length);
    if (!count) {
        wslay_event_set_error(wslay, WSLAY_ERR_WOULDBLOCK);
        return -1;
    }
    memcpy(to, websocket->unread.data, count);
    websocket->unread = slice_after(websocket->unread, count);
    return (ssize_t)count;
}

static ssize_t on_write(UNUSED wslay_event_context_ptr wslay, const uint8_t *bytes, size_t length,
                        UNUSED int flags, void *context)
{
    struct websocket *websocket = context;
    buffer_append(websocket->out, slice_of(bytes, length));
    return (ssize_t)length;
}

static void on_frame(UNUSED wslay_event_context_ptr wslay,
                     const struct wslay_event_on_frame_recv_start_arg *frame, void *context)
{
    struct websocket *websocket = context;
    websocket->in_control_frame = wslay_is_ctrl_frame(frame->opcode);
}

/* wslay holds no payload back from one call to the next, so this never overtakes what is unread. */
static void on_payload(UNUSED wslay_event_context_ptr wslay,
                       const struct wslay_event_on_frame_recv_chunk_arg *chunk, void *context)
{
    struct websocket *websocket = context;
    if (websocket->in_control_frame)
        return;
    assert(websocket->payload_end + chunk->data_length <= websocket->unread.data);
    websocket->payload_end = slice_put(websocket->payload_end, slice_of(chunk->data, chunk->data_length));
}

struct websocket *websocket_create(uint64_t position, bool by_packet)
{
    static const struct wslay_event_callbacks callbacks = {
        .recv_callback = on_read,
        .send_callback = on_write,
        .on_frame_recv_start_callback = on_frame,
        .on_frame_recv_chunk_callback = on_payload,
    };
    struct websocket *websocket = memory_new(struct websocket);
    websocket->by_packet = by_packet;
    websocket->framed = position;
    int status = wslay_event_context_server_init(&websocket->wslay, &callbacks, websocket);
    assert(status == 0);
    wslay_event_config_set_no_buffering(websocket->wslay, true);
    return websocket;
}

void websocket_destroy(struct websocket *websocket)
{
    wslay_event_context_free(websocket->wslay);
    buffer_free(&websocket->packet_ends);
    free(websocket);
}

bool websocket_decode(struct websocket *websocket, uint8_t *bytes, size_t *length, struct buffer *out,
                      struct error *fault)
{
    websocket->unread = slice_of(bytes, *length);
    websocket->payload_end = bytes;
    bool open = wslay_event_recv(websocket->wslay) == 0 && wslay_event_want_read(websocket->wslay);
    *length = (size_t)(websocket->payload_end - bytes);
    /* The answer to a closing frame stays with wslay until the protocol's last output has gone. */
    if (open) {
        websocket->out = out;
        wslay_event_send(websocket->wslay);
    } else if (!wslay_event_get_close_received(websocket->wslay)) {
        error_format(fault, ERROR_INVALID, "it sent a malformed WebSocket frame, or text that is not UTF-8");
    }
    return open;
}

void websocket_close(struct websocket *websocket, bool going_away, struct buffer *out)
{
    /* This does nothing if an answer or a complaint is queued already. */
    wslay_event_queue_close(websocket->wslay, going_away ? WSLAY_CODE_GOING_AWAY : WSLAY_CODE_NORMAL_CLOSURE,
                            NULL, 0);
    websocket->out = out;
    wslay_event_send(websocket->wslay);
}

void websocket_end_packet(struct websocket *websocket, uint64_t position)
{
    if (websocket->by_packet)
        buffer_le64(&websocket->packet_ends, position);
}

/* A character that is split between two pieces makes the message binary, which is safe. */
static bool is_text(const struct pieces *pieces, size_t length)
{
    if (length > pieces->length)
        return false;
    for (const struct iovec *vector = pieces->vectors + pieces->next; length; vector++) {
        size_t count = min_u64(length, vector->iov_len);
        if (!slice_is_utf8(slice_of(vector->iov_base, count)))
            return false;
        length -= count;
    }
    return true;
}

static void put_frame(struct buffer *out, uint8_t first_byte, struct pieces *pieces, size_t length)
{
    uint8_t *to = put_u8(buffer_reserve(out, FRAME_HEADER_MAX + length), first_byte);
    if (length < LENGTH_IN_16_BITS)
        to = put_u8(to, (uint8_t)length);
    else if (length <= UINT16_MAX)
        to = put_be16(put_u8(to, LENGTH_IN_16_BITS), (uint16_t)length);
    else
        to = put_be64(put_u8(to, LENGTH_IN_64_BITS), length);
    pieces->length -= length;
    while (length) {
        struct iovec *vector = &pieces->vectors[pieces->next];
        size_t count = min_u64(length, vector->iov_len);
        to = slice_put(to, slice_of(vector->iov_base, count));
        *vector = (struct iovec){(uint8_t *)vector->iov_base + count, vector->iov_len - count};
        pieces->next += !vector->iov_len;
        length -= count;
    }
    buffer_commit(out, to);
}

/* Drops the ends that `position` has passed from `ends`. Bytes with no end after them count as one packet. */
static size_t packet_length(const struct websocket *websocket, struct input *ends, uint64_t position,
                            size_t available)
{
    if (position < websocket->framed) /* a heartbeat has been put in ahead */
        return websocket->framed - position;
    while (input_rest(ends).length) {
        struct input ahead = *ends;
        uint64_t end = input_le64(&ahead);
        if (end > position)
            return end - position;
        *ends = ahead;
    }
    return available;
}

static size_t encode_packets(struct websocket *websocket, struct pieces *pieces, uint64_t start, size_t most,
                             struct buffer *out)
{
    struct input ends = input_of(buffer_slice(&websocket->packet_ends));
    size_t done = 0;
    while (done < most) {
        uint8_t opcode = WSLAY_CONTINUATION_FRAME;
        if (!websocket->message_left) {
            size_t length = packet_length(websocket, &ends, start + done, pieces->length);
            if (done && length > most - done)
                break;
            opcode = is_text(pieces, length) ? WSLAY_TEXT_FRAME : WSLAY_BINARY_FRAME;
            websocket->message_left = length;
        }
        size_t count = min_u64(websocket->message_left, most - done);
        websocket->message_left -= count;
        put_frame(out, opcode | (websocket->message_left ? 0 : FINAL), pieces, count);
        done += count;
    }
    websocket->framed = max_u64(websocket->framed, start + done);
    packet_length(websocket, &ends, websocket->framed, 0);
    if (input_rest(&ends).length)
        buffer_drop(&websocket->packet_ends, websocket->packet_ends.length - input_rest(&ends).length);
    else
        buffer_free(&websocket->packet_ends);
    return done;
}

size_t websocket_encode(struct websocket *websocket, const struct output *output, size_t most,
                        struct buffer *out)
{
    struct pieces pieces;
    pieces.next = pieces.length = 0;
    size_t count = output_gather(output, pieces.vectors, count_of(pieces.vectors));
    for (size_t i = 0; i < count; i++)
        pieces.length += pieces.vectors[i].iov_len;
    most = min_u64(most, pieces.length);
    if (websocket->by_packet)
        return encode_packets(websocket, &pieces, output->sent, most, out);
    put_frame(out, FINAL | WSLAY_BINARY_FRAME, &pieces, most);
    return most;
}
