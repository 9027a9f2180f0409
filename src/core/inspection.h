/* A vhost may have an inspector, which sees each message that is published there, and may refuse it or divert
 * it. The core does not know by what rules. Dead letters and redriven messages are not shown to it. */
#pragma once

#include "core/routing/router.h"

/* A marked copy of the message, for a queue that takes it in place of some or all of its destinations. */
struct diversion {
    struct queue *queue;
    struct message *message;
};

/* Where a message would go if it were published now. */
struct inspection {
    struct exchange *exchange;
    struct message *message;
    bool is_final; /* it is published right afterwards, so it counts */
    /* 0, or what an earlier inspection of this message left here. It spares the same work the next time. */
    uint64_t clearance;

    struct route route; /* the queues that get it as it is; valid until something is routed again */
    ARRAY_OF(struct diversion) diversions;
    bool is_withheld; /* from an exchange or a queue that it would have reached */
};

/* Embed it. */
struct inspector {
    /* Called with the message just routed. It changes nothing in the broker, and its verdict is the same for
     * as long as the topology is. */
    bool (*inspect)(struct inspector *inspector, struct inspection *inspection, struct error *error);
};

/* Routes the message, and shows it to the inspector if there is one. If that refuses it, there is nothing to
 * free. Whoever wants to know that a publish will succeed asks this, and then the queues for room. */
bool inspection_run(struct inspection *inspection, struct error *error);
void inspection_free(struct inspection *inspection);

/* Only whether it would be refused. `clearance` is as above. */
bool inspection_admits(struct exchange *exchange, struct message *message, uint64_t *clearance,
                       struct error *error);
