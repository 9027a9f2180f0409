/* The runs of workflows: listing, showing, retrying and cancelling them. */
#include <inttypes.h>

#include "api/messaging/parameters.h"
#include "api/run_json.h"
#include "bus/workflow/engine.h"
#include "bus/workflow/workflows.h"

enum {
    PAGE_DEFAULT = 100,
    PAGE_MAX = 1000,
    ALARMS_SHOWN_MAX = 100,
    EVERY_STATE = (1 << RUN_STATE_COUNT) - 1
};

static struct workflow *require_workflow(struct call *call, struct error *error)
{
    struct slice name = call_parameter(call, "name");
    struct bus *bus = bus_of(call->broker);
    struct workflow *workflow = bus ? workflow_find(bus, call->vhost, name) : NULL;
    if (!workflow)
        error_format(error, ERROR_NOT_FOUND, "no workflow '%.*s' in vhost '%.*s'", SLICE_ARGS(name),
                     SLICE_ARGS(call->vhost->name));
    return workflow;
}

/* A run shows what came from the workflow's queues, so it takes the right to read them. */
static bool check_may_read(const struct call *call, const struct plan *plan, struct error *error)
{
    for (size_t i = 0; i < plan->step_count; i++) {
        struct slice events = plan->steps[i].await.queue;
        if (events.data && !rights_check_queue(&call->client, RIGHT_READ, events, error))
            return false;
    }
    return rights_check_queue(&call->client, RIGHT_READ, plan->from, error);
}

static bool check_may_define(struct call *call, const struct plan *plan, struct error *error)
{
    struct needs needs = {0};
    plan_list_needs(plan, &needs);
    bool may = needs_check_rights(&needs, &call->client, false, error);
    needs_free(&needs);
    return may;
}

static struct workflow *require_readable(struct call *call, struct error *error)
{
    struct workflow *workflow = require_workflow(call, error);
    if (!workflow)
        return NULL;
    list_each (version, &workflow->versions, struct version, link) {
        if (!check_may_read(call, version->plan, error))
            return NULL;
    }
    return workflow;
}

static struct tracker *require_run(struct call *call, struct error *error)
{
    struct slice id = call_parameter(call, "id");
    const struct workflow *workflow = require_readable(call, error);
    struct tracker *tracker = workflow ? tracker_find(workflow, id) : NULL;
    if (workflow && !tracker)
        error_format(
            error, ERROR_NOT_FOUND,
            "workflow '%.*s' has no run '%.*s'; one that has ended is kept as keep_for and keep_runs say",
            SLICE_ARGS(workflow->name), SLICE_ARGS(id));
    return tracker;
}

static bool answer(struct call *call, json_t *value)
{
    call_await(call, broker_barrier(call->broker));
    return call_answer_json(call, 200, value);
}

static bool get_status(struct call *call, struct error *error)
{
    const struct workflow *workflow = require_workflow(call, error);
    if (!workflow)
        return false;
    json_t *status = json_object();
    workflows_put_status(workflow, status);
    return answer(call, status);
}

static bool read_views(struct slice names, unsigned *views, struct error *error)
{
    *views = names.length ? 0 : EVERY_STATE;
    for (struct slice name; names.length;) {
        slice_cut(&names, ',', &name);
        unsigned view = 0;
        while (view < VIEW_COUNT && !slice_is_any_case(slice_trim(name), workflows_view_name(view)))
            view++;
        if (view == VIEW_COUNT)
            return error_set(error, ERROR_INVALID,
                             "state must be running, undoing, stuck, done, failed or overdue, not '%.*s'",
                             SLICE_ARGS(name));
        *views |= 1U << view;
    }
    return true;
}

static bool list_runs(struct call *call, struct error *error)
{
    static const char *const names[] = {"state", "limit", "cursor", NULL};
    const struct workflow *workflow = require_readable(call, error);
    int64_t limit = PAGE_DEFAULT, before = INT64_MAX;
    unsigned views;
    if (!workflow || !parameters_check_query(call, names, error) ||
        !read_views(call_query(call, "state"), &views, error) ||
        !call_query_integer(call, "limit", 1, PAGE_MAX, &limit, error) ||
        (call_query(call, "cursor").length &&
         !call_query_integer(call, "cursor", 1, INT64_MAX, &before, error)))
        return false;
    json_t *runs = json_array();
    const struct tracker *tracker = tracker_next(workflow, views, (uint64_t)before);
    for (; tracker && limit > 0; limit--, tracker = tracker_next(workflow, views, tracker->number))
        json_array_append_new(runs, run_json_summary(tracker));
    json_t *next = tracker ? json_sprintf("%" PRIu64, tracker->number + 1) : json_null();
    return answer(call, json_pack("{so so}", "runs", runs, "next", next));
}

static bool get_run(struct call *call, struct error *error)
{
    const struct tracker *tracker = require_run(call, error);
    return tracker && answer(call, run_json_whole(tracker));
}

static bool intervene(struct call *call, const char *verb, engine_intervention *act, struct error *error)
{
    struct tracker *tracker = require_run(call, error);
    if (!tracker)
        return false;
    const struct workflow *workflow = tracker->version->workflow;
    if (!check_may_define(call, tracker->version->plan, error) ||
        !check_may_define(call, workflow_latest(workflow)->plan, error))
        return false;
    tracker = act(tracker, call->client.user, error);
    if (!tracker)
        return parameters_fail(call, error);
    call_log(call, "%s run %.*s of workflow '%.*s'", verb, SLICE_ARGS(call_parameter(call, "id")),
             SLICE_ARGS(workflow->name));
    return answer(call, run_json_whole(tracker));
}

static bool retry_run(struct call *call, struct error *error)
{
    return intervene(call, "retries", engine_retry, error);
}

static bool cancel_run(struct call *call, struct error *error)
{
    return intervene(call, "cancels", engine_cancel, error);
}

/* Apart from the broker's own alarms, on which some would restart it. */
static bool check_workflows(struct call *call, UNUSED struct error *error)
{
    struct bus *bus = bus_of(call->broker);
    json_t *troubled = json_array();
    for (struct workflow *workflow = bus ? list_first(&bus->workflows->list, struct workflow, link) : NULL;
         workflow && json_array_size(troubled) < ALARMS_SHOWN_MAX;
         workflow = list_next(&bus->workflows->list, workflow, struct workflow, link)) {
        json_int_t stuck = (json_int_t)workflow->counts[RUN_STUCK];
        json_int_t overdue = (json_int_t)workflow->counts[VIEW_OVERDUE];
        if ((stuck || overdue) && call_sees(call, workflow->vhost))
            json_array_append_new(
                troubled, json_pack("{so so sI sI}", "vhost", json_of_slice(workflow->vhost->name), "name",
                                    json_of_slice(workflow->name), "stuck", stuck, "overdue", overdue));
    }
    if (json_array_size(troubled))
        return call_answer_json(call, 503,
                                json_pack("{ss ss so}", "status", "failed", "reason",
                                          "runs are stuck or overdue", "workflows", troubled));
    json_decref(troubled);
    return call_answer_json(call, 200, json_pack("{ss}", "status", "ok"));
}

const struct route run_routes[] = {
    {"GET", "/api/workflows/{vhost}/{name}/status", ROUTE_MANAGEMENT, ROUTE_AT_VHOST, get_status},
    {"GET", "/api/workflows/{vhost}/{name}/runs", ROUTE_MANAGEMENT, ROUTE_IN_VHOST, list_runs},
    {"GET", "/api/workflows/{vhost}/{name}/runs/{id}", ROUTE_MANAGEMENT, ROUTE_IN_VHOST, get_run},
    {"POST", "/api/workflows/{vhost}/{name}/runs/{id}/retry", ROUTE_MANAGEMENT, ROUTE_IN_VHOST, retry_run},
    {"POST", "/api/workflows/{vhost}/{name}/runs/{id}/cancel", ROUTE_MANAGEMENT, ROUTE_IN_VHOST, cancel_run},
    {"GET", "/api/health/checks/workflows", ROUTE_MANAGEMENT, ROUTE_BROKER, check_workflows},
    {0},
};
