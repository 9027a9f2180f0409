#include "protocol/stomp/input.h"

#include <inttypes.h>

#include "core/publish.h"
#include "net/recognise.h"
#include "protocol/stomp/sending.h"
#include "protocol/stomp/settling.h"
#include "protocol/stomp/tx.h"

/* Only a SEND may have a body, but some clients put a line end or two into other frames. */
enum { STRAY_BODY_MAX = 16 };

static void forget_incoming(struct stomp_incoming *incoming)
{
    if (incoming->message)
        message_release(incoming->message);
    buffer_free(&incoming->head);
    *incoming = (struct stomp_incoming){0};
}

void stomp_input_discard(struct stomp_connection *stomp)
{
    forget_incoming(&stomp->incoming);
    hold_discard(&stomp->hold);
}

/* Alarms */

void stomp_input_resume(struct client *client)
{
    struct stomp_connection *stomp = container_of(client, struct stomp_connection, client);
    /* All that was taken of an unfinished frame is in the hold, and comes again. */
    if (stomp->hold.blocked)
        forget_incoming(&stomp->incoming);
    stomp->holds_acks = false;
    hold_release(&stomp->hold);
}

static bool must_hold(struct stomp_connection *stomp, const struct stomp_frame *frame)
{
    return unlikely(hold_applies(&stomp->hold)) &&
           (stomp->hold.blocked || frame->command == STOMP_SEND ||
            (frame->command == STOMP_COMMIT && stomp_commit_publishes(stomp, frame)));
}

static bool hold_frame(struct stomp_connection *stomp, struct stomp_frame *frame, struct slice wire,
                       struct error *error)
{
    bool settles = frame->command == STOMP_ACK || frame->command == STOMP_NACK;
    stomp->holds_acks |= settles && frame->known[STOMP_TRANSACTION].data;
    bool goes_ahead = settles && !stomp->holds_acks;
    if (!goes_ahead || frame->known[STOMP_RECEIPT].data)
        hold_add(&stomp->hold, wire);
    return !goes_ahead || stomp_settle(stomp, frame, error);
}

/* Bodies */

struct piece {
    struct slice body;
    bool is_last; /* the frame's NUL follows it, and has been taken too */
};

/* Takes what there is of a body, of which `received` bytes came earlier. */
static inline bool take_piece(struct slice *rest, int64_t content_length, uint64_t received,
                              struct piece *piece, struct error *error)
{
    if (content_length < 0) {
        piece->is_last = slice_cut(rest, '\0', &piece->body);
        return true;
    }
    uint64_t missing = (uint64_t)content_length - received;
    *piece = (struct piece){slice_of(rest->data, min_u64(rest->length, missing)), rest->length > missing};
    if (unlikely(piece->is_last && rest->data[missing] != '\0'))
        return error_set(error, ERROR_INVALID,
                         "no NUL follows the %" PRId64 " bytes that content-length announced; "
                         "count bytes, not characters",
                         content_length);
    *rest = slice_after(*rest, piece->body.length + piece->is_last);
    return true;
}

static bool check_body(struct stomp_connection *stomp, const struct stomp_frame *frame, uint64_t length,
                       struct error *error)
{
    if (frame->command == STOMP_SEND)
        return publish_check_size(&stomp->client, length, error);
    return length <= STRAY_BODY_MAX ||
           error_set(error, ERROR_INVALID, "%s must not have a body; end it with an empty line and a NUL",
                     stomp_command_name(frame->command));
}

static bool extend_send(struct stomp_connection *stomp, struct slice *rest, struct piece *piece,
                        struct error *error)
{
    struct stomp_incoming *incoming = &stomp->incoming;
    if (!take_piece(rest, incoming->content_length, incoming->received, piece, error))
        return false;
    incoming->received += piece->body.length;
    if (!publish_check_size(&stomp->client, incoming->received, error))
        return false;
    uint64_t most = incoming->content_length >= 0 ? (uint64_t)incoming->content_length
                                                  : stomp_broker(stomp)->options.max_message_size;
    if (incoming->message)
        incoming->message = message_extend(incoming->message, piece->body, most);
    else
        hold_add(&stomp->hold, slice_of(piece->body.data, piece->body.length + piece->is_last));
    return true;
}

static bool continue_send(struct stomp_connection *stomp, struct stomp_frame *frame, struct slice *rest,
                          struct error *error)
{
    struct stomp_incoming *incoming = &stomp->incoming;
    struct piece piece;
    bool accepted = extend_send(stomp, rest, &piece, error);
    if (accepted && !piece.is_last)
        return true;
    stomp_frame_read(frame, buffer_slice(&incoming->head), 0, stomp->version, error);
    frame->message = incoming->message;
    if (!accepted || (frame->message && !stomp_connection_handle(stomp, frame, error)))
        return false;
    forget_incoming(incoming);
    return true;
}

/* Frames */

/* `wire` is all that there is of the frame, and `piece` of its body. */
static bool accept_frame(struct stomp_connection *stomp, struct stomp_frame *frame, struct slice wire,
                         struct piece piece, struct error *error)
{
    frame->message = NULL;
    if (stomp->phase == STOMP_RUNNING && must_hold(stomp, frame))
        return hold_frame(stomp, frame, wire, error);
    if (frame->command != STOMP_SEND)
        return stomp_connection_handle(stomp, frame, error);
    frame->message = stomp_compose(stomp, frame, piece.body, error);
    if (!frame->message || !piece.is_last)
        return frame->message != NULL;
    bool accepted = stomp_connection_handle(stomp, frame, error);
    message_release(frame->message);
    return accepted;
}

/* Takes nothing from `rest` if the frame must wait for more. */
static bool begin_frame(struct stomp_connection *stomp, struct stomp_frame *frame, struct slice *rest,
                        struct error *error)
{
    struct stomp_incoming *incoming = &stomp->incoming;
    enum stomp_head_status status = stomp_frame_read(frame, *rest, incoming->searched, stomp->version, error);
    incoming->searched = status == STOMP_HEAD_PARTIAL ? rest->length : 0;
    if (status != STOMP_HEAD_WHOLE)
        return status == STOMP_HEAD_PARTIAL;
    if (unlikely(stomp->phase != STOMP_RUNNING) && frame->command != STOMP_CONNECT &&
        frame->command != STOMP_STOMP)
        return error_set(error, ERROR_INVALID, "%s came before CONNECT", stomp_command_name(frame->command));

    int64_t length = -1;
    struct slice after = slice_after(*rest, frame->head.length);
    struct piece piece;
    if (!stomp_read_number(frame->known[STOMP_CONTENT_LENGTH], "content-length", INT64_MAX, &length, error) ||
        !take_piece(&after, length, 0, &piece, error) ||
        !check_body(stomp, frame, length < 0 ? piece.body.length : (uint64_t)length, error))
        return false;
    if (!piece.is_last && frame->command != STOMP_SEND)
        return true;
    if (!accept_frame(stomp, frame, slice_of(rest->data, rest->length - after.length), piece, error))
        return false;
    if (!piece.is_last) {
        *incoming = (struct stomp_incoming){
            .content_length = length, .received = piece.body.length, .message = frame->message};
        buffer_append(&incoming->head, frame->head);
    }
    *rest = after;
    return true;
}

/* Line ends between frames are heart-beats. Some clients also end a frame with two NULs. */
static bool skip_to_frame(const struct stomp_connection *stomp, struct slice *rest)
{
    while (rest->length && (rest->data[0] == '\n' || rest->data[0] == '\r' ||
                            (rest->data[0] == '\0' && stomp->phase == STOMP_RUNNING)))
        *rest = slice_after(*rest, 1);
    return rest->length > 0;
}

size_t stomp_input_receive(struct stomp_connection *stomp, struct slice bytes)
{
    struct stomp_frame frame = {0};
    struct error error;
    struct slice rest = bytes;
    bool accepted = true;
    for (size_t before = 0;
         accepted && rest.length && rest.length != before && connection_is_reading(stomp->connection);) {
        before = rest.length;
        if (unlikely(stomp->incoming.head.length))
            accepted = continue_send(stomp, &frame, &rest, &error);
        else if (skip_to_frame(stomp, &rest))
            accepted = begin_frame(stomp, &frame, &rest, &error);
    }
    if (!accepted) {
        if (stomp->phase == STOMP_AWAITS_CONNECT && frame.command == STOMP_COMMAND_COUNT)
            error_format(&error, ERROR_INVALID, "it speaks %s, but this port is for STOMP",
                         recognise_protocol(bytes));
        stomp_connection_fail(stomp, error.text, frame.known[STOMP_RECEIPT]);
    }
    stomp_frame_free(&frame);
    return bytes.length - rest.length;
}
