/* Dead-lettering: a message that a queue gives up goes on to other queues, with its history in x-death. */
#pragma once

#include "core/queue/reader.h"

/* These numbers are stored. */
enum death {
    DEATH_NONE = 0,
    DEATH_REJECTED = 1,
    DEATH_EXPIRED = 2,
    DEATH_MAX_LENGTH = 3,
    DEATH_DELIVERY_LIMIT = 4,
    DEATH_COUNT,
};

/* As x-death has them. */
extern const char *const death_reasons[DEATH_COUNT];

enum burial {
    BURIAL_DONE,    /* the targets have it, or it was dropped and counted */
    BURIAL_REFUSED, /* a target is full, so none has it */
    BURIAL_NOWHERE, /* it has no target, and must not be dropped */
};

/* Adds a copy to the queue's dead-letter targets. Unless that fails, the caller must take the message out of
 * the queue straight away, so that both are in one record. `durable` is whether it was so in this queue. */
enum burial dead_letter(struct queue *queue, struct message *message, bool durable, enum death death,
                        bool may_drop);

/* The queue that x-dead-letter-queue names, declared now if it is missing. NULL if there is no room for it.
 */
struct queue *dead_letter_queue(struct queue *queue);
