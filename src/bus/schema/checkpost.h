/* The inspector (core/inspection.h) of a vhost that has schemas. It is there for as long as one of them is.
 * It knows exchanges and queues by name, so they may come and go. */
#pragma once

#include "bus/schema/validator.h"
#include "core/vhost.h"

/* Embed it, fill in the first part, and keep what it points to until it is removed. */
struct schema {
    struct vhost *vhost;
    struct slice name;
    struct validator *validator;
    bool is_on_exchange;
    struct slice target;        /* the name of that exchange or queue */
    struct slice key;           /* a topic pattern */
    struct slice invalid_queue; /* without data, what does not fit is refused */

    uint64_t passed, refused, diverted;
    struct error last_fault;

    /* The checkpost's own. */
    uint64_t mark; /* random: a clearance is the sum of these */
    uint64_t stamp;
    struct filing {
        struct link link;
        struct topic_node *node;
        struct schema *schema;
    } filings[2]; /* under its key as a dotted pattern and, if it has a slash, as a slashed one */
};

void checkpost_add(struct schema *schema);
void checkpost_remove(struct schema *schema);
