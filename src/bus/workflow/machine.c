#include "bus/workflow/machine.h"

#include "core/selector/operand.h"

enum { BACKOFF_MAX_MS = 5 * 60 * 1000 };

#define TOO_LARGE "its result would take the run's input and results past 1,000,000 bytes"

/* One transition under way. */
struct turn {
    struct run *run;
    const struct stimulus *stimulus;
    enum effect effect;
    struct subject body; /* the run, for selectors; made when one first needs it */
};

static struct run_step *current(const struct turn *turn)
{
    return &turn->run->steps[turn->run->command.step];
}

static void note(struct turn *turn, enum note_kind kind, struct slice detail)
{
    const struct command_id *command = &turn->run->command;
    run_add_note(turn->run, (struct note){turn->stimulus->now, detail, command->attempt, (uint8_t)kind,
                                          (uint8_t)command->step, command->undo > 0});
}

/* The clock counts whole milliseconds, and no wait may end early. */
static void enter(struct turn *turn, enum phase phase, int64_t duration)
{
    turn->run->phase = phase;
    turn->run->due = time_after(turn->stimulus->now + 1, duration);
}

static struct subject *body_of(struct turn *turn)
{
    if (!turn->body.body_parsed) {
        struct buffer text = {0};
        document_put_run(turn->run, &text);
        turn->body = subject_of_body(buffer_slice(&text));
        buffer_free(&text);
    }
    return &turn->body;
}

static void end(struct turn *turn, enum phase phase)
{
    struct run *run = turn->run;
    enter(turn, phase, run->plan->keep_for);
    if (run->ended_at)
        return;
    run->ended_at = turn->stimulus->now;
    note(turn, phase == PHASE_DONE ? NOTE_DONE : NOTE_FAILED, (struct slice){0});
    turn->effect = EFFECT_ENDING;
}

static void send_attempt(struct turn *turn)
{
    struct run *run = turn->run;
    run->command.attempt++;
    note(turn, NOTE_SENT, (struct slice){0});
    enter(turn, run->command.undo ? PHASE_UNDO_COMMANDED : PHASE_COMMANDED, run_current_rule(run)->timeout);
    turn->effect = EFFECT_COMMAND;
}

static void send_with_all_retries(struct turn *turn)
{
    struct run *run = turn->run;
    run->last_attempt = run->command.attempt + 1 + (uint32_t)run_current_rule(run)->retries;
    send_attempt(turn);
}

/* Backwards */

static void undo_next(struct turn *turn)
{
    struct run *run = turn->run;
    for (uint32_t i = (uint32_t)run->plan->step_count; i-- > 0;) {
        struct run_step *step = &run->steps[i];
        if (step->has_effect && run->plan->steps[i].undo.queue.data) {
            step->has_effect = false;
            run->command = (struct command_id){.step = i, .undo = ++step->undos};
            send_with_all_retries(turn);
            return;
        }
    }
    end(turn, PHASE_FAILED);
}

static void turn_back(struct turn *turn, struct slice reason)
{
    turn->run->failure = reason;
    turn->run->failed_step = turn->run->command.step;
    current(turn)->progress = PROGRESS_FAILED;
    undo_next(turn);
}

static void fail_for_good(struct turn *turn, struct slice reason)
{
    if (!turn->run->command.undo) {
        turn_back(turn, reason);
        return;
    }
    note(turn, NOTE_STUCK, reason);
    enter(turn, PHASE_STUCK, NEVER);
}

static void retry_or_fail(struct turn *turn, struct slice reason)
{
    struct run *run = turn->run;
    if (run->command.attempt >= run->last_attempt) {
        fail_for_good(turn, reason);
        return;
    }
    int64_t delay = run_current_rule(run)->backoff;
    int64_t longest = max_i64(delay, BACKOFF_MAX_MS);
    for (uint32_t i = 1; i < run->command.attempt && delay && delay < longest; i++)
        delay *= 2;
    enter(turn, run->command.undo ? PHASE_UNDO_BACKING_OFF : PHASE_BACKING_OFF, min_i64(delay, longest));
}

/* Forwards */

static void await_event(struct turn *turn, const struct await_rule *rule)
{
    if (document_match_key(rule, selector_evaluate(rule->equals, body_of(turn)), turn->run->awaited)) {
        note(turn, NOTE_AWAITING, (struct slice){0});
        enter(turn, PHASE_AWAITING, rule->timeout);
        return;
    }
    struct slice reason = SLICE("the field that await's equals names is neither text nor a whole number");
    note(turn, NOTE_ERROR, reason);
    turn_back(turn, reason);
}

static void go_on_from(struct turn *turn, uint32_t index)
{
    struct run *run = turn->run;
    for (; index < run->plan->step_count; index++) {
        const struct step *step = &run->plan->steps[index];
        bool has_slept = run->phase == PHASE_SLEEPING && run->command.step == index;
        run->command = (struct command_id){.step = index};
        if (!has_slept && step->when && !selector_matches_subject(step->when, body_of(turn))) {
            current(turn)->progress = PROGRESS_SKIPPED;
            note(turn, NOTE_SKIPPED, (struct slice){0});
            continue;
        }
        if (!has_slept && step->sleep) {
            note(turn, NOTE_SLEEPING, (struct slice){0});
            enter(turn, PHASE_SLEEPING, step->sleep);
        } else if (step->command.queue.data) {
            send_with_all_retries(turn);
        } else if (step->await.queue.data) {
            await_event(turn, &step->await);
        } else {
            current(turn)->progress = PROGRESS_DONE;
            note(turn, NOTE_SUCCEEDED, (struct slice){0});
            continue;
        }
        return;
    }
    end(turn, PHASE_DONE);
}

static bool keep_result(struct turn *turn, struct run_step *step)
{
    struct slice result = turn->stimulus->result;
    step->has_effect = true;
    if (!result.data || run_data_size(turn->run) - step->result.length + result.length > RUN_DATA_MAX)
        return false;
    step->result = result;
    return true;
}

/* The attempt ends without an answer. */
static void stop_waiting(struct turn *turn)
{
    if (turn->run->phase == PHASE_COMMANDED && !turn->stimulus->was_withdrawn)
        current(turn)->has_effect = turn->run->is_doubtful = true;
}

/* The transitions */

static void start(struct turn *turn)
{
    turn->run->overdue_at = time_after(turn->stimulus->now, turn->run->plan->overdue_after);
    note(turn, NOTE_STARTED, turn->stimulus->detail);
    go_on_from(turn, 0);
}

static void wake(struct turn *turn)
{
    go_on_from(turn, turn->run->command.step);
}

static void succeed(struct turn *turn)
{
    if (!keep_result(turn, current(turn))) {
        note(turn, NOTE_ERROR, SLICE(TOO_LARGE));
        turn_back(turn, SLICE(TOO_LARGE));
        return;
    }
    current(turn)->progress = PROGRESS_DONE;
    note(turn, NOTE_SUCCEEDED, (struct slice){0});
    go_on_from(turn, turn->run->command.step + 1);
}

static void finish_undo(struct turn *turn)
{
    current(turn)->progress = PROGRESS_UNDONE;
    note(turn, NOTE_SUCCEEDED, (struct slice){0});
    undo_next(turn);
}

static void set_back(struct turn *turn)
{
    note(turn, NOTE_ERROR, turn->stimulus->detail);
    retry_or_fail(turn, turn->stimulus->detail);
}

static void fail(struct turn *turn)
{
    note(turn, NOTE_ERROR, turn->stimulus->detail);
    fail_for_good(turn, turn->stimulus->detail);
}

static void time_out(struct turn *turn)
{
    struct slice reason = turn->stimulus->was_withdrawn ? SLICE("timed out before any worker took it")
                                                        : SLICE("timed out without a reply");
    stop_waiting(turn);
    note(turn, NOTE_TIMED_OUT, reason);
    retry_or_fail(turn, reason);
}

static void miss_event(struct turn *turn)
{
    struct slice reason = SLICE("timed out without the event");
    note(turn, NOTE_TIMED_OUT, reason);
    turn_back(turn, reason);
}

/* An undo that is under way may have come before the work, so it does not count for this success. */
static void take_late_success(struct turn *turn)
{
    const struct stimulus *stimulus = turn->stimulus;
    keep_result(turn, &turn->run->steps[stimulus->step]);
    run_add_note(
        turn->run,
        (struct note){.time = stimulus->now, .kind = NOTE_LATE_SUCCESS, .step = (uint8_t)stimulus->step});
}

static void reopen(struct turn *turn)
{
    turn->run->overdue_at = time_after(turn->stimulus->now, turn->run->plan->overdue_after);
    take_late_success(turn);
    undo_next(turn);
}

/* The attempt is a gift: it uses up no retry. */
static void hurry(struct turn *turn)
{
    stop_waiting(turn);
    note(turn, NOTE_RETRIED, turn->stimulus->detail);
    turn->run->last_attempt++;
    send_attempt(turn);
}

static void resume_undo(struct turn *turn)
{
    note(turn, NOTE_RETRIED, turn->stimulus->detail);
    send_with_all_retries(turn);
}

static void note_successor(struct turn *turn)
{
    turn->run->was_retried = true;
    note(turn, NOTE_REPLACED, turn->stimulus->detail);
}

static void cancel(struct turn *turn)
{
    stop_waiting(turn);
    note(turn, NOTE_CANCELLED, turn->stimulus->detail);
    turn_back(turn, SLICE("cancelled"));
}

static void give_up_undo(struct turn *turn)
{
    current(turn)->progress = PROGRESS_NOT_UNDONE;
    current(turn)->has_effect = false;
    note(turn, NOTE_CANCELLED, turn->stimulus->detail);
    undo_next(turn);
}

/* The phases that a transition may lead to. */
enum {
    TO_UNDO = 1 << PHASE_UNDO_COMMANDED | 1 << PHASE_FAILED,
    TO_NEXT = 1 << PHASE_SLEEPING | 1 << PHASE_AWAITING | 1 << PHASE_COMMANDED | 1 << PHASE_DONE | TO_UNDO,
    TO_RETRY = 1 << PHASE_BACKING_OFF | TO_UNDO,
    TO_UNDO_RETRY = 1 << PHASE_UNDO_BACKING_OFF | 1 << PHASE_STUCK,
};

static const struct transition {
    void (*run)(struct turn *turn);
    unsigned leads_to;
} transitions[PHASE_COUNT][CAUSE_COUNT] = {
    [PHASE_NEW][CAUSE_START] = {start, TO_NEXT},

    [PHASE_SLEEPING][CAUSE_TIME] = {wake, TO_NEXT},
    [PHASE_SLEEPING][CAUSE_CANCEL] = {cancel, TO_UNDO},

    [PHASE_AWAITING][CAUSE_SUCCESS] = {succeed, TO_NEXT},
    [PHASE_AWAITING][CAUSE_FAILURE] = {fail, TO_UNDO},
    [PHASE_AWAITING][CAUSE_TIME] = {miss_event, TO_UNDO},
    [PHASE_AWAITING][CAUSE_CANCEL] = {cancel, TO_UNDO},

    [PHASE_COMMANDED][CAUSE_SUCCESS] = {succeed, TO_NEXT},
    [PHASE_COMMANDED][CAUSE_SETBACK] = {set_back, TO_RETRY},
    [PHASE_COMMANDED][CAUSE_FAILURE] = {fail, TO_UNDO},
    [PHASE_COMMANDED][CAUSE_TIME] = {time_out, TO_RETRY},
    [PHASE_COMMANDED][CAUSE_RETRY] = {hurry, 1 << PHASE_COMMANDED},
    [PHASE_COMMANDED][CAUSE_CANCEL] = {cancel, TO_UNDO},

    [PHASE_BACKING_OFF][CAUSE_SUCCESS] = {succeed, TO_NEXT},
    [PHASE_BACKING_OFF][CAUSE_TIME] = {send_attempt, 1 << PHASE_COMMANDED},
    [PHASE_BACKING_OFF][CAUSE_RETRY] = {hurry, 1 << PHASE_COMMANDED},
    [PHASE_BACKING_OFF][CAUSE_CANCEL] = {cancel, TO_UNDO},

    [PHASE_UNDO_COMMANDED][CAUSE_SUCCESS] = {finish_undo, TO_UNDO},
    [PHASE_UNDO_COMMANDED][CAUSE_SETBACK] = {set_back, TO_UNDO_RETRY},
    [PHASE_UNDO_COMMANDED][CAUSE_FAILURE] = {fail, 1 << PHASE_STUCK},
    [PHASE_UNDO_COMMANDED][CAUSE_TIME] = {time_out, TO_UNDO_RETRY},
    [PHASE_UNDO_COMMANDED][CAUSE_LATE_SUCCESS] = {take_late_success, 1 << PHASE_UNDO_COMMANDED},
    [PHASE_UNDO_COMMANDED][CAUSE_RETRY] = {hurry, 1 << PHASE_UNDO_COMMANDED},

    [PHASE_UNDO_BACKING_OFF][CAUSE_SUCCESS] = {finish_undo, TO_UNDO},
    [PHASE_UNDO_BACKING_OFF][CAUSE_TIME] = {send_attempt, 1 << PHASE_UNDO_COMMANDED},
    [PHASE_UNDO_BACKING_OFF][CAUSE_LATE_SUCCESS] = {take_late_success, 1 << PHASE_UNDO_BACKING_OFF},
    [PHASE_UNDO_BACKING_OFF][CAUSE_RETRY] = {hurry, 1 << PHASE_UNDO_COMMANDED},

    [PHASE_STUCK][CAUSE_SUCCESS] = {finish_undo, TO_UNDO},
    [PHASE_STUCK][CAUSE_LATE_SUCCESS] = {take_late_success, 1 << PHASE_STUCK},
    [PHASE_STUCK][CAUSE_RETRY] = {resume_undo, 1 << PHASE_UNDO_COMMANDED},
    [PHASE_STUCK][CAUSE_CANCEL] = {give_up_undo, TO_UNDO},

    [PHASE_FAILED][CAUSE_LATE_SUCCESS] = {reopen, 1 << PHASE_UNDO_COMMANDED},
    [PHASE_FAILED][CAUSE_RETRY] = {note_successor, 1 << PHASE_FAILED},
};

bool machine_accepts(const struct run *run, enum cause cause)
{
    return transitions[run->phase][cause].run &&
           !(run->phase == PHASE_FAILED && cause == CAUSE_RETRY && run->was_retried);
}

static enum cause cause_of(const struct run *run, struct command_id command, enum verdict verdict)
{
    bool is_latest =
        command.step == run->command.step && command.undo == run->command.undo && run->phase != PHASE_FAILED;
    if (verdict != VERDICT_SUCCESS) {
        enum cause cause = verdict == VERDICT_SETBACK ? CAUSE_SETBACK : CAUSE_FAILURE;
        return is_latest && command.attempt == run->command.attempt ? cause : CAUSE_NONE;
    }
    if (is_latest)
        return CAUSE_SUCCESS;
    if (command.undo || !run->plan->steps[command.step].undo.queue.data)
        return CAUSE_NONE;
    const struct run_step *step = &run->steps[command.step];
    return step->has_effect && step->result.data ? CAUSE_NONE : CAUSE_LATE_SUCCESS;
}

enum cause machine_classify(const struct run *run, struct command_id command, enum verdict verdict)
{
    enum cause cause = cause_of(run, command, verdict);
    return machine_accepts(run, cause) ? cause : CAUSE_NONE;
}

bool machine_ends_attempt(const struct run *run, enum cause cause)
{
    return (run->phase == PHASE_COMMANDED || run->phase == PHASE_UNDO_COMMANDED) &&
           cause != CAUSE_LATE_SUCCESS;
}

enum effect machine_apply(struct run *run, const struct stimulus *stimulus)
{
    const struct transition *transition = &transitions[run->phase][stimulus->cause];
    struct turn turn = {.run = run, .stimulus = stimulus};
    assert(machine_accepts(run, stimulus->cause));
    transition->run(&turn);
    assert(transition->leads_to & 1U << run->phase);
    subject_free(&turn.body);
    return turn.effect;
}
