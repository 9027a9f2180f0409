/* Logins, behind client_log_in.
 *
 * A password that was right before is known by a quick hash. Any other waits for the worker, in one of many
 * lines that take turns; a host's attempts go into only a few of them. A refusal comes a fixed time after the
 * attempt, whatever its cause. A host that keeps guessing at one user's password loses the quick way for that
 * user, so that it can guess no faster than the worker hashes. */
#pragma once

#include "core/access/password.h"
#include "core/client.h"

enum { LOGIN_REFUSAL_MS = 500, LOGIN_LINE_MAX = 1024 };

/* As client_log_in, for a challenge that the adapter has judged itself, such as SCRAM's. It `passed` against
 * `password`, which must still be the user's. The password in the credentials is not read. */
bool login_after_challenge(struct client *client, const struct credentials *credentials,
                           const struct password *password, bool passed, client_login_fn *answer);

/* The client will not be answered. */
void login_cancel(struct client *client);

/* Accepts NULL. */
void logins_free(struct logins *logins);
