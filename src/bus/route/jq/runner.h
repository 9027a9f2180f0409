/* Keeps a worker (process.h) for one program on the loop, while there is work for it. At most JQ_WORKERS_MAX
 * run at once, and past that the runners take turns. */
#pragma once

#include "base/list.h"
#include "base/timer.h"
#include "bus/route/jq/process.h"

struct bus;
struct jq_runner;

enum { JQ_WORKERS_MAX = 32 };

struct jq_runner_ops {
    /* There are new answers or room for inputs, or the runner is ready or in trouble. */
    void (*stirred)(struct jq_runner *runner);
    /* The worker is gone, and the inputs that are not answered with it. `cause` is NULL unless it died of one
     * of them. `was_fresh` if it had answered none before. */
    void (*lost)(struct jq_runner *runner, const struct error *cause, bool was_fresh);
};

/* Embed it. Set the first two members and zero the rest. */
struct jq_runner {
    const struct jq_runner_ops *ops;
    struct slice program;
    struct error trouble; /* why it has no worker that works; ERROR_NONE if nothing is wrong */
    size_t unanswered;    /* inputs */

    struct bus *bus;
    struct link waiting; /* for its turn */
    struct timer timer;
    struct jq_process process;
    struct socket_watch *watch;
    int events;
    struct buffer out, in;
    size_t written, taken; /* of these two */
    bool has_compiled;
    bool has_answer; /* a whole one has not been taken, so no more is read */
    uint64_t answers, answers_at_review;
    int idle_reviews;
};

/* Whether it takes an input now. If it has no worker, it gets one. */
bool jq_runner_ask(struct jq_runner *runner, struct bus *bus);
void jq_runner_send(struct jq_runner *runner, struct slice input);

/* The next answer, as jq_answer_next gives it, which lasts until the next call. False if there is none. */
bool jq_runner_receive(struct jq_runner *runner, struct slice *outputs, struct jq_frame *last);

/* After sending or receiving. */
void jq_runner_flush(struct jq_runner *runner);

/* Ends the worker, without calling back. The runner may be freed, or used again. */
void jq_runner_stop(struct jq_runner *runner);

/* For the kind "route": the bus's share of this. */
void jq_pool_open(struct bus *bus);
void jq_pool_close(struct bus *bus);
