/* A tracker is what a run has in memory beside its row: its timer, and its places in the workflow's lists. */
#pragma once

#include "bus/workflow/workflow.h"

struct tracker {
    uint64_t number;
    struct version *version;
    struct timer timer;  /* on the workflows' clock */
    struct link link;    /* among the runs of its match, or in an archive */
    struct match *match; /* NULL unless it awaits an event */
    uint8_t views;       /* a bit for each that it is in */
};

/* For a new run of the latest version, which must be saved before anything else is done. */
struct tracker *tracker_create(struct workflow *workflow, struct run *run);

/* By a run's id, or by the number that this ends with. NULL if there is none. */
struct tracker *tracker_find(const struct workflow *workflow, struct slice id);

/* The newest run with a number below `before`, in any of the views whose bits are set. NULL if there is none.
 */
struct tracker *tracker_next(const struct workflow *workflow, unsigned views, uint64_t before);

static inline bool tracker_is_in(const struct tracker *tracker, unsigned view)
{
    return tracker->views & 1U << view;
}

void tracker_load(const struct tracker *tracker, struct run *run);

/* Logs the run. The slices in `run` are then no longer valid, and other runs may have been forgotten. */
void tracker_save(struct tracker *tracker, const struct run *run);

/* For a timer that has fired although the run is not due: it has become overdue. */
void tracker_schedule(struct tracker *tracker, const struct run *run);

/* Deletes a run that has ended. */
void tracker_forget(struct tracker *tracker);

/* Forgets its oldest run that may go before its time. False if there is none. */
bool tracker_forget_oldest(struct workflow *workflow);

/* For workflow.c */

void tracker_init_all(struct workflow *workflow);
bool tracker_restore(struct workflow *workflow, uint64_t number, struct slice row);
void tracker_free_all(struct workflow *workflow);
