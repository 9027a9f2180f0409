/* A queue or an exchange of this broker as a sink. What one message causes is published in two steps, so that
 * all of it happens, in one record, or none of it. */
#pragma once

#include "bus/needs.h"
#include "core/publish.h"

/* It borrows from its settings. */
struct local_sink {
    struct slice vhost;         /* it has no data for the definition's own */
    struct slice exchange, key; /* they have no data where a message keeps its own */
    bool is_queue, is_mandatory;
    struct client client; /* zeroed until it is first used */
};

static inline bool local_sink_is_named(const json_t *settings)
{
    return json_member(settings, "queue") || json_member(settings, "exchange");
}

/* `is_own` is as for flow_check. */
bool local_sink_read(struct local_sink *sink, const json_t *settings, bool is_own, struct error *error);
void local_sink_note_needs(const struct local_sink *sink, struct needs *needs);
void local_sink_close(struct local_sink *sink);

struct staged {
    struct exchange *exchange;
    struct message *message;
    uint64_t clearance; /* see inspection.h */
};

/* Messages that are about to be published. Zeroed, it is empty. */
struct staging {
    ARRAY_OF(struct staged) publishes;
    ARRAY_OF(struct queue *) limited; /* those whose pending counts are in use */
};

enum readiness {
    SINK_READY,
    SINK_BUSY,    /* the disk is behind, for a moment */
    SINK_DOWN,    /* it is full or missing, or there is an alarm: the error says which */
    SINK_REFUSES, /* it will never take this message: the error says why */
};

/* `home` is the definition's vhost. A `durable` message is kept on disk, whatever its delivery mode. */
enum readiness local_sink_stage(struct local_sink *sink, struct vhost *home, const struct message *message,
                                bool durable, struct staging *staging, struct error *error);

/* One of these must follow before anything else changes in the core. Both leave it empty. */
void staging_publish(struct staging *staging, struct broker *broker);
void staging_cancel(struct staging *staging);

void staging_free(struct staging *staging);
