/* Where a message goes that a flow cannot handle: to its source queue's dead-letter target, or else to a
 * queue named after the definition. It goes as it came, with the headers x-route and x-route-error. */
#pragma once

#include "bus/route/endpoint.h"

struct failure_queue_name {
    char text[256];
};

/* As in "legacy.failed". */
struct failure_queue_name failure_queue_name(struct slice definition_name);

/* `source` may be NULL. It fails, and has done nothing, if there is no room for the message anywhere. */
bool failure_store(struct definition *definition, struct queue *source, const struct offer *offer,
                   const struct error *cause, struct error *error);
