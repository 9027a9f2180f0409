/* A queue's settings follow from its declared arguments, its policies and its override, and change with them
 * while it runs. An override is what an operator has set on one queue. It is as durable as the queue. */
#pragma once

#include "core/queue/queue.h"

struct override {
    struct object object;
    struct queue *queue;
    struct slice arguments;
    bool pauses;
};

extern const struct object_type override_object_type;

/* Replaces the queue's override. `arguments` are valid fields; with none and no pause, it has no override. */
bool tuning_override(struct queue *queue, struct slice arguments, bool pauses, struct error *error);

/* Works its settings out again and puts them into effect. */
void tuning_apply(struct queue *queue);
