/* jq: each output of a program, run on the body, is a message. */
#include "bus/needs.h"
#include "bus/route/jq/runner.h"
#include "bus/route/step/step.h"

struct jq_step {
    struct step step;
    struct jq_runner runner;
    struct list works;     /* the answers are for the first */
    struct work *unsent;   /* the first that is not all sent, or NULL */
    size_t sent;           /* of its messages */
    size_t suspects;       /* so many go one at a time, since one of them has killed a worker */
    struct jq_process own; /* for `apply` */
};

static struct work *first_work(const struct jq_step *jq)
{
    return list_first(&jq->works, struct work, link);
}

/* One that is too long keeps its place in the order as an empty input. */
static struct slice input_of_message(const struct message *message)
{
    return message->body_length <= JQ_INPUT_MAX ? message_body(message) : (struct slice){0};
}

static bool emit(const struct message *message, struct slice outputs, struct messages *out,
                 struct error *error)
{
    for (struct jq_frame output; jq_frame_next(&outputs, &output);) {
        if (!step_emit_as(message, SLICE(JSON_CONTENT_TYPE), output.text, out, error))
            return false;
    }
    return true;
}

static void send_again(struct jq_step *jq)
{
    jq->unsent = first_work(jq);
    jq->sent = jq->unsent ? jq->unsent->answered : 0;
}

static void finish(struct work *work, const struct error *failure)
{
    link_remove(&work->link);
    work->ops->done(work, failure);
}

static void take_answer(struct jq_step *jq, struct work *work, struct slice outputs, struct jq_frame last)
{
    const struct message *message = work->in.items[work->answered++];
    struct error error;
    bool is_good = step_check_size(message, JQ_INPUT_MAX, &error) &&
                   (last.kind == JQ_DONE ? emit(message, outputs, &work->out, &error)
                                         : error_set(&error, ERROR_INVALID, "%.*s", SLICE_ARGS(last.text)));
    bool is_last = work->answered == work->in.count;
    jq->suspects -= jq->suspects > 0;
    if (is_last || !is_good)
        finish(work, is_good ? NULL : &error);
    if (!is_last && !is_good) {
        /* The other parts of a failed message could keep the worker for hours. */
        jq_runner_stop(&jq->runner);
        send_again(jq);
    }
}

static void exchange(struct jq_step *jq, struct bus *bus)
{
    struct jq_runner *runner = &jq->runner;
    struct slice outputs;
    struct jq_frame last;
    for (struct work *work;
         (work = first_work(jq)) && work->ops->has_room(work) && jq_runner_receive(runner, &outputs, &last);)
        take_answer(jq, work, outputs, last);
    while (jq->unsent && !(jq->suspects && runner->unanswered) && jq_runner_ask(runner, bus)) {
        jq_runner_send(runner, input_of_message(jq->unsent->in.items[jq->sent]));
        if (++jq->sent == jq->unsent->in.count) {
            jq->unsent = list_next(&jq->works, jq->unsent, struct work, link);
            jq->sent = 0;
        }
    }
    jq_runner_flush(runner);
}

static void stirred(struct jq_runner *runner)
{
    struct jq_step *jq = container_of(runner, struct jq_step, runner);
    if (first_work(jq))
        first_work(jq)->ops->wake(first_work(jq));
}

static size_t count_unanswered(const struct jq_step *jq)
{
    size_t count = jq->sent;
    for (struct work *work = first_work(jq); work != jq->unsent;
         work = list_next(&jq->works, work, struct work, link))
        count += work->in.count;
    return first_work(jq) ? count - first_work(jq)->answered : 0;
}

/* Only a message that had a worker all to itself is known to have killed it. */
static void lost(struct jq_runner *runner, const struct error *cause, bool was_fresh)
{
    struct jq_step *jq = container_of(runner, struct jq_step, runner);
    if (cause) {
        size_t unanswered = count_unanswered(jq);
        jq->suspects = max_u64(jq->suspects, unanswered);
        if (was_fresh && unanswered == 1) {
            jq->suspects--;
            finish(first_work(jq), cause);
        }
    }
    send_again(jq);
}

static struct step *open_jq(const json_t *settings, struct error *error)
{
    static const struct jq_runner_ops ops = {stirred, lost};
    struct slice program = json_slice(settings);
    if (!slice_trim(program).length || memchr(program.data, '\0', program.length)) {
        json_refuse("it", settings, "a program in quotes, as in '{id: .order.id}'", error);
        return NULL;
    }
    if (program.length > JQ_PROGRAM_MAX) {
        error_format(error, ERROR_INVALID, "a program may take %zu KiB at most", JQ_PROGRAM_MAX / KiB);
        return NULL;
    }
    struct jq_step *jq = memory_new(struct jq_step);
    jq->runner = (struct jq_runner){&ops, .program = program};
    list_init(&jq->works);
    return &jq->step;
}

static bool apply_jq(struct step *step, struct message *message, struct messages *out, struct error *error)
{
    struct jq_step *jq = container_of(step, struct jq_step, step);
    struct buffer outputs = {0};
    bool applied = step_check_size(message, JQ_INPUT_MAX, error) &&
                   (jq->own.id || jq_process_compile(&jq->own, jq->runner.program, error)) &&
                   jq_process_run(&jq->own, message_body(message), &outputs, error) &&
                   emit(message, buffer_slice(&outputs), out, error);
    buffer_free(&outputs);
    return applied;
}

static void close_jq(struct step *step)
{
    struct jq_step *jq = container_of(step, struct jq_step, step);
    while (list_pop(&jq->works, struct work, link)) {
    }
    jq_runner_stop(&jq->runner);
    jq_process_end(&jq->own);
    free(jq);
}

static void submit(struct step *step, struct work *work)
{
    struct jq_step *jq = container_of(step, struct jq_step, step);
    work->answered = 0;
    list_append(&jq->works, &work->link);
    if (!jq->unsent)
        jq->unsent = work;
}

static const struct error *resume(struct step *step, struct bus *bus)
{
    struct jq_step *jq = container_of(step, struct jq_step, step);
    exchange(jq, bus);
    return jq->runner.trouble.kind ? &jq->runner.trouble : NULL;
}

static void note_needs(const struct step *step, size_t index, struct needs *needs)
{
    struct slice program = container_of(step, struct jq_step, step)->runner.program;
    array_push(&needs->programs, (struct need_program){slice_copy(program), index});
}

const struct step_type jq_step = {"jq", open_jq, apply_jq, close_jq, submit, resume, note_needs};
