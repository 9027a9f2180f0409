/* A run, unpacked. At rest it is one row of its workflow's table. To be looked at or changed it is read into
 * this struct, whose slices point into the row, or into whatever brought the change. */
#pragma once

#include "bus/workflow/plan.h"
#include "core/queue/ticket.h"

enum {
    RUN_DATA_MAX = 1000000, /* bytes of input and results together */
    RUN_NOTES_MAX = 256,
    RUN_REASON_MAX = 500,
};

/* The numbers of the next three are stored. */

enum phase {
    PHASE_NEW,
    PHASE_SLEEPING,
    PHASE_AWAITING,
    PHASE_COMMANDED,
    PHASE_BACKING_OFF,
    PHASE_UNDO_COMMANDED,
    PHASE_UNDO_BACKING_OFF,
    PHASE_STUCK,
    PHASE_DONE,
    PHASE_FAILED,
    PHASE_COUNT,
};

enum progress {
    PROGRESS_PENDING,
    PROGRESS_SKIPPED,
    PROGRESS_DONE,
    PROGRESS_FAILED,
    PROGRESS_UNDONE,
    PROGRESS_NOT_UNDONE, /* an operator gave its undo up */
    PROGRESS_COUNT,
};

enum note_kind {
    NOTE_STARTED,
    NOTE_SKIPPED,
    NOTE_SLEEPING,
    NOTE_AWAITING,
    NOTE_SENT,
    NOTE_SUCCEEDED,
    NOTE_ERROR,
    NOTE_TIMED_OUT,
    NOTE_LATE_SUCCESS,
    NOTE_STUCK,
    NOTE_RETRIED,
    NOTE_CANCELLED,
    NOTE_DONE,
    NOTE_FAILED,
    NOTE_REPLACED, /* by a new run */
    NOTE_COUNT,
};

/* A phase as users know it. */
enum run_state { RUN_RUNNING, RUN_UNDOING, RUN_STUCK, RUN_DONE, RUN_FAILED, RUN_STATE_COUNT };

/* One event in a run's history. */
struct note {
    int64_t time;
    struct slice detail;
    uint32_t attempt;
    uint8_t kind, step;
    bool is_undo;
};

struct run_step {
    struct slice result; /* JSON; no data until there is one */
    uint32_t undos;      /* how many have been begun */
    uint8_t progress;
    bool has_effect; /* it has or may have succeeded, and no undo has been begun since */
};

/* What a reply answers. */
struct command_id {
    uint32_t step;
    uint32_t undo; /* 0 for the step's own command, or else which of its undos */
    uint32_t attempt;
};

enum { MATCH_KEY_SIZE = 16 };

struct run {
    /* These are not in the row. */
    const struct plan *plan;
    struct slice workflow;
    uint64_t number;
    char id[36];

    uint32_t version; /* of the plan */
    enum phase phase;
    struct command_id command; /* the latest; its `step` is the current one */
    uint32_t last_attempt;     /* the last that this command may have */
    struct ticket ticket;      /* of the latest attempt */
    uint8_t awaited[MATCH_KEY_SIZE];
    int64_t due; /* when the phase ends by itself, or NEVER; a run that has ended is then forgotten */
    int64_t overdue_at;
    int64_t ended_at; /* or 0. A late success may have it undoing again, and it still ends only once */
    bool is_doubtful; /* a worker had a command and did not answer in time, so a success may yet come */
    bool was_retried; /* by a new run */

    struct slice reference; /* the correlation id, or else the message id, of what started it */
    struct slice input;     /* JSON */
    struct slice failure;   /* no data unless it is or was being undone */
    uint32_t failed_step;

    uint32_t note_count, notes_dropped;
    struct run_step steps[PLAN_STEPS_MAX];
    struct note notes[RUN_NOTES_MAX];
};

extern const char *const run_state_names[RUN_STATE_COUNT];

enum run_state run_state(const struct run *run);

static inline const struct step *run_current_step(const struct run *run)
{
    return &run->plan->steps[run->command.step];
}

static inline const struct command_rule *run_current_rule(const struct run *run)
{
    return run->command.undo ? &run_current_step(run)->undo : &run_current_step(run)->command;
}

/* Why its undo failed. No data unless it is stuck. */
struct slice run_stuck_reason(const struct run *run);

/* Empties it, and is quicker than zeroing. */
void run_clear(struct run *run);

size_t run_data_size(const struct run *run);

/* Once the history is full, its oldest note but the first makes room. */
void run_add_note(struct run *run, struct note note);

void run_encode(const struct run *run, struct buffer *out);

/* Which plan a row needs. */
uint32_t run_version_in(struct slice row);

/* Leaves the members alone that are not in the row, of which `plan` must be set. False if it makes no sense.
 */
bool run_decode(struct run *run, struct slice row);
