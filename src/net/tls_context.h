/* The certificate, key and policy that TLS connections begin with. OpenSSL starts with the first load. */
#pragma once

#include <openssl/types.h>

#include "base/error.h"
#include "base/slice.h"

/* Fill in the names of the files, which must last, and load it. */
struct tls_context {
    const char *certificate_file; /* PEM, with any intermediates after it */
    const char *key_file;
    const char *client_ca_file; /* empty to ask for no client certificates */
    SSL_CTX *openssl;           /* NULL until it is loaded */
    uint8_t shared_key[32];
};

/* Reads the files, for the connections that begin from now on. If it fails, the context is as it was. */
bool tls_context_load(struct tls_context *context, struct error *error);

/* For the client's side. Each is a PEM file, and may be NULL or empty. */
struct tls_client_files {
    const char *ca_file; /* without it, the system's authorities are trusted */
    const char *certificate_file;
    const char *key_file; /* without it, the key is in the certificate's file */
};

static inline bool tls_file_given(const char *file)
{
    return file && *file;
}

/* Loads a zeroed context for connections to a server. It may be called on any thread. */
bool tls_context_load_client(struct tls_context *context, const struct tls_client_files *files, bool verifies,
                             struct error *error);

/* Loads a zeroed context for both sides, which have no certificates and know each other by a secret.
 * It must stay at its address, and outlive its handshakes. */
bool tls_context_load_shared(struct tls_context *context, struct slice secret, struct error *error);

/* Connections may outlive it. */
void tls_context_free(struct tls_context *context);

/* The first cause of OpenSSL's last failure on this thread, which is then forgotten. */
const char *tls_take_failure(void);
