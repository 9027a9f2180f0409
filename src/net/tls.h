/* TLS for one side of one connection. It does no I/O: it is given what came from the socket, and
 * appends what must go there to `out`. An idle one holds no buffers. */
#pragma once

#include <sys/uio.h>

#include "base/buffer.h"
#include "net/tls_context.h"

enum { TLS_RECORD_MAX = 16 * KiB }; /* of plain text */

struct tls;

struct tls *tls_create(const struct tls_context *context);
void tls_destroy(struct tls *tls);

/* Begins the handshake with a server, whose certificate must be for this name or address. */
struct tls *tls_create_client(const struct tls_context *context, const char *server_name, struct buffer *out);

/* Whether the handshake is over, and nothing has failed. */
bool tls_is_running(const struct tls *tls);

/* Takes all of `wire`. `plain` must have room for that and TLS_RECORD_MAX more, and `*length` becomes what
 * was put there. False when the stream has ended, and then `fault` is set unless the peer ended it properly.
 */
bool tls_decrypt(struct tls *tls, struct slice wire, uint8_t *plain, size_t *length, struct buffer *out,
                 struct error *fault);

/* Returns how many bytes it took, at most `most`. That is 0 before the handshake and after a failure. */
size_t tls_encrypt(struct tls *tls, const struct iovec *vectors, size_t count, size_t most,
                   struct buffer *out);

/* Tells the peer that nothing more will be sent. */
void tls_close(struct tls *tls, struct buffer *out);

/* The common name of a verified client certificate. Empty if there is none, or not exactly one. */
struct slice tls_client_name(const struct tls *tls);
