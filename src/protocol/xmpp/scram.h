/* The server's side of SCRAM (RFC 5802), without channel binding. It does no input or output. */
#pragma once

#include "base/buffer.h"
#include "core/access/password.h"

/* Set `digest`, and leave the rest zeroed. */
struct scram {
    enum scram_digest digest;
    struct buffer user, identity; /* who logs in, and whom it asks to act as, if it does */
    struct buffer expected;       /* how the client's last message must begin */
    struct buffer transcript;
    struct buffer client_nonce;
};

void scram_free(struct scram *scram);

/* Reads the client's first message. False if it is malformed. */
bool scram_begin(struct scram *scram, struct slice message);

void scram_challenge(struct scram *scram, const struct password *password, struct slice nonce,
                     struct buffer *out);

/* Whether the client's last message proves the password. If so, `out` gets the server's own proof. */
bool scram_finish(struct scram *scram, const struct password *password, struct slice message,
                  struct buffer *out);
