/* What a run does next: a table of phases and causes. It changes the struct and nothing else, and says what
 * is to be sent.
 *
 *                +-> sleeping -+-> awaiting ---------------+---> done
 *     new -> step              +-> commanded <-> backing off     (after the last step)
 *                                      |
 *                   fails for good, or is cancelled
 *                                      v
 *              stuck <-> undo commanded <-> undo backing off
 *                              |   ^
 *                              v   | a late success
 *                              failed
 */
#pragma once

#include "bus/workflow/document.h"

enum cause {
    CAUSE_NONE,
    CAUSE_START,
    CAUSE_TIME,    /* the run's `due` has come */
    CAUSE_SUCCESS, /* of any attempt at the latest command, or the awaited event */
    CAUSE_SETBACK, /* these two are only ever of the latest attempt */
    CAUSE_FAILURE,
    CAUSE_LATE_SUCCESS, /* of a step that the run has left behind */
    CAUSE_RETRY,        /* these two are an operator's */
    CAUSE_CANCEL,
    CAUSE_COUNT,
};

/* The run borrows its slices. */
struct stimulus {
    enum cause cause;
    int64_t now;
    uint32_t step;       /* of a late success */
    struct slice result; /* of a success: JSON, or no data if it is too large to keep */
    struct slice detail; /* why it failed, or who retried or cancelled it */
    bool was_withdrawn;  /* see machine_ends_attempt */
};

enum effect {
    EFFECT_NONE,
    EFFECT_COMMAND, /* send the run's `command` */
    EFFECT_ENDING,  /* send its final body */
};

/* What a reply means to the run. CAUSE_NONE if it changes nothing. */
enum cause machine_classify(const struct run *run, struct command_id command, enum verdict verdict);

bool machine_accepts(const struct run *run, enum cause cause);

/* If so, first take the latest command out of its queue, and set `was_withdrawn` if no worker ever had it. */
bool machine_ends_attempt(const struct run *run, enum cause cause);

/* The run must accept the cause. */
enum effect machine_apply(struct run *run, const struct stimulus *stimulus);
