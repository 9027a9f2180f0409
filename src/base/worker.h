/* Threads that do what may block, so that the thread that owns the broker never does. */
#pragma once

#include <pthread.h>

#include "base/error.h"
#include "base/list.h"

/* Embed it. From its submission until `done`, whatever `run` touches belongs to the worker. */
struct job {
    void (*run)(struct job *job);  /* on the worker's thread */
    void (*done)(struct job *job); /* afterwards on the owner's thread, exactly once; may free the job */
    uint64_t microseconds;         /* that `run` took */
    struct link link;
};

/* Where finished jobs wait for the owner's thread. */
struct mailbox {
    int fd; /* readable while there is something to collect */
    size_t expected;
    pthread_mutex_t lock;
    struct list finished;
};

/* One thread, which runs its jobs in order. */
struct worker {
    struct mailbox *mailbox;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    struct list jobs;
    bool stopping;
};

bool mailbox_open(struct mailbox *mailbox, struct error *error);
void mailbox_close(struct mailbox *mailbox);

/* Calls `done` for the jobs that have finished. */
void mailbox_collect(struct mailbox *mailbox);

/* Blocks until no job is left, counting those that `done` submits. */
void mailbox_drain(struct mailbox *mailbox);

/* `name` is what ps shows, and has at most 15 characters. */
bool worker_start(struct worker *worker, struct mailbox *mailbox, const char *name, struct error *error);

/* Waits for the jobs in hand. Does nothing to a zeroed worker. */
void worker_stop(struct worker *worker);

void worker_submit(struct worker *worker, struct job *job);
