/* Access keys, for protocols whose requests are signed. A key stands for one user in one vhost, and goes with
 * either. Checking a signature takes the secret itself, so that is stored as it is, and not as a hash.
 *
 * access_key_check changes nothing, and access_key_put cannot fail. */
#pragma once

#include "core/access/user.h"
#include "core/vhost.h"

enum { ACCESS_KEY_ID_MAX = 128, ACCESS_KEY_SECRET_MIN = 16, ACCESS_KEY_SECRET_MAX = 128 };

/* One that was found is valid until a key is put or deleted. */
struct access_key {
    struct slice id, secret;
    struct user *user;
    struct vhost *vhost;
};

struct access_key_texts {
    char id[21], secret[41];
};

/* A new id and secret, of the lengths and letters that AWS uses. */
struct access_key_texts access_key_generate(struct broker *broker);

bool access_key_find(const struct broker *broker, struct slice id, struct access_key *key);

/* Visits them, oldest first. Begin with `*cursor` NULL. The key in hand may be deleted. */
bool access_key_next(const struct broker *broker, const void **cursor, struct access_key *key);

bool access_key_check(const struct broker *broker, const struct access_key *key, struct error *error);

/* Creates it, or replaces the one that has its id. */
void access_key_put(struct broker *broker, const struct access_key *key);

void access_key_delete(struct broker *broker, struct slice id);

/* Those of a user or a vhost that is about to be deleted. */
void access_key_delete_all(struct broker *broker, const struct object *owner);
