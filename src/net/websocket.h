/* WebSocket's framing, for the server's side. Messages of any size pass through as a stream of bytes and are
 * never gathered. It does no I/O. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "net/output.h"

struct websocket;

/* `position` is where its first byte will be on the scale of the output's `sent`. With `by_packet`, each
 * packet becomes a message of its own, and a text message if it is UTF-8. Otherwise all messages are binary.
 */
struct websocket *websocket_create(uint64_t position, bool by_packet);
void websocket_destroy(struct websocket *websocket);

/* Replaces frames with their payload, and `*length` with its length. Appends any pongs to `out`.
 * False when the stream has ended, and then `fault` is set if that was for a breach of the protocol. */
bool websocket_decode(struct websocket *websocket, uint8_t *bytes, size_t *length, struct buffer *out,
                      struct error *fault);

void websocket_end_packet(struct websocket *websocket, uint64_t position);

/* Appends frames for the start of what is sendable, and returns how much of it that was: at most `most`. */
size_t websocket_encode(struct websocket *websocket, const struct output *output, size_t most,
                        struct buffer *out);

/* Appends the closing frame. */
void websocket_close(struct websocket *websocket, bool going_away, struct buffer *out);
