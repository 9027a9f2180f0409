#include "bus/route/jq/runner.h"

#include <errno.h>
#include <sys/socket.h>

#include "bus/bus.h"
#include "net/socket_watch.h"

enum { READ_SIZE = 256 * KiB, OUTPUT_AHEAD = 256 * KiB, REVIEW_MS = 1000, IDLE_REVIEWS_MAX = 60 };

struct jq_pool {
    size_t running;
    struct list waiting;
};

void jq_pool_open(struct bus *bus)
{
    bus->jq = memory_new(struct jq_pool);
    list_init(&bus->jq->waiting);
}

void jq_pool_close(struct bus *bus)
{
    free(bus->jq);
    bus->jq = NULL;
}

static void start_timer(struct jq_runner *runner, int64_t delay, timer_fn *fire)
{
    struct broker *broker = runner->bus->broker;
    timer_start(&broker->timers, &runner->timer, broker_now(broker) + delay, fire);
}

static void stir(struct timer *timer)
{
    struct jq_runner *runner = container_of(timer, struct jq_runner, timer);
    runner->ops->stirred(runner);
}

static void call_next_in_line(struct jq_pool *pool)
{
    struct jq_runner *next = list_first(&pool->waiting, struct jq_runner, waiting);
    if (next && pool->running < JQ_WORKERS_MAX)
        start_timer(next, 0, stir);
}

static void stop_watching(struct jq_runner *runner)
{
    if (!runner->watch)
        return;
    socket_watch_destroy(runner->watch);
    runner->watch = NULL;
    runner->bus->jq->running--;
}

void jq_runner_stop(struct jq_runner *runner)
{
    if (!runner->bus)
        return;
    stop_watching(runner);
    jq_process_end(&runner->process);
    timer_stop(&runner->bus->broker->timers, &runner->timer);
    link_remove(&runner->waiting);
    call_next_in_line(runner->bus->jq);
    buffer_free(&runner->out);
    buffer_free(&runner->in);
    *runner = (struct jq_runner){runner->ops, runner->program, .bus = runner->bus};
}

/* It tries again when the timer has fired. */
static void give_up(struct jq_runner *runner, const struct error *trouble)
{
    jq_runner_stop(runner);
    runner->trouble = *trouble;
    start_timer(runner, REVIEW_MS, stir);
}

static void bury(struct jq_runner *runner)
{
    struct error cause;
    stop_watching(runner);
    jq_process_bury(&runner->process, &cause);
    if (!runner->has_compiled) {
        give_up(runner, &cause);
        return;
    }
    bool was_busy = runner->unanswered;
    bool was_fresh = !runner->answers;
    jq_runner_stop(runner);
    runner->ops->lost(runner, was_busy ? &cause : NULL, was_fresh);
}

/* A worker keeps its place until it has answered something, or a slow message would never get through. */
static void review(struct timer *timer)
{
    struct jq_runner *runner = container_of(timer, struct jq_runner, timer);
    bool has_answered = runner->answers > runner->answers_at_review;
    bool is_at_rest = runner->has_compiled && (!runner->unanswered || runner->has_answer);
    runner->answers_at_review = runner->answers;
    runner->idle_reviews = has_answered || !is_at_rest ? 0 : runner->idle_reviews + 1;
    if (runner->idle_reviews < IDLE_REVIEWS_MAX &&
        (list_empty(&runner->bus->jq->waiting) || !(runner->answers || is_at_rest))) {
        start_timer(runner, REVIEW_MS, review);
        return;
    }
    jq_runner_stop(runner);
    runner->ops->lost(runner, NULL, false);
    runner->ops->stirred(runner);
}

static struct slice unread(const struct jq_runner *runner)
{
    return slice_after(buffer_slice(&runner->in), runner->taken);
}

static void note_verdict(struct jq_runner *runner, struct jq_frame verdict)
{
    struct error error;
    if (verdict.kind == JQ_DONE) {
        runner->has_compiled = true;
        runner->has_answer = false;
        runner->in.length = 0;
        runner->trouble.kind = ERROR_NONE;
    } else {
        error_format(&error, ERROR_INVALID, "%.*s", SLICE_ARGS(verdict.text));
        give_up(runner, &error);
    }
}

static void read_answers(struct jq_runner *runner)
{
    buffer_drop(&runner->in, runner->taken);
    runner->taken = 0;
    ssize_t count =
        recv(runner->process.socket, buffer_reserve(&runner->in, READ_SIZE), READ_SIZE, MSG_DONTWAIT);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    /* No sound worker makes an answer this long. */
    if (count <= 0 || runner->in.length > 2 * JQ_OUTPUT_MAX) {
        bury(runner);
        return;
    }
    runner->in.length += (size_t)count;
    struct slice rest = unread(runner);
    struct slice outputs;
    struct jq_frame last;
    runner->has_answer = jq_answer_next(&rest, &outputs, &last);
    if (runner->has_answer && !runner->has_compiled)
        note_verdict(runner, last);
}

static void on_ready(void *owner, UNUSED int socket, int events)
{
    struct jq_runner *runner = owner;
    if (events & UV_READABLE && !runner->has_answer)
        read_answers(runner);
    jq_runner_flush(runner);
    runner->ops->stirred(runner);
}

/* A worker that has died is noticed by reading, after the answers that it has left. */
void jq_runner_flush(struct jq_runner *runner)
{
    if (!runner->watch)
        return;
    struct slice rest = slice_after(buffer_slice(&runner->out), runner->written);
    ssize_t sent =
        rest.length ? send(runner->process.socket, rest.data, rest.length, MSG_DONTWAIT | MSG_NOSIGNAL) : 0;
    if (sent == (ssize_t)rest.length || (sent < 0 && errno != EAGAIN && errno != EINTR))
        runner->written = runner->out.length = 0;
    else if (sent > 0)
        runner->written += (size_t)sent;
    int events = (runner->has_answer ? 0 : UV_READABLE) | (runner->out.length ? UV_WRITABLE : 0);
    if (events != runner->events)
        socket_watch_set(runner->watch, events);
    runner->events = events;
}

static void start(struct jq_runner *runner)
{
    struct error error;
    if (!jq_process_start(&runner->process, &error)) {
        give_up(runner, &error);
        return;
    }
    runner->watch = socket_watch_create(runner->bus->loop, runner->process.socket, on_ready, runner);
    if (!runner->watch) {
        error_format(&error, ERROR_SYSTEM, "cannot wait for the worker for jq");
        give_up(runner, &error);
        return;
    }
    link_remove(&runner->waiting);
    runner->bus->jq->running++;
    call_next_in_line(runner->bus->jq);
    jq_frame_put(&runner->out, JQ_COMPILE, runner->program);
    start_timer(runner, REVIEW_MS, review);
}

bool jq_runner_ask(struct jq_runner *runner, struct bus *bus)
{
    runner->bus = bus;
    if (!runner->watch && !timer_running(&runner->timer)) {
        list_include(&bus->jq->waiting, &runner->waiting);
        if (bus->jq->running < JQ_WORKERS_MAX &&
            runner == list_first(&bus->jq->waiting, struct jq_runner, waiting))
            start(runner);
    }
    return runner->has_compiled && runner->out.length < OUTPUT_AHEAD;
}

void jq_runner_send(struct jq_runner *runner, struct slice input)
{
    jq_frame_put(&runner->out, JQ_INPUT, input);
    runner->unanswered++;
}

bool jq_runner_receive(struct jq_runner *runner, struct slice *outputs, struct jq_frame *last)
{
    struct slice rest = unread(runner);
    runner->has_answer = runner->has_answer && runner->unanswered && jq_answer_next(&rest, outputs, last);
    if (!runner->has_answer)
        return false;
    runner->taken = runner->in.length - rest.length;
    runner->has_answer = rest.length;
    runner->unanswered--;
    runner->answers++;
    return true;
}
