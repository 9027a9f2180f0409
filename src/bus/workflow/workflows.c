#include "bus/workflow/workflows.h"

#include <inttypes.h>

#include "bus/aside.h"
#include "bus/workflow/engine.h"
#include "bus/workflow/intake.h"
#include "bus/workflow/sending.h"

enum {
    TIMERS_PER_TASK = 256,
    FORGOTTEN_PER_CALL = 4096,
    CONGESTED_PAUSE_MS = 2,
    ALARM_PAUSE_MS = 100,
    NAME_MAX_LENGTH = 200,
};

const char *workflows_view_name(unsigned view)
{
    return view == VIEW_OVERDUE ? "overdue" : run_state_names[view];
}

uint64_t workflows_count(const struct broker *broker, unsigned view)
{
    const struct bus *bus = bus_of(broker);
    return bus ? bus->workflows->counts[view] : 0;
}

/* Time */

int64_t workflows_pause(const struct broker *broker, const char *alarm)
{
    const struct store *store = &broker->store;
    if (alarm)
        return ALARM_PAUSE_MS;
    bool is_behind = log_congested(&store->log) || segments_congested(store) || checkpoint_is_pressing(store);
    return is_behind ? CONGESTED_PAUSE_MS : 0;
}

static timer_fn ring;

/* Under an alarm no reply gets in, so it would be unjust to time a step out. */
static void tick(struct bus_task *task)
{
    struct workflows *all = container_of(task, struct workflows, tick);
    struct broker *broker = all->bus->broker;
    int64_t pause = workflows_pause(broker, broker_alarm(broker));
    all->clock.now = broker_now(broker);
    all->effort = 0;
    for (int i = 0; !pause && i < TIMERS_PER_TASK && all->effort < WORKFLOWS_EFFORT_MAX; i++)
        timers_fire(&all->clock, 1);
    timer_start(&broker->timers, &all->alarm_clock, max_i64(timers_next(&all->clock), all->clock.now + pause),
                ring);
}

static void ring(struct timer *timer)
{
    struct workflows *all = container_of(timer, struct workflows, alarm_clock);
    bus_post(all->bus, &all->tick, tick);
}

void workflows_set_timer(struct workflows *all, struct timer *timer, int64_t due, timer_fn *fire)
{
    timer_start(&all->clock, timer, due, fire);
    if (due != NEVER)
        timer_start_by(&all->bus->broker->timers, &all->alarm_clock, due, ring);
}

/* Room */

bool workflows_make_room(struct workflows *all, enum room room, size_t bytes, struct error *error)
{
    const struct broker *broker = all->bus->broker;
    uint64_t whole = broker->options.table_limit;
    uint64_t limit = room == ROOM_FOR_NEW ? whole - whole / 4 : whole;
    int forgotten = 0;
    list_each (workflow, &all->list, struct workflow, link) {
        while (broker->table_bytes + bytes > limit && forgotten < FORGOTTEN_PER_CALL &&
               tracker_forget_oldest(workflow))
            forgotten++;
        if (broker->table_bytes + bytes <= limit)
            return true;
    }
    return error_set(
        error, ERROR_LIMIT,
        "the broker's tables have no room for %s; let runs end, or raise --table-limit from %" PRIu64 " MiB",
        room == ROOM_FOR_NEW ? "more runs" : "them", whole / MiB);
}

/* The kind */

static bool check(const json_t *value, struct needs *needs, struct error *error)
{
    if (needs->name.length > NAME_MAX_LENGTH)
        return error_set(error, ERROR_INVALID, "a workflow's name may take %d bytes at most",
                         NAME_MAX_LENGTH);
    struct plan *plan = plan_read(value, error);
    if (!plan)
        return false;
    plan_list_needs(plan, needs);
    struct buffer diverted = {0};
    buffer_append(&diverted, needs->name);
    buffer_append(&diverted, SLICE(ASIDE_SUFFIX));
    needs_add(needs, (struct need){USE_WRITE, .is_late = true, .name = buffer_slice(&diverted)});
    bool loops =
        slice_equal(plan->from, buffer_slice(&diverted)) || plan_find_await(plan, buffer_slice(&diverted));
    if (loops)
        error_format(error, ERROR_INVALID, "it cannot read queue '%.*s', where it puts what it cannot use",
                     SLICE_ARGS(buffer_slice(&diverted)));
    buffer_free(&diverted);
    plan_free(plan);
    return !loops;
}

static bool start(struct definition *definition, struct error *error)
{
    struct plan *plan = plan_read(definition->value, error);
    if (!plan)
        return false;
    definition->instance = workflow_define(definition, plan);
    return definition->instance ||
           error_set(error, ERROR_DAMAGED, "its runs could not be read; the log says why");
}

static void stop(struct definition *definition)
{
    workflow_undefine(definition->instance);
}

void workflows_put_status(const struct workflow *workflow, json_t *status)
{
    const char *obstacle = intake_obstacle(workflow);
    json_put_string(status, "state", !workflow->definition ? "deleted" : obstacle ? "blocked" : "running");
    json_put(status, "last_error", obstacle ? json_of_slice(slice_of_string(obstacle)) : json_null());
    json_put_count(status, "version", workflow_latest(workflow)->number);
    json_t *runs = json_object();
    for (unsigned view = 0; view < VIEW_COUNT; view++)
        json_put_count(runs, workflows_view_name(view), workflow->counts[view]);
    json_put(status, "runs", runs);
    json_t *totals = json_object();
    json_put_count(totals, "started", workflow->totals.started);
    json_put_count(totals, "done", workflow->totals.done);
    json_put_count(totals, "failed", workflow->totals.failed);
    json_put_count(totals, "set_aside", workflow->totals.diverted);
    json_put_count(totals, "ignored_replies", workflow->totals.ignored_replies);
    json_put(status, "totals", totals);
}

static void put_status(const struct definition *definition, json_t *status)
{
    workflows_put_status(definition->instance, status);
}

static enum reply_fate take_reply(struct reply_taker *taker, struct vhost *vhost, const struct message *reply)
{
    return engine_take_reply(container_of(taker, struct workflows, reply_taker), vhost, reply);
}

static void open_all(struct bus *bus)
{
    struct workflows *all = bus->workflows = memory_alloc(sizeof *all);
    *all = (struct workflows){.bus = bus, .reply_taker.take = take_reply};
    list_init(&all->list);
    bus->broker->reply_taker = &all->reply_taker;
    struct slice *name;
    map_each (name, &bus->broker->tables)
        workflow_restore(all, container_of(name, struct table, name));
}

static void close_all(struct bus *bus)
{
    struct workflows *all = bus->workflows;
    list_each_safe (workflow, &all->list, struct workflow, link)
        workflow_free(workflow);
    bus_cancel(&all->tick);
    timer_stop(&bus->broker->timers, &all->alarm_clock);
    timers_free(&all->clock);
    map_free(&all->by_tag);
    map_free(&all->by_table);
    free(all);
    bus->workflows = NULL;
    bus->broker->reply_taker = NULL;
}

const struct bus_kind workflow_kind = {
    .name = "workflow",
    .plural = "workflows",
    .has_section = true,
    .check = check,
    .start = start,
    .stop = stop,
    .status = put_status,
    .open = open_all,
    .close = close_all,
};
