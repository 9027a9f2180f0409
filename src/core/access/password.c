#include "core/access/password.h"

#include <openssl/hmac.h>
#include <openssl/md5.h>
#include <openssl/sha.h>

#include "base/input.h"
#include "base/put.h"

enum {
    ITERATIONS = 4096,
    ITERATIONS_MAX = 1000000,
    SALT_AT = sizeof(uint32_t),
    SALT_SIZE = 16,
    SHA256_KEYS_AT = SALT_AT + SALT_SIZE,
    SHA1_KEYS_AT = SHA256_KEYS_AT + 2 * SHA256_DIGEST_LENGTH,
    SCRAM_SIZE = SHA1_KEYS_AT + 2 * SHA_DIGEST_LENGTH,
    RABBIT_SALT_SIZE = 4,
};

static const struct {
    const char *name;
    size_t size;
    const EVP_MD *(*digest)(void);
} schemes[PASSWORD_SCHEME_COUNT] = {
    [PASSWORD_NONE] = {"rabbit_password_hashing_sha256", 0, NULL},
    [PASSWORD_SCRAM] = {"headrace_password_hashing_scram", SCRAM_SIZE, NULL},
    [PASSWORD_RABBIT_SHA256] = {"rabbit_password_hashing_sha256", RABBIT_SALT_SIZE + SHA256_DIGEST_LENGTH,
                                EVP_sha256},
    [PASSWORD_RABBIT_SHA512] = {"rabbit_password_hashing_sha512", RABBIT_SALT_SIZE + SHA512_DIGEST_LENGTH,
                                EVP_sha512},
    [PASSWORD_RABBIT_MD5] = {"rabbit_password_hashing_md5", RABBIT_SALT_SIZE + MD5_DIGEST_LENGTH, EVP_md5},
};

static const struct {
    size_t keys_at, key_size;
    const EVP_MD *(*digest)(void);
} scram_digests[] = {
    [SCRAM_SHA256] = {SHA256_KEYS_AT, SHA256_DIGEST_LENGTH, EVP_sha256},
    [SCRAM_SHA1] = {SHA1_KEYS_AT, SHA_DIGEST_LENGTH, EVP_sha1},
};

/* Worked out beforehand, so that a new broker starts without hashing. It is no secret, so its salt is zeros.
 */
const struct password password_of_guest = {
    PASSWORD_SCRAM,
    {0x00, 0x00, 0x10, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00,
     0x00, 0x00, 0x00, 0x00, 0x05, 0xae, 0x52, 0xae, 0x50, 0x14, 0x7c, 0xdd, 0xfc, 0x60, 0x58, 0x74,
     0xb6, 0xa9, 0x5c, 0x64, 0x80, 0x4d, 0x5b, 0x3a, 0x0b, 0x62, 0x37, 0x99, 0x84, 0xf3, 0x27, 0x69,
     0xef, 0xcf, 0x84, 0x1e, 0xa8, 0x55, 0xd1, 0x2b, 0x85, 0xca, 0x28, 0x28, 0xed, 0x1c, 0x39, 0x43,
     0x05, 0xf6, 0xe7, 0x65, 0x9b, 0x25, 0x3c, 0xe3, 0xdf, 0x71, 0x61, 0x0f, 0x0a, 0x6b, 0xc6, 0xba,
     0x06, 0xf7, 0xe6, 0xfb, 0x01, 0xf7, 0x42, 0xa1, 0x00, 0x49, 0xbe, 0x9b, 0x50, 0x68, 0xbd, 0x4f,
     0xc5, 0xe7, 0x71, 0xae, 0xfb, 0xb7, 0x99, 0x9e, 0x24, 0x69, 0x35, 0x94, 0xe5, 0x65, 0x02, 0xb2,
     0x4c, 0x81, 0xe2, 0x18, 0x8d, 0x3d, 0x5c, 0xe7, 0x77, 0x11, 0x05, 0xba}};

bool password_check_text(struct slice text, struct error *error)
{
    if (!text.length)
        return error_set(error, ERROR_INVALID, "a password cannot be empty");
    return text.length <= PASSWORD_LENGTH_MAX ||
           error_set(error, ERROR_LIMIT, "a password may have at most %d bytes", PASSWORD_LENGTH_MAX);
}

struct password password_salted(struct random *random)
{
    struct password password = {.scheme = PASSWORD_SCRAM};
    uint8_t *salt = put_be32(password.hash, ITERATIONS);
    for (size_t i = 0; i < SALT_SIZE; i += sizeof(uint64_t))
        put_le64(salt + i, random_next(random));
    return password;
}

struct scram_verifier password_verifier(const struct password *password, enum scram_digest digest)
{
    const uint8_t *keys = password->hash + scram_digests[digest].keys_at;
    size_t size = scram_digests[digest].key_size;
    struct input in = input_of(password_hash(password));
    return (struct scram_verifier){input_be32(&in), slice_of(password->hash + SALT_AT, SALT_SIZE),
                                   slice_of(keys, size), slice_of(keys + size, size)};
}

static bool sign(const EVP_MD *digest, const uint8_t *key, struct slice text, uint8_t *out)
{
    return HMAC(digest, key, EVP_MD_get_size(digest), text.data, text.length, out, NULL) != NULL;
}

static void derive_keys(struct password *password, enum scram_digest which, struct slice text)
{
    const EVP_MD *digest = scram_digests[which].digest();
    size_t size = scram_digests[which].key_size;
    uint8_t *keys = password->hash + scram_digests[which].keys_at;
    struct scram_verifier verifier = password_verifier(password, which);
    uint8_t salted[EVP_MAX_MD_SIZE];
    uint8_t client_key[EVP_MAX_MD_SIZE];
    bool derived = PKCS5_PBKDF2_HMAC(slice_chars(text), (int)text.length, verifier.salt.data, SALT_SIZE,
                                     (int)verifier.iterations, digest, (int)size, salted) &&
                   sign(digest, salted, SLICE("Client Key"), client_key) &&
                   EVP_Digest(client_key, size, keys, NULL, digest, NULL) &&
                   sign(digest, salted, SLICE("Server Key"), keys + size);
    assert(derived);
    explicit_bzero(salted, sizeof salted);
    explicit_bzero(client_key, sizeof client_key);
}

void password_derive(struct password *password, struct slice text)
{
    derive_keys(password, SCRAM_SHA256, text);
    derive_keys(password, SCRAM_SHA1, text);
}

static bool verify_scram(const struct password *password, struct slice text)
{
    struct password tried = *password;
    derive_keys(&tried, SCRAM_SHA256, text);
    return password_equal(&tried, password);
}

static bool verify_rabbit(const struct password *password, struct slice text)
{
    struct password tried = *password;
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool hashed = EVP_DigestInit(context, schemes[password->scheme].digest()) &&
                  EVP_DigestUpdate(context, password->hash, RABBIT_SALT_SIZE) &&
                  EVP_DigestUpdate(context, text.data, text.length) &&
                  EVP_DigestFinal(context, tried.hash + RABBIT_SALT_SIZE, NULL);
    EVP_MD_CTX_free(context);
    return hashed && password_equal(&tried, password);
}

bool password_verify(const struct password *password, struct slice text)
{
    if (password->scheme == PASSWORD_SCRAM)
        return verify_scram(password, text);
    if (password->scheme != PASSWORD_NONE && verify_rabbit(password, text))
        return true;
    verify_scram(&password_of_guest, text); /* only for the time that it takes */
    return false;
}

bool password_equal(const struct password *a, const struct password *b)
{
    return a->scheme == b->scheme && CRYPTO_memcmp(a->hash, b->hash, schemes[a->scheme].size) == 0;
}

const char *password_scheme_name(enum password_scheme scheme)
{
    return schemes[scheme].name;
}

bool password_scheme_parse(struct slice name, enum password_scheme *scheme, struct error *error)
{
    for (*scheme = PASSWORD_SCRAM; *scheme < PASSWORD_SCHEME_COUNT; ++*scheme) {
        if (slice_is(name, schemes[*scheme].name))
            return true;
    }
    return error_set(
        error, ERROR_INVALID,
        "hashing_algorithm must be rabbit_password_hashing_sha256, _sha512 or _md5, or %s, not '%.*s'",
        schemes[PASSWORD_SCRAM].name, SLICE_ARGS(name));
}

struct slice password_hash(const struct password *password)
{
    return slice_of(password->hash, schemes[password->scheme].size);
}

bool password_import(struct password *password, enum password_scheme scheme, struct slice hash,
                     struct error *error)
{
    *password = (struct password){.scheme = hash.length ? scheme : PASSWORD_NONE};
    if (hash.length != schemes[password->scheme].size)
        return error_set(error, ERROR_INVALID,
                         "password_hash has %zu bytes, but one of %s has %zu; check hashing_algorithm",
                         hash.length, schemes[scheme].name, schemes[scheme].size);
    slice_put(password->hash, hash);
    if (password->scheme != PASSWORD_SCRAM)
        return true;
    uint32_t iterations = password_verifier(password, SCRAM_SHA256).iterations;
    return (iterations >= 1 && iterations <= ITERATIONS_MAX) ||
           error_set(error, ERROR_INVALID, "password_hash must have from 1 to %d iterations", ITERATIONS_MAX);
}
