#include "net/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/memory.h"
#include "net/recognise.h"

enum tls_phase { TLS_UNGREETED, TLS_SHAKING_HANDS, TLS_RUNNING, TLS_FAILED };

struct tls {
    SSL *openssl;
    BIO_METHOD *method;
    enum tls_phase phase;
    struct slice client_name;
    struct slice unread; /* these two are what OpenSSL reads and writes */
    struct buffer *out;
};

static int on_read(BIO *bio, char *to, size_t most, size_t *count)
{
    struct tls *tls = BIO_get_data(bio);
    *count = min_u64(most, tls->unread.length);
    BIO_clear_retry_flags(bio);
    if (!*count) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(to, tls->unread.data, *count);
    tls->unread = slice_after(tls->unread, *count);
    return 1;
}

static int on_write(BIO *bio, const char *bytes, size_t length, size_t *count)
{
    struct tls *tls = BIO_get_data(bio);
    buffer_append(tls->out, slice_of(bytes, length));
    *count = length;
    return 1;
}

static long on_control(UNUSED BIO *bio, int command, UNUSED long number, UNUSED void *pointer)
{
    return command == BIO_CTRL_FLUSH;
}

struct tls *tls_create(const struct tls_context *context)
{
    struct tls *tls = memory_new(struct tls);
    tls->openssl = SSL_new(context->openssl);
    tls->method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "wire");
    assert(tls->openssl && tls->method);
    BIO_meth_set_read_ex(tls->method, on_read);
    BIO_meth_set_write_ex(tls->method, on_write);
    BIO_meth_set_ctrl(tls->method, on_control);
    BIO *bio = BIO_new(tls->method);
    assert(bio);
    BIO_set_data(bio, tls);
    SSL_set_bio(tls->openssl, bio, bio);
    SSL_set_accept_state(tls->openssl);
    return tls;
}

struct tls *tls_create_client(const struct tls_context *context, const char *server_name, struct buffer *out)
{
    struct tls *tls = tls_create(context);
    X509_VERIFY_PARAM *checks = SSL_get0_param(tls->openssl);
    if (!X509_VERIFY_PARAM_set1_ip_asc(checks, server_name)) {
        X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
        X509_VERIFY_PARAM_set1_host(checks, server_name, 0);
        SSL_set_tlsext_host_name(tls->openssl, server_name);
    }
    /* OpenSSL takes a shared key for a session without a context, and wants the client's to match. */
    SSL_set_session_id_context(tls->openssl, (const uint8_t *)"", 0);
    tls->phase = TLS_SHAKING_HANDS;
    tls->out = out;
    SSL_set_connect_state(tls->openssl);
    SSL_do_handshake(tls->openssl);
    return tls;
}

bool tls_is_running(const struct tls *tls)
{
    return tls->phase == TLS_RUNNING;
}

void tls_destroy(struct tls *tls)
{
    SSL_free(tls->openssl);
    BIO_meth_free(tls->method);
    slice_free(&tls->client_name);
    free(tls);
}

static struct slice copy_client_name(const SSL *openssl)
{
    const X509 *certificate = SSL_get0_peer_certificate(openssl);
    if (!certificate || SSL_get_verify_result(openssl) != X509_V_OK)
        return (struct slice){0};
    const X509_NAME *subject = X509_get_subject_name(certificate);
    int index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
    if (index < 0 || X509_NAME_get_index_by_NID(subject, NID_commonName, index) >= 0)
        return (struct slice){0};
    uint8_t *text = NULL;
    int length = ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)));
    bool usable = length > 0 && !memchr(text, '\0', (size_t)length);
    struct slice name = usable ? slice_copy(slice_of(text, (size_t)length)) : (struct slice){0};
    OPENSSL_free(text);
    return name;
}

struct slice tls_client_name(const struct tls *tls)
{
    return tls->client_name;
}

static void explain(struct tls *tls, struct error *fault)
{
    const char *cause = tls_take_failure();
    long verdict = SSL_get_verify_result(tls->openssl);
    bool was_judged = verdict != X509_V_OK && verdict != X509_V_ERR_UNSPECIFIED;
    if (was_judged && SSL_get_verify_mode(tls->openssl) != SSL_VERIFY_NONE)
        error_format(fault, ERROR_DENIED, "its certificate is refused: %s%s",
                     X509_verify_cert_error_string(verdict),
                     SSL_is_server(tls->openssl) ? "; see --tls-client-ca" : "");
    else
        error_format(fault, ERROR_INVALID, "%s failed: %s",
                     tls->phase == TLS_RUNNING ? "TLS" : "the TLS handshake", cause);
    tls->phase = TLS_FAILED;
}

bool tls_decrypt(struct tls *tls, struct slice wire, uint8_t *plain, size_t *length, struct buffer *out,
                 struct error *fault)
{
    *length = 0;
    if (tls->phase == TLS_UNGREETED) {
        if (wire.data[0] != SSL3_RT_HANDSHAKE)
            return error_set(fault, ERROR_INVALID, "it speaks %s in plain text, but this port is for TLS",
                             recognise_protocol(wire));
        tls->phase = TLS_SHAKING_HANDS;
    }
    tls->unread = wire;
    tls->out = out;
    ERR_clear_error();
    size_t room = wire.length + TLS_RECORD_MAX;
    for (size_t count; SSL_read_ex(tls->openssl, plain + *length, room - *length, &count);)
        *length += count;
    int status = SSL_get_error(tls->openssl, 0);
    if (tls->phase == TLS_SHAKING_HANDS && (*length || SSL_is_init_finished(tls->openssl))) {
        tls->phase = TLS_RUNNING;
        tls->client_name = copy_client_name(tls->openssl);
    }
    if (status != SSL_ERROR_WANT_READ && status != SSL_ERROR_ZERO_RETURN)
        explain(tls, fault);
    return status == SSL_ERROR_WANT_READ;
}

static void write_records(struct tls *tls, struct slice plain)
{
    size_t count;
    if (plain.length && tls->phase == TLS_RUNNING &&
        !SSL_write_ex(tls->openssl, plain.data, plain.length, &count))
        tls->phase = TLS_FAILED;
}

/* Each record has a fixed cost, so small pieces are put together. Copying a large one would cost more. */
size_t tls_encrypt(struct tls *tls, const struct iovec *vectors, size_t count, size_t most,
                   struct buffer *out)
{
    uint8_t record[TLS_RECORD_MAX];
    size_t filled = 0;
    size_t taken = 0;
    tls->out = out;
    for (size_t i = 0; i < count && taken < most; i++) {
        struct slice piece = slice_of(vectors[i].iov_base, min_u64(vectors[i].iov_len, most - taken));
        taken += piece.length;
        if (piece.length > sizeof record - filled) {
            write_records(tls, slice_of(record, filled));
            filled = 0;
        }
        if (piece.length > sizeof record)
            write_records(tls, piece);
        else
            filled = (size_t)(slice_put(record + filled, piece) - record);
    }
    write_records(tls, slice_of(record, filled));
    return tls->phase == TLS_RUNNING ? taken : 0;
}

void tls_close(struct tls *tls, struct buffer *out)
{
    tls->out = out;
    if (tls->phase == TLS_RUNNING)
        SSL_shutdown(tls->openssl);
}
