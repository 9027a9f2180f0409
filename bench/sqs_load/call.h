/* One keep-alive connection that makes SQS calls in the JSON protocol, each signed afresh as guest.
 * Whatever goes wrong ends the process. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { CALL_BYTES_MAX = 64 * 1024 };

struct call {
    int socket;
    size_t length;
    char answer[CALL_BYTES_MAX];
};

void call_connect(struct call *call, uint16_t port);

void call_send(struct call *call, const char *action, const char *body);

/* Reads once. Returns the answer's body when it is whole, and NULL until then. Its status is 200. */
const char *call_read(struct call *call);
