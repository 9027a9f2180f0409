/* What a vhost's routes and workflows take messages from and send them to, for the flow map. */
#pragma once

#include "bus/definition.h"

/* It borrows from the broker, so it is good until the handler returns. */
struct wire {
    const struct definition *definition;
    bool is_source;
    /* One of these is its other end. The last is the type of an end beyond the broker, as in "webhook". */
    const struct queue *queue;
    const struct exchange *exchange;
    const char *outside;
    struct slice label; /* a condition, a routing key or a step's name */
    bool is_counted;
    uint64_t messages;
};

struct wiring {
    ARRAY_OF(struct wire) wires; /* the caller frees their `items` */
};

/* The first few thousand. */
struct wiring wiring_of(const struct vhost *vhost);
