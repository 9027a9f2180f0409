/* The key of an encrypted data directory, and sealing with it.
 *
 * The cipher is XAES-256-GCM (c2sp.org/XAES-256-GCM): of a nonce's 24 random bytes, the first 12 derive a key
 * for AES-256-GCM and the others are that one's nonce. One key thus serves for 2^80 blocks, where GCM alone
 * allows 2^32, and there is no counter that a crash, a restored copy or a replica could repeat.
 *
 * A key never changes, so every thread may use it. */
#pragma once

#include "base/random.h"
#include "base/slice.h"

enum { KEY_SIZE = 32, KEY_NONCE_SIZE = 24, KEY_TAG_SIZE = 16 };

struct key;

/* What is stored beside sealed bytes. */
struct seal {
    uint8_t nonce[KEY_NONCE_SIZE];
    uint8_t tag[KEY_TAG_SIZE];
};

/* `name` is for messages, and is copied. Nonces are drawn from a copy of `random`, which must bear being
 * used on all the disk's threads at once. */
struct key *key_create(const uint8_t secret[KEY_SIZE], const char *name, struct random random);

/* Takes NULL too. */
void key_free(struct key *key);

const char *key_name(const struct key *key);

/* Tells keys apart and reveals nothing of them. It is 0 for NULL, and only for that. */
uint64_t key_id(const struct key *key);

/* Encrypts `plain` into `to`. The seal also vouches for `context`, which stays readable. */
struct seal key_seal(struct key *key, struct slice context, struct slice plain, uint8_t *to);

/* Decrypts in place. False if the bytes, the context or the seal are not what key_seal had. */
bool key_unseal(const struct key *key, const struct seal *seal, struct slice context, uint8_t *bytes,
                size_t length);
