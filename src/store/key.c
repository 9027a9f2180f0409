#include "store/key.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>

#include "base/input.h"
#include "base/memory.h"
#include "base/put.h"

enum { AES_BLOCK = 16, DERIVING_SIZE = 12 /* of the nonce */ };

struct key {
    uint8_t secret[KEY_SIZE];
    uint8_t mask[AES_BLOCK]; /* CMAC's subkey K1 */
    uint64_t id;
    EVP_CIPHER *ecb, *gcm; /* looking them up costs more than sealing a small block */
    struct random random;
    struct slice name;
};

/* These calls fail only for want of memory, or of AES. */
static void must(bool succeeded)
{
    if (!succeeded)
        abort();
}

static void encrypt_blocks(const struct key *key, EVP_CIPHER_CTX *cipher, uint8_t *blocks, int length)
{
    must(cipher && EVP_EncryptInit_ex2(cipher, key->ecb, key->secret, NULL, NULL) &&
         EVP_EncryptUpdate(cipher, blocks, &length, blocks, length));
}

/* The encryption of zeros, doubled in GF(2^128). */
static void make_mask(struct key *key)
{
    uint8_t *mask = key->mask;
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    encrypt_blocks(key, cipher, mask, AES_BLOCK);
    EVP_CIPHER_CTX_free(cipher);
    uint8_t carry = (uint8_t)((mask[0] >> 7) * 0x87);
    for (size_t i = 0; i + 1 < AES_BLOCK; i++)
        mask[i] = (uint8_t)(mask[i] << 1 | mask[i + 1] >> 7);
    mask[AES_BLOCK - 1] = (uint8_t)(mask[AES_BLOCK - 1] << 1 ^ carry);
}

static uint64_t make_id(const uint8_t secret[KEY_SIZE])
{
    struct slice label = SLICE("headrace key id");
    uint8_t digest[EVP_MAX_MD_SIZE];
    must(HMAC(EVP_sha256(), secret, KEY_SIZE, label.data, label.length, digest, NULL));
    struct input in = input_of(slice_of(digest, sizeof(uint64_t)));
    return input_le64(&in) | 1;
}

struct key *key_create(const uint8_t secret[KEY_SIZE], const char *name, struct random random)
{
    struct key *key = memory_new(struct key);
    memcpy(key->secret, secret, KEY_SIZE);
    key->id = make_id(secret);
    key->ecb = EVP_CIPHER_fetch(NULL, "AES-256-ECB", NULL);
    key->gcm = EVP_CIPHER_fetch(NULL, "AES-256-GCM", NULL);
    key->random = random;
    key->name = slice_copy(slice_of_string(name));
    must(key->ecb && key->gcm);
    make_mask(key);
    return key;
}

void key_free(struct key *key)
{
    if (!key)
        return;
    EVP_CIPHER_free(key->ecb);
    EVP_CIPHER_free(key->gcm);
    slice_free(&key->name);
    explicit_bzero(key, sizeof *key);
    free(key);
}

const char *key_name(const struct key *key)
{
    return (const char *)key->name.data;
}

uint64_t key_id(const struct key *key)
{
    return key ? key->id : 0;
}

/* GCM under the nonce's own key, having taken in the context. That key is NIST SP 800-108's counter mode
 * with CMAC, of the label "X". */
static EVP_CIPHER_CTX *begin(const struct key *key, const uint8_t *nonce, struct slice context, bool seals)
{
    uint8_t derived[KEY_SIZE] = {0, 1, 'X', [AES_BLOCK] = 0, 2, 'X'};
    memcpy(derived + AES_BLOCK - DERIVING_SIZE, nonce, DERIVING_SIZE);
    memcpy(derived + KEY_SIZE - DERIVING_SIZE, nonce, DERIVING_SIZE);
    for (size_t i = 0; i < KEY_SIZE; i++)
        derived[i] ^= key->mask[i % AES_BLOCK];
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    encrypt_blocks(key, cipher, derived, KEY_SIZE);
    int count;
    must(EVP_CipherInit_ex2(cipher, key->gcm, derived, nonce + DERIVING_SIZE, seals, NULL) &&
         EVP_CipherUpdate(cipher, NULL, &count, context.data, (int)context.length));
    explicit_bzero(derived, sizeof derived);
    return cipher;
}

struct seal key_seal(struct key *key, struct slice context, struct slice plain, uint8_t *to)
{
    struct seal seal;
    for (size_t i = 0; i < KEY_NONCE_SIZE; i += sizeof(uint64_t))
        put_le64(seal.nonce + i, random_next(&key->random));
    EVP_CIPHER_CTX *cipher = begin(key, seal.nonce, context, true);
    int count;
    must(EVP_CipherUpdate(cipher, to, &count, plain.data, (int)plain.length) &&
         EVP_CipherFinal_ex(cipher, to + plain.length, &count) &&
         EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, KEY_TAG_SIZE, seal.tag));
    EVP_CIPHER_CTX_free(cipher);
    return seal;
}

bool key_unseal(const struct key *key, const struct seal *seal, struct slice context, uint8_t *bytes,
                size_t length)
{
    EVP_CIPHER_CTX *cipher = begin(key, seal->nonce, context, false);
    int count;
    must(EVP_CipherUpdate(cipher, bytes, &count, bytes, (int)length) &&
         EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, KEY_TAG_SIZE, (void *)seal->tag));
    bool genuine = EVP_CipherFinal_ex(cipher, bytes + length, &count) > 0;
    EVP_CIPHER_CTX_free(cipher);
    return genuine;
}
