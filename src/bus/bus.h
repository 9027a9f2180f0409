/* The message bus: schemas, routes, workflows and links to other brokers, all made from definitions.
 *
 * A definition is a parameter of a vhost whose component names a kind (kind.h) and whose value is JSON. The
 * bus follows the parameters: it starts what is added when the turn ends, and stops what is removed at once.
 * It keeps nothing durable of its own. */
#pragma once

#include "bus/kind.h"
#include "core/parameter.h"

struct loop;

struct bus {
    struct broker *broker;
    struct loop *loop;
    struct parameter_watcher watcher;

    struct roster definitions; /* of every kind and vhost, oldest first */
    struct map by_parameter;   /* the same, by the addresses of their parameters */
    struct list unstarted;

    struct list tasks;   /* for the end of this turn */
    struct list waiting; /* tasks that wait for the disk */
    uint64_t durable;    /* when those were last looked at */

    /* What the definitions of a kind share. Each is NULL until its kind makes it. */
    struct jq_pool *jq;

    struct workflows *workflows;

    struct federation *federation;
};

/* After recovery. The bus must stay at its address. What is defined starts when the first turn ends. */
void bus_open(struct bus *bus, struct broker *broker, struct loop *loop);

/* After broker_begin_stop, and before the loop is closed. It may be opened again. */
void bus_close(struct bus *bus);

/* The one that is open on this broker. NULL if there is none, as in a rehearsal. */
static inline struct bus *bus_of(const struct broker *broker)
{
    return broker->parameter_watcher ? container_of(broker->parameter_watcher, struct bus, watcher) : NULL;
}

/* The driver calls the first after each broker_end_turn, and does not sleep while the second is true. */
void bus_end_turn(struct bus *bus);
bool bus_has_work(const struct bus *bus);

/* Work for the end of a turn, where any call into the core is allowed. All that one task logs is in one
 * record. Embed it; zeroed, it is idle, and it is so again when it runs. */
struct bus_task;
typedef void bus_task_fn(struct bus_task *task);

struct bus_task {
    struct link link;
    bus_task_fn *run;
    uint64_t position;
};

/* Runs it once, however often it is posted before then. One that a task posts runs in the next turn, so
 * work that is done a share at a time starves nobody. It may be called from any callback. */
void bus_post(struct bus *bus, struct bus_task *task, bus_task_fn *run);

/* The same, once `position` is durable. If the task is waiting already, the earlier position holds. */
void bus_post_when_durable(struct bus *bus, struct bus_task *task, uint64_t position, bus_task_fn *run);

static inline void bus_cancel(struct bus_task *task)
{
    link_remove(&task->link);
}
