/* A long answer, made a little in each turn of the loop and no faster than the peer reads it.
 * Objects come and go between the steps, so go through them with a walk (base/roster.h) and hold no others.
 */
#pragma once

#include "api/call.h"

/* Embed it, and set the first two members. */
struct producer {
    /* Does a few microseconds of work, such as writing one item. False once it has written the last. */
    bool (*step)(struct producer *producer, struct buffer *out);
    /* The last call, however the answer ends. */
    void (*destroy)(struct producer *producer);

    struct call *call;
    uint64_t steps; /* that have been taken */
    struct call_waiter waiter;
};

/* Answers the call with status 200 and what the producer writes. True. */
bool producer_answer(struct producer *producer, struct call *call, const char *content_type);
