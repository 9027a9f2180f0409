/* Starting, watching and cancelling a queue's redrive. */
#include "api/messaging/parameters.h"
#include "core/queue/redrive.h"

enum { TARGETS_SHOWN_MAX = 100, RATE_MAX = 1000000 };

static json_t *json_of_stayed(const struct redrive *redrive)
{
    static const char *const names[STAY_COUNT] = {
        [STAY_NO_ORIGIN] = "no_origin", [STAY_NO_TARGET] = "no_target", [STAY_TARGET_FULL] = "target_full",
        [STAY_DENIED] = "denied",       [STAY_LEASED] = "leased",
    };
    json_t *object = json_object();
    for (size_t i = 0; i < STAY_COUNT; i++)
        json_put_count(object, names[i], redrive->stayed[i]);
    return object;
}

static json_t *json_of_targets(const struct redrive *redrive)
{
    json_t *object = json_object();
    const struct redrive_target *target;
    map_each (target, &redrive->targets) {
        if (json_object_size(object) == TARGETS_SHOWN_MAX)
            break;
        json_t *name = json_of_slice(target->name);
        if (target->moved)
            json_put_count(object, json_string_value(name), target->moved);
        json_decref(name);
    }
    return object;
}

static bool answer(struct call *call, int status, const struct redrive *redrive)
{
    static const char *const states[] = {
        [REDRIVE_RUNNING] = "running",
        [REDRIVE_DONE] = "done",
        [REDRIVE_CANCELLED] = "cancelled",
        [REDRIVE_FAILED] = "failed",
    };
    json_t *job = json_object();
    json_put_string(job, "state", states[redrive->state]);
    json_put_boolean(job, "dry_run", redrive->dry_run);
    json_put(job, "started_at", json_integer(redrive->started_at));
    json_put(job, "ended_at",
             redrive->state == REDRIVE_RUNNING ? json_null() : json_integer(redrive->ended_at));
    json_put_count(job, "total", redrive->total);
    json_put_count(job, "examined", redrive->scan.examined);
    json_put_count(job, "moved", redrive->moved);
    json_put(job, "targets", json_of_targets(redrive));
    json_put(job, "stayed", json_of_stayed(redrive));
    json_put(job, "reason",
             redrive->failure.kind ? json_of_slice(slice_of_string(redrive->failure.text)) : json_null());
    call_await(call, broker_barrier(call->broker));
    return call_answer_json(call, status, job);
}

/* An empty list must not come to mean all. */
static bool read_ids(const json_t *ids, struct filter *filter, struct error *error)
{
    if (ids && !json_array_size(ids))
        return json_refuse("ids", ids, "an array of one id or more", error);
    for (size_t i = 0; i < json_array_size(ids); i++) {
        const json_t *id = json_array_get(ids, i);
        if (!json_is_string(id))
            return json_refuse("each of ids", id, "a string", error);
        if (!filter_add_id(filter, json_slice(id), error))
            return false;
    }
    return true;
}

static bool read_request(struct call *call, struct redrive_request *request, struct error *error)
{
    static const char *const names[] = {"selector", "ids", "target", "limit", "rate", "dry_run", NULL};
    const json_t *body = parameters_body(call, names, error);
    struct slice selector = {0};
    return body && json_get_text(body, "selector", &selector, error) &&
           filter_set_selector(&request->filter, selector, error) &&
           read_ids(json_member(body, "ids"), &request->filter, error) &&
           json_get_text(body, "target", &request->target, error) &&
           json_get_integer(body, "limit", 1, INT64_MAX, &request->limit, error) &&
           json_get_integer(body, "rate", 1, RATE_MAX, &request->rate, error) &&
           json_get_boolean(body, "dry_run", &request->dry_run, error);
}

static bool start_redrive(struct call *call, struct error *error)
{
    struct redrive_request request = {.limit = UNLIMITED, .rate = UNLIMITED};
    const struct redrive *redrive = NULL;
    if (read_request(call, &request, error))
        redrive = redrive_start(&call->client, call_parameter(call, "name"), &request, error);
    filter_free(&request.filter);
    return redrive ? answer(call, 202, redrive) : parameters_fail(call, error);
}

static bool show_redrive(struct call *call, struct error *error)
{
    const struct redrive *redrive = redrive_require(&call->client, call_parameter(call, "name"), error);
    return redrive && answer(call, 200, redrive);
}

static bool cancel_redrive(struct call *call, struct error *error)
{
    struct redrive *redrive = redrive_require(&call->client, call_parameter(call, "name"), error);
    if (!redrive)
        return false;
    redrive_cancel(redrive);
    return answer(call, 200, redrive);
}

const struct route redriving_routes[] = {
    {"POST", "/api/queues/{vhost}/{name}/redrive", ROUTE_MANAGEMENT, ROUTE_IN_VHOST, start_redrive},
    {"GET", "/api/queues/{vhost}/{name}/redrive", ROUTE_MANAGEMENT, ROUTE_IN_VHOST, show_redrive},
    {"DELETE", "/api/queues/{vhost}/{name}/redrive", ROUTE_MANAGEMENT, ROUTE_IN_VHOST, cancel_redrive},
    {0},
};
