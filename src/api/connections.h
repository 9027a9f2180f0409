/* Connections of every protocol, with their channels and consumers. A user who does not monitor the broker
 * sees only its own connections and channels. */
#pragma once

#include "api/call.h"

struct queue;

/* Appends a row for each of the queue's consumers. */
void connections_describe_consumers(const struct call *call, const struct queue *queue, json_t *rows);

/* Whether the call's user may know of this connection. */
bool connections_visible(const struct call *call, const struct client *client);
