#include "bus/route/route.h"

#include "bus/route/failure.h"
#include "bus/route/flow.h"
#include "bus/route/jq/runner.h"

/* Either would go round for ever. */
static bool check_no_circle(const struct needs *needs, const json_t *route, struct error *error)
{
    struct slice source = json_slice(json_member(json_member(route, "from"), "queue"));
    const json_t *to = json_member(route, "to");
    if (json_object_size(json_member(route, "from")) != 1 || !source.data)
        return true;
    if (slice_is(source, failure_queue_name(needs->name).text))
        return error_set(error, ERROR_INVALID, "from: queue '%.*s' is where this route puts what fails",
                         SLICE_ARGS(source));
    return json_array_size(json_member(route, "steps")) || json_object_size(to) != 1 ||
           !slice_equal(source, json_slice(json_member(to, "queue"))) ||
           error_set(error, ERROR_INVALID, "to: queue '%.*s' is also the source", SLICE_ARGS(source));
}

static bool check(const json_t *value, struct needs *needs, struct error *error)
{
    return flow_check(value, false, needs, error) && check_no_circle(needs, value, error);
}

static bool start(struct definition *definition, struct error *error)
{
    definition->instance = flow_open(&(struct flow_plan){definition, .route = definition->value}, error);
    return definition->instance;
}

static void stop(struct definition *definition)
{
    flow_close(definition->instance);
}

static void put_status(const struct definition *definition, json_t *status)
{
    flow_put_status(definition->instance, status);
}

static const struct bus_counter counters[] = {
    {"moved", "Messages that the route has passed to its sinks"},
    {"filtered", "Messages that its steps have dropped"},
    {"failed", "Messages that it has set aside"},
    {0},
};

const struct bus_kind route_kind = {
    .name = "route",
    .plural = "routes",
    .has_section = true,
    .secrets = " amqp uri webhook url secret secrets headers ",
    .check = check,
    .start = start,
    .stop = stop,
    .status = put_status,
    .counters = counters,
    .open = jq_pool_open,
    .close = jq_pool_close,
};
