#include "protocol/xmpp/scram.h"

#include <inttypes.h>
#include <openssl/hmac.h>

#include "base/base64.h"

void scram_free(struct scram *scram)
{
    buffer_free(&scram->user);
    buffer_free(&scram->identity);
    buffer_free(&scram->expected);
    buffer_free(&scram->transcript);
    buffer_free(&scram->client_nonce);
}

/* Takes "k=value," off the message. */
static bool take_field(struct slice *message, uint8_t key, struct slice *value)
{
    slice_cut(message, ',', value);
    if (value->length < 3 || value->data[0] != key || value->data[1] != '=')
        return false;
    *value = slice_after(*value, 2);
    return true;
}

static bool take_name(struct slice *message, uint8_t key, struct buffer *name)
{
    struct slice rest;
    if (!take_field(message, key, &rest))
        return false;
    while (rest.length) {
        struct slice plain;
        bool has_escape = slice_cut(&rest, '=', &plain);
        buffer_append(name, plain);
        if (!has_escape)
            break;
        if (!slice_starts_with(rest, SLICE("2C")) && !slice_starts_with(rest, SLICE("3D")))
            return false;
        buffer_u8(name, rest.data[0] == '2' ? ',' : '=');
        rest = slice_after(rest, 2);
    }
    return true;
}

bool scram_begin(struct scram *scram, struct slice message)
{
    struct slice rest = message;
    struct slice binding, identity, nonce;
    if (!slice_cut(&rest, ',', &binding) || !(slice_is(binding, "n") || slice_is(binding, "y")) ||
        !slice_cut(&rest, ',', &identity) ||
        (identity.length && !take_name(&identity, 'a', &scram->identity)))
        return false;
    buffer_append(&scram->expected, SLICE("c="));
    base64_encode(&scram->expected, slice_of(message.data, message.length - rest.length));
    buffer_append(&scram->transcript, rest);
    if (!take_name(&rest, 'n', &scram->user) || !take_field(&rest, 'r', &nonce))
        return false;
    buffer_append(&scram->client_nonce, nonce);
    return true;
}

void scram_challenge(struct scram *scram, const struct password *password, struct slice nonce,
                     struct buffer *out)
{
    struct scram_verifier verifier = password_verifier(password, scram->digest);
    buffer_append(out, SLICE("r="));
    buffer_append(out, buffer_slice(&scram->client_nonce));
    buffer_append(out, nonce);
    buffer_u8(out, ',');
    buffer_u8(&scram->expected, ',');
    buffer_append(&scram->expected, buffer_slice(out));
    buffer_append(out, SLICE("s="));
    base64_encode(out, verifier.salt);
    buffer_printf(out, ",i=%" PRIu32, verifier.iterations);
    buffer_u8(&scram->transcript, ',');
    buffer_append(&scram->transcript, buffer_slice(out));
}

static const EVP_MD *digest_of(const struct scram *scram)
{
    return scram->digest == SCRAM_SHA1 ? EVP_sha1() : EVP_sha256();
}

static bool sign_transcript(const struct scram *scram, struct slice key, uint8_t *signature)
{
    return HMAC(digest_of(scram), key.data, (int)key.length, scram->transcript.data, scram->transcript.length,
                signature, NULL) != NULL;
}

static bool is_proof(const struct scram *scram, struct slice stored_key, struct slice proof)
{
    uint8_t client_key[EVP_MAX_MD_SIZE];
    uint8_t hashed[EVP_MAX_MD_SIZE];
    if (proof.length != stored_key.length || !sign_transcript(scram, stored_key, client_key))
        return false;
    for (size_t i = 0; i < proof.length; i++)
        client_key[i] ^= proof.data[i];
    bool is_right = EVP_Digest(client_key, proof.length, hashed, NULL, digest_of(scram), NULL) &&
                    CRYPTO_memcmp(hashed, stored_key.data, proof.length) == 0;
    explicit_bzero(client_key, sizeof client_key);
    return is_right;
}

bool scram_finish(struct scram *scram, const struct password *password, struct slice message,
                  struct buffer *out)
{
    if (!slice_starts_with(message, buffer_slice(&scram->expected)))
        return false;
    const uint8_t *last_comma = memrchr(message.data, ',', message.length);
    struct slice signed_part = slice_of(message.data, (size_t)(last_comma - message.data));
    struct slice rest = slice_after(message, signed_part.length + 1);
    buffer_u8(&scram->transcript, ',');
    buffer_append(&scram->transcript, signed_part);

    struct scram_verifier verifier = password_verifier(password, scram->digest);
    struct slice encoded;
    struct buffer proof = {0};
    uint8_t signature[EVP_MAX_MD_SIZE];
    bool passed = take_field(&rest, 'p', &encoded) && base64_decode(&proof, encoded) &&
                  is_proof(scram, verifier.stored_key, buffer_slice(&proof)) &&
                  sign_transcript(scram, verifier.server_key, signature);
    buffer_free(&proof);
    if (passed) {
        buffer_append(out, SLICE("v="));
        base64_encode(out, slice_of(signature, verifier.server_key.length));
    }
    return passed;
}
