#include "net/tls_context.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

const char *tls_take_failure(void)
{
    unsigned long code = ERR_peek_error();
    ERR_clear_error();
    const char *reason =
        ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    return reason ? reason : "an unknown failure";
}

static bool explain(struct error *error, const char *flag, const char *file, const char *wanted)
{
    return error_set(error, ERROR_INVALID, "cannot use %s %s: %s; it must be a PEM file with %s", flag, file,
                     tls_take_failure(), wanted);
}

/* Left to itself, OpenSSL would stop the broker to ask at the terminal. */
static int give_no_passphrase(UNUSED char *passphrase, UNUSED int size, UNUSED int writing,
                              UNUSED void *context)
{
    return -1;
}

static void set_policy(SSL_CTX *openssl)
{
    if (SSL_CTX_get_min_proto_version(openssl) < TLS1_2_VERSION)
        SSL_CTX_set_min_proto_version(openssl, TLS1_2_VERSION);
    SSL_CTX_set_options(openssl,
                        SSL_OP_NO_RENEGOTIATION | SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
    SSL_CTX_set_ciphersuites(openssl,
                             "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256");
    SSL_CTX_set_mode(openssl, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_default_passwd_cb(openssl, give_no_passphrase);
    /* Sessions resume by ticket alone, so they cost no memory here. */
    SSL_CTX_set_session_cache_mode(openssl, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_session_id_context(openssl, (const uint8_t *)"headrace", strlen("headrace"));
}

static bool load_identity(SSL_CTX *openssl, const char *certificate_label, const char *certificate_file,
                          const char *key_label, const char *key_file, struct error *error)
{
    if (SSL_CTX_use_certificate_chain_file(openssl, certificate_file) != 1)
        return explain(error, certificate_label, certificate_file,
                       "the certificate and then any intermediates");
    if (SSL_CTX_use_PrivateKey_file(openssl, key_file, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(openssl) != 1)
        return explain(error, key_label, key_file, "the key of that certificate, without a passphrase");
    return true;
}

static bool load_client_authorities(SSL_CTX *openssl, const char *file, struct error *error)
{
    if (!*file)
        return true;
    STACK_OF(X509_NAME) *names =
        SSL_CTX_load_verify_file(openssl, file) ? SSL_load_client_CA_file(file) : NULL;
    if (!names)
        return explain(error, "--tls-client-ca", file,
                       "the certificates of those who sign clients' certificates");
    SSL_CTX_set_client_CA_list(openssl, names);
    SSL_CTX_set_verify(openssl, SSL_VERIFY_PEER, NULL);
    return true;
}

bool tls_context_load(struct tls_context *context, struct error *error)
{
    ERR_clear_error();
    SSL_CTX *openssl = SSL_CTX_new(TLS_server_method());
    if (!openssl)
        return error_set(error, ERROR_SYSTEM, "cannot start OpenSSL: %s", tls_take_failure());
    set_policy(openssl);
    if (!load_identity(openssl, "--tls-cert", context->certificate_file, "--tls-key", context->key_file,
                       error) ||
        !load_client_authorities(openssl, context->client_ca_file, error)) {
        SSL_CTX_free(openssl);
        return false;
    }
    tls_context_free(context);
    context->openssl = openssl;
    return true;
}

static bool load_client_files(SSL_CTX *openssl, const struct tls_client_files *files, struct error *error)
{
    if (!tls_file_given(files->ca_file))
        SSL_CTX_set_default_verify_paths(openssl);
    else if (!SSL_CTX_load_verify_file(openssl, files->ca_file))
        return explain(error, "the CA file", files->ca_file,
                       "the certificate of whoever signed the server's");
    if (!tls_file_given(files->certificate_file))
        return true;
    const char *key_file = tls_file_given(files->key_file) ? files->key_file : files->certificate_file;
    return load_identity(openssl, "the certificate", files->certificate_file, "the key", key_file, error);
}

bool tls_context_load_client(struct tls_context *context, const struct tls_client_files *files, bool verifies,
                             struct error *error)
{
    ERR_clear_error();
    context->openssl = SSL_CTX_new(TLS_client_method());
    if (!context->openssl)
        return error_set(error, ERROR_SYSTEM, "cannot start OpenSSL: %s", tls_take_failure());
    set_policy(context->openssl);
    SSL_CTX_set_verify(context->openssl, verifies ? SSL_VERIFY_PEER : SSL_VERIFY_NONE, NULL);
    if (load_client_files(context->openssl, files, error))
        return true;
    tls_context_free(context);
    return false;
}

static unsigned give_shared_key(SSL *openssl, UNUSED const char *identity, uint8_t *key, unsigned most)
{
    const struct tls_context *context = SSL_CTX_get_app_data(SSL_get_SSL_CTX(openssl));
    assert(most >= sizeof context->shared_key);
    memcpy(key, context->shared_key, sizeof context->shared_key);
    return sizeof context->shared_key;
}

static unsigned offer_shared_key(SSL *openssl, UNUSED const char *hint, char *identity,
                                 unsigned identity_most, uint8_t *key, unsigned most)
{
    snprintf(identity, identity_most, "headrace");
    return give_shared_key(openssl, identity, key, most);
}

/* With nobody to trust, a server that shows a certificate instead of the key is refused. */
bool tls_context_load_shared(struct tls_context *context, struct slice secret, struct error *error)
{
    enum { ITERATIONS = 20000 };
    static const uint8_t salt[] = "headrace cluster";
    context->openssl = SSL_CTX_new(TLS_method());
    if (!context->openssl ||
        !PKCS5_PBKDF2_HMAC(slice_chars(secret), (int)secret.length, salt, sizeof salt, ITERATIONS,
                           EVP_sha256(), sizeof context->shared_key, context->shared_key))
        return error_set(error, ERROR_SYSTEM, "cannot start OpenSSL: %s", tls_take_failure());
    set_policy(context->openssl);
    SSL_CTX_set_min_proto_version(context->openssl, TLS1_3_VERSION);
    SSL_CTX_set_num_tickets(context->openssl, 0);
    SSL_CTX_set_verify(context->openssl, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_app_data(context->openssl, context);
    SSL_CTX_set_psk_server_callback(context->openssl, give_shared_key);
    SSL_CTX_set_psk_client_callback(context->openssl, offer_shared_key);
    return true;
}

void tls_context_free(struct tls_context *context)
{
    SSL_CTX_free(context->openssl);
    context->openssl = NULL;
}
