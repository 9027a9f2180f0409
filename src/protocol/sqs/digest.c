#include "protocol/sqs/digest.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>

#include "base/hex.h"
#include "base/memory.h"

struct sqs_digests *sqs_digests_create(void)
{
    static const char *const names[DIGEST_KIND_COUNT] = {"MD5", "SHA256"};
    struct sqs_digests *digests = memory_new(struct sqs_digests);
    char name[] = "SHA256";
    OSSL_PARAM parameters[] = {OSSL_PARAM_utf8_string(OSSL_MAC_PARAM_DIGEST, name, sizeof name - 1),
                               OSSL_PARAM_END};
    EVP_MAC *hmac = EVP_MAC_fetch(NULL, "HMAC", NULL);
    digests->hmac = hmac ? EVP_MAC_CTX_new(hmac) : NULL;
    EVP_MAC_free(hmac);
    bool ready = digests->hmac && EVP_MAC_CTX_set_params(digests->hmac, parameters);
    for (size_t i = 0; i < DIGEST_KIND_COUNT; i++) {
        digests->kinds[i] = EVP_MD_fetch(NULL, names[i], NULL);
        digests->contexts[i] = EVP_MD_CTX_new();
        ready = ready && digests->kinds[i] && digests->contexts[i];
    }
    if (ready)
        return digests;
    sqs_digests_free(digests);
    return NULL;
}

void sqs_digests_free(struct sqs_digests *digests)
{
    if (!digests)
        return;
    for (size_t i = 0; i < DIGEST_KIND_COUNT; i++) {
        EVP_MD_CTX_free(digests->contexts[i]);
        EVP_MD_free(digests->kinds[i]);
    }
    EVP_MAC_CTX_free(digests->hmac);
    for (size_t i = 0; i < SIGNING_KEYS_KEPT; i++)
        slice_free(&digests->keys[i].source);
    free(digests);
}

struct hex_digest sqs_digest(struct sqs_digests *digests, enum digest_kind kind, struct slice bytes)
{
    EVP_MD_CTX *context = digests->contexts[kind];
    uint8_t value[SHA256_SIZE];
    unsigned length = 0;
    bool done = EVP_DigestInit_ex2(context, digests->kinds[kind], NULL) &&
                EVP_DigestUpdate(context, bytes.data, bytes.length) &&
                EVP_DigestFinal_ex(context, value, &length);
    assert(done);
    struct hex_digest digest;
    hex_put(digest.text, slice_of(value, length));
    return digest;
}

void sqs_hmac(struct sqs_digests *digests, struct slice key, struct slice bytes, uint8_t out[SHA256_SIZE])
{
    bool done = EVP_MAC_init(digests->hmac, key.data, key.length, NULL) &&
                EVP_MAC_update(digests->hmac, bytes.data, bytes.length) &&
                EVP_MAC_final(digests->hmac, out, NULL, SHA256_SIZE);
    assert(done);
}
