/* The inside of a flow, for the files that make it up.
 *
 * Each message from the source is a trip. Trips go through the steps on their own, and then in order:
 *
 *     steps -> choose the sinks, send to those outside -> publish inside and settle the source
 *              `unsent` is the first that has not          the first of `trips` is the next */
#pragma once

#include "bus/route/flow.h"
#include "bus/route/step/step.h"
#include "bus/route/target.h"

/* A flow takes no more from its source while its messages take this much. */
#define FLOW_WINDOW_BYTES (8 * MiB)

/* One message for one sink. */
struct leg {
    struct parcel parcel;
    struct target *target;
};

struct trip {
    struct flow *flow;
    struct link link;     /* in the flow's `trips`, or its `spare` */
    struct link runnable; /* while its next step can be taken */
    struct offer offer;
    struct work work; /* `in` is what the steps so far have made of it */
    size_t stage;     /* the next step; their count once it is through, or has failed */
    size_t bytes;
    ARRAY_OF(struct leg) legs;
    size_t incomplete;     /* parcels */
    struct error *failure; /* or NULL */
};

struct flow {
    struct flow_plan plan;
    struct bus *bus;
    struct source *source;
    struct steps steps;
    struct targets targets;
    bool sends_outside;

    struct list trips, runnable, spare;
    struct trip *unsent; /* or NULL */
    uint64_t trip_count, bytes;
    uint64_t offered, settled;
    bool owes_resume;
    struct staging staging;
    struct bus_task task;
    struct timer pause; /* while a sink inside is not ready */
    int64_t pause_length;

    /* For a source outside: the tags that are done with, and the position that each waits for. */
    ARRAY_OF(uint64_t) tags, positions;

    uint64_t moved, filtered, failed;
    struct {
        struct timer timer;
        uint64_t count;
        int64_t since;
        double rate;
    } meter;
    struct error blockage;     /* why a step or a sink inside holds it up; ERROR_NONE if none does */
    struct error last_failure; /* ERROR_NONE until there is one */
    int64_t quiet_until;       /* no failure is logged before this */
};

/* trip.c */

void trip_add(struct flow *flow, const struct offer *offer);
void trip_take_steps(struct trip *trip);
void trip_fail(struct trip *trip, const struct error *error);

/* It is kept among the spare ones. */
void trip_remove(struct trip *trip);
void trip_free_spare(struct flow *flow);

/* progress.c */

void flow_wake(struct flow *flow);

/* flow.c */

/* Keeps `now`, which may be NULL, in `state`, and logs it if the flow has gone down or come up. */
void flow_note_state(struct flow *flow, struct error *state, const struct error *now);
void flow_start_meter(struct flow *flow);
