#include "bus/route/failure.h"
#include "bus/route/queue_source.h"
#include "bus/route/state.h"

enum { METER_MS = 1000 };

static const struct source_type *read_source(const json_t *route, bool is_own, struct needs *needs,
                                             struct error *error)
{
    const json_t *from = json_member(route, "from");
    if (!json_is_object(from)) {
        json_refuse("from", from, "a source, as in {queue: jobs}", error);
        return NULL;
    }
    const struct source_type *type = source_type_of(from, error);
    if (type && (is_own || type != &queue_source_type || json_check_members(from, " queue ", error)) &&
        type->check(from, needs, error))
        return type;
    error_format_prefix(error, "from: ");
    return NULL;
}

/* Fills in the steps and the targets, which are to be freed even if this fails. */
static const struct source_type *read_route(struct flow *flow, const json_t *route, bool is_own,
                                            struct needs *needs, struct error *error)
{
    const struct source_type *type =
        json_check_members(route, " from steps to ", error) ? read_source(route, is_own, needs, error) : NULL;
    return type && steps_open(&flow->steps, route, error) &&
                   targets_read(&flow->targets, route, is_own, needs, error)
               ? type
               : NULL;
}

static void free_flow(struct flow *flow)
{
    steps_close(&flow->steps);
    targets_free(&flow->targets);
    json_decref(flow->plan.route);
    free(flow);
}

bool flow_check(const json_t *route, bool is_own, struct needs *needs, struct error *error)
{
    struct flow *flow = memory_new(struct flow);
    bool is_good = read_route(flow, route, is_own, needs, error);
    for (size_t i = 0; i < flow->steps.count; i++) {
        if (flow->steps.items[i]->type->note_needs)
            flow->steps.items[i]->type->note_needs(flow->steps.items[i], i, needs);
    }
    free_flow(flow);
    struct failure_queue_name failures = failure_queue_name(needs->name);
    needs_add(needs, (struct need){USE_WRITE, .is_late = true, .name = slice_of_string(failures.text)});
    return is_good;
}

static void open_sinks(struct flow *flow)
{
    for (size_t i = 0; i < flow->targets.count; i++) {
        struct target *target = &flow->targets.items[i];
        if (!target->type)
            continue;
        target->sink = target->type->open(flow->plan.definition, target->settings);
        target->sink->type = target->type;
        target->sink->flow = flow;
        flow->sends_outside = true;
    }
}

struct flow *flow_open(const struct flow_plan *plan, struct error *error)
{
    struct flow *flow = memory_new(struct flow);
    flow->plan = *plan;
    json_incref(plan->route);
    struct needs unused = {0};
    const struct source_type *type = read_route(flow, plan->route, true, &unused, error);
    needs_free(&unused);
    if (!type) {
        free_flow(flow);
        return NULL;
    }
    flow->bus = plan->definition->bus;
    list_init(&flow->trips);
    list_init(&flow->runnable);
    list_init(&flow->spare);
    flow->source = type->open(plan->definition, json_member(plan->route, "from"));
    flow->source->type = type;
    flow->source->flow = flow;
    open_sinks(flow);
    flow->owes_resume = true;
    flow_wake(flow);
    return flow;
}

void flow_close(struct flow *flow)
{
    struct timers *timers = &flow->bus->broker->timers;
    /* These two let go of the trips. */
    steps_close(&flow->steps);
    targets_free(&flow->targets);
    for (struct trip *trip; (trip = list_first(&flow->trips, struct trip, link));) {
        if (flow->source->type == &queue_source_type)
            queue_source_give_back(trip->offer.tag);
        trip_remove(trip);
    }
    flow->source->type->close(flow->source);
    trip_free_spare(flow);
    bus_cancel(&flow->task);
    timer_stop(timers, &flow->pause);
    timer_stop(timers, &flow->meter.timer);
    staging_free(&flow->staging);
    free(flow->tags.items);
    free(flow->positions.items);
    free_flow(flow);
}

struct source *flow_source(const struct flow *flow)
{
    return flow->source;
}

void flow_note_state(struct flow *flow, struct error *state, const struct error *now)
{
    if (flow && now && (!state->kind || strcmp(state->text, now->text) != 0))
        definition_log(flow->plan.definition, LOG_WARNING, "is held up: %s", now->text);
    else if (flow && !now && state->kind)
        definition_log(flow->plan.definition, LOG_INFO, "goes on");
    if (now)
        *state = *now;
    else
        state->kind = ERROR_NONE;
}

void source_report(struct source *source, const struct error *error)
{
    flow_note_state(source->flow, &source->down, error);
}

void sink_report(struct sink *sink, const struct error *error)
{
    flow_note_state(sink->flow, &sink->down, error);
}

/* It stops after a second with nothing to count, and the flow then gives back what it kept for speed. */
static void read_meter(struct timer *timer)
{
    struct flow *flow = container_of(timer, struct flow, meter.timer);
    int64_t elapsed = broker_now(flow->bus->broker) - flow->meter.since;
    flow->meter.rate = (double)(flow->settled - flow->meter.count) * 1000 / (double)elapsed;
    if (flow->settled > flow->meter.count) {
        flow_start_meter(flow);
    } else {
        trip_free_spare(flow);
        staging_free(&flow->staging);
    }
}

void flow_start_meter(struct flow *flow)
{
    struct broker *broker = flow->bus->broker;
    if (timer_running(&flow->meter.timer))
        return;
    flow->meter.count = flow->settled;
    flow->meter.since = broker_now(broker);
    timer_start(&broker->timers, &flow->meter.timer, flow->meter.since + METER_MS, read_meter);
}

static const struct error *why_down(const struct flow *flow)
{
    for (size_t i = 0; i < flow->targets.count; i++) {
        const struct sink *sink = flow->targets.items[i].sink;
        if (sink && sink->down.kind)
            return &sink->down;
    }
    return flow->source->down.kind ? &flow->source->down : flow->blockage.kind ? &flow->blockage : NULL;
}

struct flow_status flow_status(const struct flow *flow)
{
    const struct error *down = why_down(flow);
    return (struct flow_status){
        .is_down = down,
        .moved = flow->moved,
        .filtered = flow->filtered,
        .failed = flow->failed,
        .under_way = flow->offered - flow->settled,
        .rate = flow->meter.rate,
        .last_error = down                      ? down->text
                      : flow->last_failure.kind ? flow->last_failure.text
                                                : NULL,
    };
}

void flow_put_status(const struct flow *flow, json_t *status)
{
    struct flow_status now = flow_status(flow);
    json_put_string(status, "state", now.is_down ? "down" : "running");
    json_put_count(status, "moved", now.moved);
    json_put_count(status, "filtered", now.filtered);
    json_put_count(status, "failed", now.failed);
    json_put_count(status, "under_way", now.under_way);
    json_put(status, "rate", json_real(now.rate));
    json_put(status, "last_error",
             now.last_error ? json_of_slice(slice_of_string(now.last_error)) : json_null());
}
