#include "load/tls.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/ssl.h>
#include <signal.h>

SSL *tls_connect(int socket)
{
    signal(SIGPIPE, SIG_IGN);
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL *tls = SSL_new(context);
    SSL_CTX_free(context);
    SSL_set_mode(tls, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    SSL_set_fd(tls, socket);
    return SSL_connect(tls) == 1 && fcntl(socket, F_SETFL, O_NONBLOCK) == 0 ? tls : NULL;
}

static ssize_t outcome(const SSL *tls, size_t total)
{
    if (total)
        return (ssize_t)total;
    int status = SSL_get_error(tls, 0);
    errno = status == SSL_ERROR_WANT_READ || status == SSL_ERROR_WANT_WRITE ? EAGAIN : ECONNRESET;
    return -1;
}

ssize_t tls_send(SSL *tls, const uint8_t *bytes, size_t length)
{
    size_t total = 0;
    for (size_t count; total < length && SSL_write_ex(tls, bytes + total, length - total, &count);)
        total += count;
    return outcome(tls, total);
}

ssize_t tls_receive(SSL *tls, uint8_t *to, size_t room)
{
    size_t total = 0;
    for (size_t count;
         room - total >= SSL3_RT_MAX_PLAIN_LENGTH && SSL_read_ex(tls, to + total, room - total, &count);)
        total += count;
    return outcome(tls, total);
}
