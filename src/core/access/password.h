/* What is kept of a password. Plain data, and these functions may be called on any thread.
 *
 *     SCRAM:            iterations (4, big-endian)  salt (16)
 *                       for SHA-256: StoredKey (32)  ServerKey (32)    for SHA-1: the same (20 each)
 *     RabbitMQ's three: salt (4)  the digest of salt and password */
#pragma once

#include "base/error.h"
#include "base/random.h"
#include "base/slice.h"

enum { PASSWORD_LENGTH_MAX = 4096, PASSWORD_HASH_MAX = 124 };

/* These numbers are stored. */
enum password_scheme {
    PASSWORD_NONE = 0, /* no password logs in */
    PASSWORD_SCRAM = 1,
    PASSWORD_RABBIT_SHA256 = 2,
    PASSWORD_RABBIT_SHA512 = 3,
    PASSWORD_RABBIT_MD5 = 4,
    PASSWORD_SCHEME_COUNT,
};

struct password {
    enum password_scheme scheme;
    uint8_t hash[PASSWORD_HASH_MAX];
};

/* The password "guest". */
extern const struct password password_of_guest;

/* Whether it can be a new password: ERROR_INVALID or ERROR_LIMIT. */
bool password_check_text(struct slice text, struct error *error);

/* A SCRAM password with a new salt, which password_derive must complete. */
struct password password_salted(struct random *random);

/* Both take milliseconds, so they are for a worker: see hashing.h. A wrong password takes as long under
 * any scheme as under SCRAM. */
void password_derive(struct password *password, struct slice text);
bool password_verify(const struct password *password, struct slice text);

bool password_equal(const struct password *a, const struct password *b);

/* As definitions have them: `hashing_algorithm`, and `password_hash` without its base64. */
const char *password_scheme_name(enum password_scheme scheme);
bool password_scheme_parse(struct slice name, enum password_scheme *scheme, struct error *error);
struct slice password_hash(const struct password *password);

/* An empty hash makes a password of PASSWORD_NONE. ERROR_INVALID if it does not fit the scheme. */
bool password_import(struct password *password, enum password_scheme scheme, struct slice hash,
                     struct error *error);

enum scram_digest { SCRAM_SHA256, SCRAM_SHA1 };

/* What a server needs for the exchange of RFC 5802. It points into the password. */
struct scram_verifier {
    uint32_t iterations;
    struct slice salt, stored_key, server_key;
};

/* For a password of PASSWORD_SCRAM. */
struct scram_verifier password_verifier(const struct password *password, enum scram_digest digest);
