#include "api/run_json.h"

static json_t *time_or_null(int64_t time)
{
    return time && time != NEVER ? json_integer(time) : json_null();
}

static json_t *error_of(const struct run *run, size_t step, struct slice reason)
{
    if (!reason.data)
        return json_null();
    return json_pack("{so so}", "step", json_of_slice(run->plan->steps[step].name), "reason",
                     json_of_slice(reason));
}

static json_t *summarise(const struct tracker *tracker, const struct run *run)
{
    static const char *const waits[PHASE_COUNT] = {
        [PHASE_SLEEPING] = "sleep",    [PHASE_AWAITING] = "event",       [PHASE_COMMANDED] = "reply",
        [PHASE_BACKING_OFF] = "retry", [PHASE_UNDO_COMMANDED] = "reply", [PHASE_UNDO_BACKING_OFF] = "retry",
        [PHASE_STUCK] = "operator",
    };
    const char *wait = waits[run->phase];
    json_t *object = json_object();
    json_put_string(object, "id", run->id);
    json_put(object, "reference", json_of_optional(run->reference));
    json_put_count(object, "version", run->version);
    json_put_string(object, "state", run_state_names[run_state(run)]);
    json_put_boolean(object, "overdue", tracker_is_in(tracker, VIEW_OVERDUE));
    json_put(object, "step", wait ? json_of_slice(run_current_step(run)->name) : json_null());
    json_put_count(object, "attempt", wait ? run->command.attempt : 0);
    json_put(object, "waits_for", wait ? json_string(wait) : json_null());
    json_put(object, "waits_until", time_or_null(wait ? run->due : NEVER));
    json_put(object, "started_at", json_integer(run->notes[0].time));
    json_put(object, "changed_at", json_integer(run->notes[run->note_count - 1].time));
    json_put(object, "ended_at", time_or_null(run->ended_at));
    json_put(object, "error", error_of(run, run->failed_step, run->failure));
    json_put(object, "undo_error", error_of(run, run->command.step, run_stuck_reason(run)));
    return object;
}

json_t *run_json_summary(const struct tracker *tracker)
{
    struct run run;
    tracker_load(tracker, &run);
    return summarise(tracker, &run);
}

/* An integer of more than 64 bits cannot be shown as a number without changing it. */
static json_t *value_of(struct slice json)
{
    json_t *value = json_loadb(slice_chars(json), json.length, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    return value ? value : json_of_slice(json);
}

static json_t *steps_of(const struct run *run)
{
    static const char *const names[PROGRESS_COUNT] = {"pending", "skipped", "done",
                                                      "failed",  "undone",  "not_undone"};
    json_t *steps = json_array();
    for (size_t i = 0; i < run->plan->step_count; i++) {
        bool is_current = i == run->command.step && run_state(run) < RUN_DONE;
        json_t *step = json_object();
        json_put_text(step, "name", run->plan->steps[i].name);
        json_put_string(step, "state",
                        is_current ? run_state_names[run_state(run)] : names[run->steps[i].progress]);
        json_array_append_new(steps, step);
    }
    return steps;
}

static json_t *results_of(const struct run *run)
{
    json_t *results = json_object();
    for (size_t i = 0; i < run->plan->step_count; i++) {
        if (run->steps[i].result.data)
            json_put(results, slice_chars(run->plan->steps[i].name), value_of(run->steps[i].result));
    }
    return results;
}

static json_t *history_of(const struct run *run)
{
    static const struct {
        const char *name;
        bool is_of_whole_run;
    } kinds[NOTE_COUNT] = {
        [NOTE_STARTED] = {"started", true},
        [NOTE_SKIPPED] = {"skipped"},
        [NOTE_SLEEPING] = {"sleeping"},
        [NOTE_AWAITING] = {"awaiting"},
        [NOTE_SENT] = {"sent"},
        [NOTE_SUCCEEDED] = {"succeeded"},
        [NOTE_ERROR] = {"error"},
        [NOTE_TIMED_OUT] = {"timed_out"},
        [NOTE_STUCK] = {"stuck"},
        [NOTE_LATE_SUCCESS] = {"late_success"},
        [NOTE_RETRIED] = {"retried"},
        [NOTE_CANCELLED] = {"cancelled"},
        [NOTE_DONE] = {"done", true},
        [NOTE_FAILED] = {"failed", true},
        [NOTE_REPLACED] = {"replaced", true},
    };
    json_t *history = json_array();
    for (const struct note *note = run->notes; note < run->notes + run->note_count; note++) {
        bool has_step = !kinds[note->kind].is_of_whole_run;
        json_t *item = json_object();
        json_put(item, "time", json_integer(note->time));
        json_put_string(item, "event", kinds[note->kind].name);
        json_put(item, "step", has_step ? json_of_slice(run->plan->steps[note->step].name) : json_null());
        json_put_boolean(item, "undo", has_step && note->is_undo);
        json_put_count(item, "attempt", has_step ? note->attempt : 0);
        json_put(item, "detail", json_of_optional(note->detail));
        json_array_append_new(history, item);
    }
    return history;
}

json_t *run_json_whole(const struct tracker *tracker)
{
    struct run run;
    tracker_load(tracker, &run);
    json_t *object = summarise(tracker, &run);
    json_put(object, "input", value_of(run.input));
    json_put(object, "results", results_of(&run));
    json_put(object, "steps", steps_of(&run));
    json_put(object, "history", history_of(&run));
    json_put_count(object, "history_omitted", run.notes_dropped);
    return object;
}
