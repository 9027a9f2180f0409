/* Where a flow (flow.h) takes messages from, and where it sends them outside the broker. A type of source or
 * sink is a row of a table in endpoint.c, and a definition chooses it by its key: {queue: jobs} is a source
 * of the type "queue". The rest of that object is the type's to read.
 *
 * A source or sink that is down says so, mends itself, and says when it is up. No call here calls back
 * within itself, so each may be made from any callback. No error text may hold a secret. */
#pragma once

#include "bus/bus.h"
#include "core/message/message.h"

struct flow;
struct queue;

/* Sources */

/* One message from a source. */
struct offer {
    struct message *message;   /* the reference is handed over */
    uint64_t tag;              /* for `settle` */
    uint64_t position;         /* it may leave the process once this is durable; 0 for one from outside */
    bool durable;              /* it is to be kept on disk, whatever its delivery mode */
    const struct error *fault; /* not NULL: it is unfit to go on, and fails with this */
};

/* Embed it. The flow fills it in after `open`, so offer nothing from there. */
struct source {
    const struct source_type *type;
    struct flow *flow;
    struct error down; /* its kind is ERROR_NONE while it is up */
};

struct source_type {
    const char *key;

    /* As a kind's `check`, for the object that is "from". It refuses members that it does not know. */
    bool (*check)(const json_t *settings, struct needs *needs, struct error *error);

    /* The settings have been checked, and last until it is closed. It cannot fail, but it may be down. */
    struct source *(*open)(struct definition *definition, const json_t *settings);

    /* Offer messages, now or later, while source_room allows. It is called at the first end of a turn after
     * `open`, and again whenever source_room was 0 and no longer is. */
    void (*resume)(struct source *source);

    /* These messages are done with: the sinks have them, or the queue for failures has. Each tag comes once,
     * in the order of the offers, and only when all that was logged for it is durable. */
    void (*settle)(struct source *source, const uint64_t *tags, size_t count);

    /* May be NULL. Called for each tag before `settle`, within the record that holds what became of the
     * message, so that a source can log there that it must not be offered again after a crash. */
    void (*moved)(struct source *source, uint64_t tag);

    /* Frees it, soon or at once. What is not settled stays at the source, to come again. */
    void (*close)(struct source *source);

    /* Only for a queue of this broker, which is settled in the record that moves the message. May be NULL. */
    struct queue *(*queue)(struct source *source);
};

/* How many more messages the flow wants. What was on its way already may be offered beyond that. */
size_t source_room(const struct source *source);

void source_offer(struct source *source, const struct offer *offer);

/* `error` is NULL when it is up again. The flow logs each change, so repeating oneself does no harm. */
void source_report(struct source *source, const struct error *error);

/* Sinks outside the broker. Those inside are in local_sink.h. */

/* One message on its way to one sink. The flow owns it and the message. */
struct parcel {
    struct message *message;
    struct sink *sink;
    struct trip *trip;
    uint32_t part;     /* from 1, if the steps have made several messages of one; else 0 */
    uint32_t attempts; /* see parcel_retry_delay */
    /* The sink's own, from `send` until it completes the parcel. */
    struct link link;
    uint64_t tag;
};

/* Embed it. The flow fills it in after `open`. */
struct sink {
    const struct sink_type *type;
    struct flow *flow;
    struct error down;
};

struct sink_type {
    const char *key;

    /* These two are as a source's. "when" and "otherwise" have been taken out of the settings. */
    bool (*check)(const json_t *settings, struct needs *needs, struct error *error);
    struct sink *(*open)(struct definition *definition, const json_t *settings);

    /* Takes all the parcels out of the list, also while it is down: the flow has at most FLOW_WINDOW messages
     * under way. They are in order and may leave at once. The sink keeps each, through lost connections and
     * retries, until it calls parcel_complete. */
    void (*send)(struct sink *sink, struct list *parcels);

    /* Frees it, soon or at once. It forgets its parcels, and completes none. */
    void (*close)(struct sink *sink);
};

/* Exactly once, in any order, with its link in no list. `refusal` is NULL if the far end has the message for
 * good. Otherwise it never will, and the message fails with that error. */
void parcel_complete(struct parcel *parcel, const struct error *refusal);

/* Counts a failed attempt, and returns the milliseconds until the next: by the back-off of the source queue,
 * or else from a second, doubling, to a minute. NEVER once the queue's delivery limit is used up. */
int64_t parcel_retry_delay(struct parcel *parcel);

/* As source_report. */
void sink_report(struct sink *sink, const struct error *error);

/* The type whose key the settings have. NULL, with an error that lists the keys, unless there is one. */
const struct source_type *source_type_of(const json_t *settings, struct error *error);
const struct sink_type *sink_type_of(const json_t *settings, struct error *error);
