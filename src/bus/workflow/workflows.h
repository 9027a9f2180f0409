/* Workflows as a kind of definition, and what all of them share. docs/workflows.md says what they do.
 *
 *     plan      a definition, checked          run       a run, and its row
 *     machine   what a run does next           document  the JSON of commands and replies
 *     address   where a worker replies         engine    one transition, in one record
 *     workflow  the table, and its versions    tracker   the index of runs
 *     intake    the queues that it consumes    sending   the messages that it makes
 *     awaiting  runs and events that wait for each other */
#pragma once

#include "bus/workflow/workflow.h"
#include "core/reply.h"

/* The bytes of runs that one task may rewrite. */
#define WORKFLOWS_EFFORT_MAX (2 * MiB)

struct workflows {
    struct bus *bus;
    struct list list;
    struct map by_tag, by_table;
    struct reply_taker reply_taker;
    uint64_t counts[VIEW_COUNT];

    /* The timers of runs and events are fired by a task: a share in each turn, and only while the disk keeps
     * up. One timer of the broker stands for them all. */
    struct timers clock;
    struct timer alarm_clock;
    struct bus_task tick;
    size_t effort;
};

extern const struct bus_kind workflow_kind;

/* As "running" or "overdue". */
const char *workflows_view_name(unsigned view);

/* How many runs of every workflow are in that view. */
uint64_t workflows_count(const struct broker *broker, unsigned view);

/* What the API shows of one. */
void workflows_put_status(const struct workflow *workflow, json_t *status);

/* As timer_start. */
void workflows_set_timer(struct workflows *all, struct timer *timer, int64_t due, timer_fn *fire);

/* For how many milliseconds to leave the runs alone, because of an alarm or because the disk is behind. */
int64_t workflows_pause(const struct broker *broker, const char *alarm);

/* New runs leave a quarter of --table-limit to those that are under way, and to the tables' other users. */
enum room { ROOM_FOR_NEW, ROOM_FOR_PROGRESS };

/* Forgets runs that have ended, if it must. ERROR_LIMIT. */
bool workflows_make_room(struct workflows *all, enum room room, size_t bytes, struct error *error);
