/* TLS on a connected socket. Sending and receiving behave as send and recv do on one that does not block. */
#pragma once

#include <openssl/types.h>
#include <stdint.h>
#include <sys/types.h>

/* Waits for the handshake, and is NULL if that fails. The certificate is not checked. */
SSL *tls_connect(int socket);

ssize_t tls_send(SSL *tls, const uint8_t *bytes, size_t length);

/* Takes whole records only, so that whatever is left shows in a poll. `room` must hold at least one. */
ssize_t tls_receive(SSL *tls, uint8_t *to, size_t room);
