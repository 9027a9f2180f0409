/* MD5, SHA-256 and its HMAC, on contexts that are kept: OpenSSL takes longer to set one up than to use it. */
#pragma once

#include <openssl/types.h>

#include "base/slice.h"

enum { SHA256_SIZE = 32, SIGNING_KEYS_KEPT = 64 };

enum digest_kind { DIGEST_MD5, DIGEST_SHA256, DIGEST_KIND_COUNT };

/* A key that has been derived for signature.c. */
struct signing_key {
    struct slice source; /* its secret and scope */
    uint8_t bytes[SHA256_SIZE];
};

struct sqs_digests {
    EVP_MD *kinds[DIGEST_KIND_COUNT];
    EVP_MD_CTX *contexts[DIGEST_KIND_COUNT];
    EVP_MAC_CTX *hmac;
    struct signing_key keys[SIGNING_KEYS_KEPT];
};

struct hex_digest {
    char text[2 * SHA256_SIZE + 1];
};

/* NULL if OpenSSL is set up to refuse one of them, as it is for FIPS. */
struct sqs_digests *sqs_digests_create(void);

/* Accepts NULL. */
void sqs_digests_free(struct sqs_digests *digests);

struct hex_digest sqs_digest(struct sqs_digests *digests, enum digest_kind kind, struct slice bytes);

/* `out` may be where the key is. */
void sqs_hmac(struct sqs_digests *digests, struct slice key, struct slice bytes, uint8_t out[SHA256_SIZE]);
