#include "bus/workflow/tracker.h"

#include <inttypes.h>
#include <stdio.h>

#include "bus/workflow/awaiting.h"
#include "bus/workflow/engine.h"
#include "bus/workflow/workflows.h"

enum {
    TRACKER_COST = sizeof(struct tracker) + 80, /* with its share of the map, the clock and the allocator */
    ALARMS_LOGGED_MAX = 10,                     /* runs of one workflow at a time */
    ENDED = 1 << RUN_DONE | 1 << RUN_FAILED,
};

/* A number set is read upwards, and lists begin with the newest run. */
static uint64_t mirrored(uint64_t number)
{
    return ADDRESS_NUMBER_END - number;
}

void tracker_init_all(struct workflow *workflow)
{
    for (size_t i = 0; i < VIEW_COUNT; i++)
        number_set_remove_range(&workflow->views[i], 0, mirrored(0));
    list_init(&workflow->done.trackers);
    list_init(&workflow->failed.trackers);
}

static void identify(const struct version *version, uint64_t number, struct run *run)
{
    run_clear(run);
    run->plan = version->plan;
    run->version = version->number;
    run->workflow = version->workflow->name;
    run->number = number;
    snprintf(run->id, sizeof run->id, "%012" PRIx64 "-%" PRIu64, version->workflow->tag, number);
}

static struct tracker *add(struct version *version, uint64_t number)
{
    struct workflow *workflow = version->workflow;
    struct tracker *tracker = memory_alloc(sizeof *tracker);
    *tracker = (struct tracker){.number = number, .version = version};
    map_add_number(&workflow->trackers, number, tracker);
    workflow->next_run = max_u64(workflow->next_run, number + 1);
    workflow->broker->table_bytes += TRACKER_COST;
    version->runs++;
    return tracker;
}

struct tracker *tracker_create(struct workflow *workflow, struct run *run)
{
    identify(workflow_latest(workflow), workflow->next_run, run);
    return add(workflow_latest(workflow), workflow->next_run);
}

struct tracker *tracker_find(const struct workflow *workflow, struct slice id)
{
    char tag[16];
    snprintf(tag, sizeof tag, "%012" PRIx64 "-", workflow->tag);
    int64_t number;
    if (slice_starts_with(id, slice_of_string(tag)))
        id = slice_after(id, strlen(tag));
    return slice_to_integer(id, &number) ? map_find_number(&workflow->trackers, (uint64_t)number) : NULL;
}

struct tracker *tracker_next(const struct workflow *workflow, unsigned views, uint64_t before)
{
    uint64_t from = mirrored(min_u64(before, workflow->next_run)) + 1;
    uint64_t first = mirrored(0);
    for (size_t i = 0; i < VIEW_COUNT; i++) {
        if (views & 1U << i)
            first = min_u64(first, number_set_next(&workflow->views[i], from));
    }
    return map_find_number(&workflow->trackers, mirrored(first));
}

void tracker_load(const struct tracker *tracker, struct run *run)
{
    identify(tracker->version, tracker->number, run);
    bool is_sound =
        run_decode(run, workflow_get_row(tracker->version->workflow, WORKFLOW_ROW_RUN, tracker->number));
    assert(is_sound);
}

/* Its places */

static bool is_unfinished(unsigned views)
{
    return views && !(views & ENDED);
}

static void set_views(struct tracker *tracker, unsigned views)
{
    struct version *version = tracker->version;
    struct workflow *workflow = version->workflow;
    for (size_t i = 0; i < VIEW_COUNT; i++) {
        if (!((tracker->views ^ views) & 1U << i))
            continue;
        bool joins = views & 1U << i;
        if (joins)
            number_set_add(&workflow->views[i], mirrored(tracker->number));
        else
            number_set_remove(&workflow->views[i], mirrored(tracker->number));
        workflow->counts[i] += joins ? 1 : -1;
        workflow->all->counts[i] += joins ? 1 : -1;
    }
    version->unfinished += is_unfinished(views) - is_unfinished(tracker->views);
    tracker->views = (uint8_t)views;
}

static void report_alarm(const struct tracker *tracker, const struct run *run, unsigned view)
{
    const struct workflow *workflow = tracker->version->workflow;
    struct slice step = run_current_step(run)->name;
    if (!workflow->counts[view])
        workflow_log(workflow, LOG_INFO, "no run is %s any more", view == RUN_STUCK ? "stuck" : "overdue");
    if (!tracker_is_in(tracker, view) || workflow->counts[view] > ALARMS_LOGGED_MAX)
        return;
    if (view == RUN_STUCK)
        workflow_log(workflow, LOG_ERROR,
                     "run %s is stuck, as step '%.*s' cannot be undone: %.*s; retry or cancel it", run->id,
                     SLICE_ARGS(step), SLICE_ARGS(run_stuck_reason(run)));
    else
        workflow_log(workflow, LOG_WARNING, "run %s is overdue, at step '%.*s'", run->id, SLICE_ARGS(step));
}

static void come_due(struct timer *timer)
{
    engine_note_time(container_of(timer, struct tracker, timer));
}

void tracker_schedule(struct tracker *tracker, const struct run *run)
{
    struct workflow *workflow = tracker->version->workflow;
    enum run_state state = run_state(run);
    int64_t overdue_at = state == RUN_RUNNING || state == RUN_UNDOING ? run->overdue_at : NEVER;
    bool is_overdue = overdue_at <= broker_now(workflow->broker);
    unsigned before = tracker->views;
    set_views(tracker, 1U << state | (unsigned)is_overdue << VIEW_OVERDUE);
    if ((before ^ tracker->views) & 1U << RUN_STUCK)
        report_alarm(tracker, run, RUN_STUCK);
    if ((before ^ tracker->views) & 1U << VIEW_OVERDUE)
        report_alarm(tracker, run, VIEW_OVERDUE);
    workflows_set_timer(workflow->all, &tracker->timer, min_i64(run->due, is_overdue ? NEVER : overdue_at),
                        come_due);
}

static struct archive *archive_of(const struct tracker *tracker)
{
    struct workflow *workflow = tracker->version->workflow;
    return tracker_is_in(tracker, RUN_DONE) ? &workflow->done : &workflow->failed;
}

static void leave_list(struct tracker *tracker)
{
    if (tracker->match) {
        awaiting_leave(tracker);
    } else if (link_in_list(&tracker->link)) {
        archive_of(tracker)->count--;
        link_remove(&tracker->link);
    }
}

/* A run that a late success may reopen stays out of the archive, and so is kept for all of its time. */
static void place(struct tracker *tracker, const struct run *run)
{
    leave_list(tracker);
    tracker_schedule(tracker, run);
    if (run->phase == PHASE_AWAITING) {
        awaiting_join(tracker, run->awaited);
    } else if (run->phase == PHASE_DONE || (run->phase == PHASE_FAILED && !run->is_doubtful)) {
        list_append(&archive_of(tracker)->trackers, &tracker->link);
        archive_of(tracker)->count++;
    }
}

/* Two go for each that comes, so a lower limit is reached by and by. */
static void trim(const struct workflow *workflow, struct archive *archive)
{
    int forgotten = 0;
    list_each_safe (oldest, &archive->trackers, struct tracker, link) {
        if (forgotten++ == 2 || archive->count <= (uint64_t)workflow_latest(workflow)->plan->keep_runs)
            break;
        tracker_forget(oldest);
    }
}

void tracker_save(struct tracker *tracker, const struct run *run)
{
    struct workflow *workflow = tracker->version->workflow;
    struct buffer row = {0};
    buffer_reserve(&row, run_data_size(run) + 256);
    run_encode(run, &row);
    place(tracker, run);
    workflow_put_row(workflow, WORKFLOW_ROW_RUN, tracker->number, &row);
    if (is_unfinished(tracker->views))
        return;
    trim(workflow, archive_of(tracker));
    workflow_note_unused(tracker->version);
}

bool tracker_restore(struct workflow *workflow, uint64_t number, struct slice row)
{
    struct run run;
    list_each (version, &workflow->versions, struct version, link) {
        if (version->number != run_version_in(row))
            continue;
        identify(version, number, &run);
        if (!run_decode(&run, row))
            return false;
        place(add(version, number), &run);
        return true;
    }
    return false;
}

static void release(struct tracker *tracker)
{
    struct workflow *workflow = tracker->version->workflow;
    leave_list(tracker);
    set_views(tracker, 0);
    timer_stop(&workflow->all->clock, &tracker->timer);
    workflow->broker->table_bytes -= TRACKER_COST;
    tracker->version->runs--;
    free(tracker);
}

void tracker_forget(struct tracker *tracker)
{
    struct version *version = tracker->version;
    workflow_delete_row(version->workflow, WORKFLOW_ROW_RUN, tracker->number);
    map_remove_number(&version->workflow->trackers, tracker->number);
    release(tracker);
    workflow_note_unused(version);
}

bool tracker_forget_oldest(struct workflow *workflow)
{
    struct archive *archive = workflow->done.count ? &workflow->done : &workflow->failed;
    if (!archive->count)
        return false;
    tracker_forget(list_first(&archive->trackers, struct tracker, link));
    return true;
}

void tracker_free_all(struct workflow *workflow)
{
    struct tracker *tracker;
    map_each (tracker, &workflow->trackers)
        release(tracker);
    map_free(&workflow->trackers);
    for (size_t i = 0; i < VIEW_COUNT; i++)
        number_set_free(&workflow->views[i]);
}
