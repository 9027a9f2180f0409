/* The worker's side of process.h. */
#include <errno.h>
#include <jq.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#include "bus/route/jq/process.h"
#include "bus/route/jq/program.h"
#include "bus/route/jq/sandbox.h"

enum { TICKS_A_SECOND = 20, COMPILE_SECONDS = 5, READ_SIZE = 64 * KiB, WRITE_AT = 16 * KiB };

/* Of the processor's time, so a busy machine fails no message. A signal handler can reach only a global. */
static volatile sig_atomic_t ticks_left;

struct worker {
    struct error confinement; /* why there is none; ERROR_NONE if all is well */
    struct jq_program program;
    struct buffer in, lines, out;
};

static void tick(UNUSED int signal)
{
    if (--ticks_left < 0)
        _exit(JQ_EXIT_TIME);
}

static void run_out_of_memory(UNUSED void *context)
{
    _exit(JQ_EXIT_MEMORY);
}

static void prepare_signals(void)
{
    /* These may be sent to the broker's whole group, and are no fault of the message in hand. */
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = tick, .sa_flags = SA_RESTART}, NULL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    struct timeval interval = {.tv_usec = 1000000 / TICKS_A_SECOND};
    setitimer(ITIMER_PROF, &(struct itimerval){interval, interval}, NULL);
}

static void write_answers(struct worker *worker)
{
    ticks_left = TICKS_A_SECOND;
    for (struct slice rest = buffer_slice(&worker->out); rest.length;) {
        ssize_t written = write(STDIN_FILENO, rest.data, rest.length);
        if (written < 0 && errno != EINTR)
            _exit(EXIT_FAILURE);
        rest = slice_after(rest, (size_t)max_i64(written, 0));
    }
    worker->out.length = 0;
}

static bool obey(struct worker *worker, struct jq_frame request, struct error *error)
{
    if (worker->confinement.kind) {
        *error = worker->confinement;
        return false;
    }
    if (request.kind == JQ_COMPILE)
        return jq_program_compile(&worker->program, request.text, error);
    worker->lines.length = 0;
    if (!jq_program_run(&worker->program, request.text, &worker->lines, error))
        return false;
    for (struct slice rest = buffer_slice(&worker->lines), line; slice_cut(&rest, '\n', &line);)
        jq_frame_put(&worker->out, JQ_OUTPUT, line);
    return true;
}

static void answer(struct worker *worker, struct jq_frame request)
{
    size_t seconds = request.kind == JQ_COMPILE ? COMPILE_SECONDS : 1 + request.text.length / MiB;
    sig_atomic_t ticks = (sig_atomic_t)(seconds * TICKS_A_SECOND);
    ticks_left = ticks;
    struct error error;
    if (obey(worker, request, &error))
        jq_frame_put(&worker->out, JQ_DONE, (struct slice){0});
    else
        jq_frame_put(&worker->out, JQ_FAILED, slice_of_string(error.text));
    /* Answers are written in batches, but none waits for longer than a tick. */
    if (ticks_left < ticks || worker->out.length >= WRITE_AT)
        write_answers(worker);
}

int jq_worker_run(void)
{
    struct worker worker = {0};
    ticks_left = TICKS_A_SECOND;
    prepare_signals();
    jv_nomem_handler(run_out_of_memory, NULL);
    jq_sandbox_enter(JQ_MEMORY_MAX, &worker.confinement);
    for (;;) {
        ssize_t count = read(STDIN_FILENO, buffer_reserve(&worker.in, READ_SIZE), READ_SIZE);
        if (count == 0 || (count < 0 && errno != EINTR))
            _exit(EXIT_SUCCESS); /* what runs at an ordinary exit is not allowed any more */
        worker.in.length += (size_t)max_i64(count, 0);
        struct slice rest = buffer_slice(&worker.in);
        for (struct jq_frame request; jq_frame_next(&rest, &request);)
            answer(&worker, request);
        buffer_drop(&worker.in, worker.in.length - rest.length);
        write_answers(&worker);
    }
}
