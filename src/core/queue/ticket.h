/* A ticket lets whoever added a message to a queue take it back, also after a restart, and without reading
 * it from the disk. */
#pragma once

#include "core/queue/queue.h"

/* Zeroed, it is for no message. */
struct ticket {
    uint64_t queue_id;
    place_t place;
    uint32_t body_length;
};

/* As queue_add, for a persistent message without a group or a priority. Nothing can be taken back from a
 * stream or a transient queue, so their tickets are zeroed. */
struct ticket ticket_add(struct queue *queue, struct message *message);

/* Removes the message, in the open record, unless a consumer has it now. True only if it was still there and
 * has certainly never been delivered. */
bool ticket_withdraw(struct broker *broker, const struct ticket *ticket);
