/* A row is a list of varints and counted bytes, in the order of run_encode. A run that waits at its first
 * step takes some 60 bytes beside its input. */
#include "bus/workflow/run.h"

enum { FLAG_DOUBTFUL = 1, FLAG_RETRIED = 2 };

const char *const run_state_names[RUN_STATE_COUNT] = {"running", "undoing", "stuck", "done", "failed"};

enum run_state run_state(const struct run *run)
{
    static const enum run_state states[PHASE_COUNT] = {
        [PHASE_UNDO_COMMANDED] = RUN_UNDOING,
        [PHASE_UNDO_BACKING_OFF] = RUN_UNDOING,
        [PHASE_STUCK] = RUN_STUCK,
        [PHASE_DONE] = RUN_DONE,
        [PHASE_FAILED] = RUN_FAILED,
    };
    return states[run->phase];
}

struct slice run_stuck_reason(const struct run *run)
{
    for (size_t i = run->note_count; run->phase == PHASE_STUCK && i-- > 0;) {
        if (run->notes[i].kind == NOTE_STUCK)
            return run->notes[i].detail;
    }
    return (struct slice){0};
}

void run_clear(struct run *run)
{
    memset(run, 0, offsetof(struct run, notes));
}

size_t run_data_size(const struct run *run)
{
    size_t size = run->input.length;
    for (size_t i = 0; i < run->plan->step_count; i++)
        size += run->steps[i].result.length;
    return size;
}

void run_add_note(struct run *run, struct note note)
{
    if (run->note_count == RUN_NOTES_MAX) {
        memmove(&run->notes[1], &run->notes[2], (RUN_NOTES_MAX - 2) * sizeof note);
        run->note_count--;
        run->notes_dropped++;
    }
    run->notes[run->note_count++] = note;
}

/* Bytes that may be missing, which is not the same as empty. */
static void put_optional(struct buffer *out, struct slice bytes)
{
    buffer_varint(out, bytes.data ? bytes.length + 1 : 0);
    if (bytes.data)
        buffer_append(out, bytes);
}

static struct slice read_optional(struct input *in)
{
    uint64_t length = input_varint(in);
    return length ? input_bytes(in, length - 1) : (struct slice){0};
}

static uint32_t read_below(struct input *in, uint64_t limit)
{
    uint64_t value = input_varint(in);
    if (value >= limit)
        input_fail(in);
    return input_ok(in) ? (uint32_t)value : 0;
}

static void put_notes(const struct run *run, struct buffer *out)
{
    int64_t time = 0;
    buffer_varint(out, run->notes_dropped);
    buffer_varint(out, run->note_count);
    for (const struct note *note = run->notes; note < run->notes + run->note_count; note++) {
        buffer_varint(out, note->kind * 2U + note->is_undo);
        buffer_varint(out, note->step);
        buffer_varint(out, note->attempt);
        buffer_signed_varint(out, note->time - time);
        put_optional(out, note->detail);
        time = note->time;
    }
}

static void read_notes(struct run *run, struct input *in)
{
    int64_t time = 0;
    run->notes_dropped = (uint32_t)input_varint(in);
    run->note_count = read_below(in, RUN_NOTES_MAX + 1);
    for (struct note *note = run->notes; note < run->notes + run->note_count; note++) {
        uint32_t kind = read_below(in, (uint64_t)NOTE_COUNT * 2);
        note->kind = (uint8_t)(kind / 2);
        note->is_undo = kind % 2;
        note->step = (uint8_t)read_below(in, run->plan->step_count);
        note->attempt = (uint32_t)input_varint(in);
        note->time = time += input_signed_varint(in);
        note->detail = read_optional(in);
    }
}

static void put_steps(const struct run *run, struct buffer *out)
{
    for (const struct run_step *step = run->steps; step < run->steps + run->plan->step_count; step++) {
        buffer_varint(out, step->progress * 2U + step->has_effect);
        buffer_varint(out, step->undos);
        put_optional(out, step->result);
    }
}

static void read_steps(struct run *run, struct input *in)
{
    for (struct run_step *step = run->steps; step < run->steps + run->plan->step_count; step++) {
        uint32_t progress = read_below(in, (uint64_t)PROGRESS_COUNT * 2);
        step->progress = (uint8_t)(progress / 2);
        step->has_effect = progress % 2;
        step->undos = (uint32_t)input_varint(in);
        step->result = read_optional(in);
    }
}

static void put_position(const struct run *run, struct buffer *out)
{
    buffer_varint(out, run->phase);
    buffer_varint(out, run->command.step);
    buffer_varint(out, run->command.undo);
    buffer_varint(out, run->command.attempt);
    buffer_varint(out, run->last_attempt);
    buffer_varint(out, run->ticket.queue_id);
    buffer_varint(out, run->ticket.place);
    buffer_varint(out, run->ticket.body_length);
    if (run->phase == PHASE_AWAITING)
        buffer_append(out, slice_of(run->awaited, sizeof run->awaited));
}

static void read_position(struct run *run, struct input *in)
{
    run->phase = (enum phase)read_below(in, PHASE_COUNT);
    run->command.step = read_below(in, run->plan->step_count);
    run->command.undo = (uint32_t)input_varint(in);
    run->command.attempt = (uint32_t)input_varint(in);
    run->last_attempt = (uint32_t)input_varint(in);
    run->ticket.queue_id = input_varint(in);
    run->ticket.place = input_varint(in);
    run->ticket.body_length = (uint32_t)input_varint(in);
    if (run->phase == PHASE_AWAITING)
        slice_put(run->awaited, input_bytes(in, sizeof run->awaited));
}

void run_encode(const struct run *run, struct buffer *out)
{
    buffer_varint(out, run->version);
    put_position(run, out);
    buffer_signed_varint(out, run->due == NEVER ? 0 : run->due);
    buffer_signed_varint(out, run->overdue_at);
    buffer_signed_varint(out, run->ended_at);
    buffer_u8(out, (run->is_doubtful ? FLAG_DOUBTFUL : 0) | (run->was_retried ? FLAG_RETRIED : 0));
    put_optional(out, run->reference);
    buffer_counted(out, run->input);
    put_optional(out, run->failure);
    buffer_varint(out, run->failed_step);
    put_steps(run, out);
    put_notes(run, out);
}

uint32_t run_version_in(struct slice row)
{
    struct input in = input_of(row);
    return (uint32_t)input_varint(&in);
}

bool run_decode(struct run *run, struct slice row)
{
    struct input in = input_of(row);
    run->version = (uint32_t)input_varint(&in);
    read_position(run, &in);
    int64_t due = input_signed_varint(&in);
    run->due = due ? due : NEVER;
    run->overdue_at = input_signed_varint(&in);
    run->ended_at = input_signed_varint(&in);
    uint8_t flags = input_u8(&in);
    run->is_doubtful = flags & FLAG_DOUBTFUL;
    run->was_retried = flags & FLAG_RETRIED;
    run->reference = read_optional(&in);
    run->input = input_counted(&in);
    run->failure = read_optional(&in);
    run->failed_step = read_below(&in, run->plan->step_count);
    read_steps(run, &in);
    read_notes(run, &in);
    return input_finished(&in) && run->note_count;
}
