/* A redrive is a job that moves the messages of a queue back to where they failed (origin.h), each in one
 * record. It has the rights of the user who started it, and outlives that client but not a restart.
 * A queue owns its latest, which stays to be looked at when it has ended. */
#pragma once

#include "core/queue/scan.h"

struct redrive_request {
    struct filter filter; /* the job takes it over, and leaves this one zeroed */
    struct slice target;  /* a queue for them all; without data, each goes to its origin */
    int64_t limit;        /* of messages moved, or UNLIMITED */
    int64_t rate;         /* messages a second, or UNLIMITED */
    bool dry_run;
};

enum redrive_state { REDRIVE_RUNNING, REDRIVE_DONE, REDRIVE_CANCELLED, REDRIVE_FAILED };

/* Why a message was not moved. */
enum stay { STAY_NO_ORIGIN, STAY_NO_TARGET, STAY_TARGET_FULL, STAY_DENIED, STAY_LEASED, STAY_COUNT };

struct redrive_target {
    struct slice name;
    uint64_t moved;
    int64_t full_since; /* or NEVER */
    bool is_given_up;
};

/* What it has counted may be told once broker_barrier is durable. */
struct redrive {
    enum redrive_state state;
    struct error failure;
    bool dry_run;
    int64_t started_at, ended_at;
    uint64_t total, moved, stayed[STAY_COUNT];
    struct map targets; /* by name */
    struct scan scan;

    struct client client;
    struct slice target;
    int64_t limit, rate;
    int64_t next_move; /* in microseconds since it started */
};

/* ERROR_CONFLICT if the queue has one running, or is a stream. */
struct redrive *redrive_start(struct client *client, struct slice name, struct redrive_request *request,
                              struct error *error);

/* The queue's latest, or ERROR_NOT_FOUND. */
struct redrive *redrive_require(const struct client *client, struct slice name, struct error *error);

/* Does nothing to one that has ended. */
void redrive_cancel(struct redrive *redrive);

/* For the queue. */
void redrive_free(struct queue *queue);
