/* The reply address of one attempt at one command. It says what it is for, and is signed with the workflow's
 * secret, so nothing need be kept to recognise it, and a worker cannot make one from another. */
#pragma once

#include "bus/workflow/run.h"

enum { ADDRESS_SECRET_SIZE = 32, ADDRESS_LENGTH = 76 };

/* A workflow's tag and a run's number have 48 bits each. */
#define ADDRESS_NUMBER_END ((uint64_t)1 << 48)

struct addressee {
    uint64_t tag, run;
    struct command_id command;
};

struct reply_address {
    char text[ADDRESS_LENGTH + 1];
};

struct reply_address address_make(const struct addressee *addressee, const uint8_t *secret);

/* What a name claims to be for. False if it has not even the form of an address. */
bool address_read(struct slice name, struct addressee *addressee);

/* Whether the name that was read as `addressee` is true. */
bool address_verify(struct slice name, const struct addressee *addressee, const uint8_t *secret);
