#include "load/run.h"

#include <stdio.h>
#include <time.h>

void run_init(struct run *run, const struct protocol *protocol)
{
    const struct options *options = &run->options;
    run->protocol = protocol;
    body_format_init(&run->bodies, options->size, options->json);
    tally_init(&run->tally, options);
    run->queue_names = allocate(options->queues * sizeof *run->queue_names);
    for (long queue = 0; queue < options->queues; queue++)
        if (asprintf(&run->queue_names[queue], "%s-%ld", options->name, queue) < 0)
            abort();
}

void run_tick(struct run *run)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    run->now = time.tv_sec * SECOND + time.tv_nsec;
}

void run_start(struct run *run)
{
    if (run->started)
        return;
    run_tick(run);
    run->started = run->now;
}

void run_consume(struct run *run, const uint8_t *body, size_t size)
{
    struct stamp stamp;
    run->tally.consumed++;
    run->last_progress = run->now;
    if (body_check(&run->bodies, body, size, &stamp))
        tally_arrival(&run->tally, stamp, run->now);
    else
        run->tally.corrupt++;
}

static void report(const struct run *run, const char *error)
{
    int64_t elapsed = run->last_progress > run->started ? run->last_progress - run->started : 1;
    tally_print(&run->tally, (double)elapsed / SECOND, error);
}

void run_finish(const struct run *run)
{
    report(run, "");
    exit(0);
}

void run_fail(const struct run *run, const char *why)
{
    char error[300] = {0};
    for (size_t i = 0; why[i] && i < sizeof error - 1; i++)
        error[i] = why[i] < ' ' || why[i] > '~' || why[i] == '"' || why[i] == '\\' ? '?' : why[i];
    report(run, error);
    exit(3);
}
