/* A flow is a running route: a source, steps and sinks. Shovels and federation links are flows too.
 *
 * It is made from a route's definition, {from, steps, to}. Messages leave it in the order in which they came.
 * All that a message causes within the broker is in one record, and so is its removal from a source queue. */
#pragma once

#include "bus/route/endpoint.h"

/* The most messages that one flow has under way. It takes fewer if they are large. */
enum { FLOW_WINDOW = 1024 };

/* For a flow that the broker makes for itself. Each may be NULL, and none may close the flow. */
struct flow_hooks {
    /* Before the steps: a new reference to the message as it is to go on, or NULL to drop it. */
    struct message *(*amend)(void *context, struct message *message);
    /* The source has been settled for the last of `limit` messages. */
    void (*finished)(void *context);
};

struct flow_plan {
    struct definition *definition; /* whose flow it is; several may share one */
    /* The flow keeps a reference. Here a queue or an exchange of this broker may have the member "vhost".
     * With "mandatory": false, an exchange may drop what it cannot route. Such a source may have
     * "consumer_arguments", and a sink with no name is the message's own exchange. */
    json_t *route;
    uint64_t limit; /* it takes so many messages and no more; 0 for no limit */
    struct flow_hooks hooks;
    void *context;
};

/* Checks a route's definition, as a kind's `check` does. `is_own` allows what a plan's route may have. */
bool flow_check(const json_t *route, bool is_own, struct needs *needs, struct error *error);

/* NULL if the route is wrong. It begins when the turn ends. */
struct flow *flow_open(const struct flow_plan *plan, struct error *error);

/* What is under way stays at the source. Not from a call that the flow makes. */
void flow_close(struct flow *flow);

struct source *flow_source(const struct flow *flow);

struct flow_status {
    bool is_down;
    uint64_t moved, filtered, failed; /* messages from the source, since the flow was opened */
    uint64_t under_way;
    double rate;            /* of all three together, in a second */
    const char *last_error; /* why it is down, or else why a message last failed; NULL if neither */
};

struct flow_status flow_status(const struct flow *flow);

/* Adds state ("running" or "down"), moved, filtered, failed, under_way, rate and last_error. */
void flow_put_status(const struct flow *flow, json_t *status);
