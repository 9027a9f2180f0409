/* A broker's share of access control: its users, the logins that are being checked, and where hashes are
 * worked out. */
#pragma once

#include "base/map.h"
#include "base/timer.h"
#include "base/worker.h"
#include "core/access/pattern.h"

struct broker;

struct access {
    /* The driver sets these two after broker_open. Without a worker, as in a simulation, jobs run on the
     * broker's thread at the end of the turn. Drain the worker's mailbox between closing the last client
     * and closing the broker. */
    struct worker *worker;
    bool allow_remote_guest;

    struct map users;                  /* by name */
    struct user_watcher *user_watcher; /* optional */
    struct matcher matcher;
    uint64_t last_stamp;   /* of a permission */
    struct logins *logins; /* NULL until one has needed a hash */

    struct list jobs; /* for want of a worker */
    struct timer job_timer;
};

void access_init(struct broker *broker);
void access_free(struct broker *broker);

/* For a new broker: the vhost "/", and guest as its administrator. */
void access_found(struct broker *broker);

/* Its `done` is called later, never from within this call. */
void access_submit(struct broker *broker, struct job *job);
