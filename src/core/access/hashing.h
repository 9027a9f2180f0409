/* Hashes new passwords off the broker's thread, one at a time, so that logins get their turns in between. */
#pragma once

#include "core/access/password.h"
#include "core/broker.h"

struct hashing;

struct hashing *hashing_create(struct broker *broker);

/* Copies the text, which password_check_text has passed. The result is complete once `done` is called, and
 * lasts until hashing_free. If the text turns out to be the `current` password, which may be NULL, the result
 * equals that: so to give a user the same password again changes nothing. */
const struct password *hashing_add(struct hashing *hashing, struct slice text,
                                   const struct password *current);

/* False if nothing was added. Otherwise `done` is called once, later. */
bool hashing_start(struct hashing *hashing, void (*done)(void *context), void *context);

/* Does the work here and now instead, for a broker that is not serving yet. */
void hashing_run(struct hashing *hashing);

/* At any time, also from `done`, which is not called afterwards. Accepts NULL. */
void hashing_free(struct hashing *hashing);
