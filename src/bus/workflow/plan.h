/* A plan is a workflow's definition, checked and ready for use. It never changes. */
#pragma once

#include "bus/needs.h"
#include "core/selector/selector.h"

enum { PLAN_STEPS_MAX = 64, STEP_NAME_MAX = 64 };

struct command_rule {
    struct slice queue; /* no data: there is no such command */
    int64_t timeout;    /* of each attempt, or NEVER */
    int64_t backoff;    /* before the first retry */
    int64_t retries;
};

struct await_rule {
    struct slice queue; /* no data: the step awaits nothing */
    struct slice key_text, equals_text;
    struct selector *key;    /* of an event */
    struct selector *equals; /* of the run's body */
    int64_t timeout;         /* or NEVER */
    int64_t keep;            /* an event that comes before its run waits so long */
};

/* If `when` holds, it sleeps, and then sends its command or awaits its event. Each part may be missing. */
struct step {
    struct slice name;
    struct selector *when;
    int64_t sleep;
    struct command_rule command, undo;
    struct await_rule await;
};

/* Where the final body goes. A queue is a key of the default exchange. */
struct ending {
    struct slice exchange;
    struct slice key; /* no data: nowhere */
};

struct plan {
    json_t *source; /* every slice points into it */
    struct slice from;
    struct ending done, failed;
    int64_t overdue_after;
    int64_t keep_for, keep_runs; /* of those that have ended */
    size_t step_count;
    struct step steps[];
};

/* NULL if the definition is wrong. The error begins with the place. */
struct plan *plan_read(const json_t *definition, struct error *error);

/* Accepts NULL. */
void plan_free(struct plan *plan);

void plan_list_needs(const struct plan *plan, struct needs *needs);

/* The rule of the first step that awaits events from this queue, or NULL. All such steps have one `key`. */
const struct await_rule *plan_find_await(const struct plan *plan, struct slice queue);
