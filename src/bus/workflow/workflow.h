/* A workflow: its plans, its runs and the events that came early. All of that is rows of one table, and what
 * is in memory beside it is an index. It outlives its definition for as long as it has runs. */
#pragma once

#include "bus/bus.h"
#include "bus/workflow/address.h"
#include "core/table.h"

/* The first byte of a row's key. A number follows it. These are stored. */
enum workflow_row {
    WORKFLOW_ROW_HEADER = 'H',
    WORKFLOW_ROW_PLAN = 'P',
    WORKFLOW_ROW_RUN = 'R',
    WORKFLOW_ROW_EVENT = 'E',
};

/* The lists of runs: one for each `enum run_state`, and this, of some that are running or undoing. */
enum { VIEW_OVERDUE = RUN_STATE_COUNT, VIEW_COUNT };

struct version {
    struct link link;
    struct workflow *workflow;
    struct plan *plan;
    uint32_t number;
    uint64_t runs, unfinished;
};

/* Runs that have ended and are forgotten when there are too many, the oldest first. */
struct archive {
    struct list trackers;
    uint64_t count;
};

struct workflow {
    struct workflows *all;
    struct link link;
    struct broker *broker;
    struct vhost *vhost;
    struct slice name;
    struct client client;          /* has every right */
    struct definition *definition; /* NULL once that is deleted */
    struct table *table;
    struct list versions; /* the latest is last, and is always there */

    uint64_t tag; /* random, and a part of each run's id */
    uint8_t secret[ADDRESS_SECRET_SIZE];
    uint64_t next_run;
    uint64_t saved_next_run; /* in the header; the rows of the runs tell the rest */

    struct map trackers; /* by number */
    struct number_set views[VIEW_COUNT];
    uint64_t counts[VIEW_COUNT];
    struct archive done, failed;

    struct map matches; /* see awaiting.h */
    uint64_t last_event;

    struct list intakes;
    struct bus_task task;
    struct timer pause;
    bool needs_review; /* of which versions and intakes are still of use */

    struct {
        uint64_t started, done, failed, diverted, ignored_replies;
    } totals; /* since the broker started */
};

/* NULL if there is none. */
struct workflow *workflow_find(struct bus *bus, const struct vhost *vhost, struct slice name);

/* Has the definition start runs from now on. Takes over the plan. NULL if it has a table that could not
 * be restored. */
struct workflow *workflow_define(struct definition *definition, struct plan *plan);

/* It starts no more runs, and goes when the last is forgotten. */
void workflow_undefine(struct workflow *workflow);

/* Builds it from its table, if that is a workflow's. */
void workflow_restore(struct workflows *all, struct table *table);

/* Logs nothing. */
void workflow_free(struct workflow *workflow);

static inline struct version *workflow_latest(const struct workflow *workflow)
{
    return list_last(&workflow->versions, struct version, link);
}

/* Has it look at its intakes when the turn ends, or at that time. */
void workflow_wake(struct workflow *workflow);
void workflow_wake_at(struct workflow *workflow, int64_t time);

/* One of its counts may have come down to zero. */
void workflow_note_unused(struct version *version);

/* Its data is NULL if there is no such row. Valid until that row changes. */
struct slice workflow_get_row(const struct workflow *workflow, enum workflow_row kind, uint64_t number);

/* Frees `value`. */
void workflow_put_row(struct workflow *workflow, enum workflow_row kind, uint64_t number,
                      struct buffer *value);
void workflow_delete_row(struct workflow *workflow, enum workflow_row kind, uint64_t number);

void workflow_log(const struct workflow *workflow, enum log_level level, const char *format, ...)
    PRINTF_LIKE(3);
