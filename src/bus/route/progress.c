/* How a flow's trips move on, a share in each turn. */
#include "bus/route/failure.h"
#include "bus/route/parts.h"
#include "bus/route/queue_source.h"
#include "bus/route/state.h"
#include "core/queue/retry.h"

enum {
    STEP_BYTES_PER_TURN = 512 * KiB,
    PAUSE_MIN_MS = 1,
    PAUSE_MAX_MS = 100,
    FAILURE_LOG_PAUSE_MS = 10000,
    RETRY_MIN_MS = 1000,
    RETRY_MAX_MS = 60000,
};

static bus_task_fn run;

void flow_wake(struct flow *flow)
{
    bus_post(flow->bus, &flow->task, run);
}

static struct queue *source_queue(const struct flow *flow)
{
    return flow->source->type->queue ? flow->source->type->queue(flow->source) : NULL;
}

size_t source_room(const struct source *source)
{
    const struct flow *flow = source->flow;
    uint64_t unsettled = flow->offered - flow->settled;
    if (unsettled >= FLOW_WINDOW || flow->bytes >= FLOW_WINDOW_BYTES)
        return 0;
    uint64_t limit = flow->plan.limit ? flow->plan.limit : UINT64_MAX;
    return min_u64(FLOW_WINDOW - unsettled, limit - min_u64(flow->offered, limit));
}

void source_offer(struct source *source, const struct offer *offer)
{
    struct flow *flow = source->flow;
    if (unlikely(flow->plan.limit && flow->offered >= flow->plan.limit)) {
        message_release(offer->message); /* never settled, so it stays at the source */
        return;
    }
    flow->offered++;
    trip_add(flow, offer);
    flow->owes_resume |= !source_room(source);
    flow_wake(flow);
}

void parcel_complete(struct parcel *parcel, const struct error *refusal)
{
    struct trip *trip = parcel->trip;
    if (refusal) {
        struct error error = *refusal;
        error_format_prefix(&error, "to: %s: ", parcel->sink->type->key);
        trip_fail(trip, &error);
    }
    trip->incomplete--;
    flow_wake(trip->flow);
}

int64_t parcel_retry_delay(struct parcel *parcel)
{
    const struct queue *queue = source_queue(parcel->trip->flow);
    parcel->attempts++;
    int64_t delay = queue ? retry_delay_after(queue, parcel->attempts) : 0;
    return delay ? delay : min_i64((int64_t)RETRY_MIN_MS << min_u64(parcel->attempts - 1, 16), RETRY_MAX_MS);
}

/* Returns why a step cannot work, or NULL. */
static const struct error *take_steps(struct flow *flow)
{
    size_t bytes = 0;
    for (struct trip *trip;
         bytes < STEP_BYTES_PER_TURN && (trip = list_pop(&flow->runnable, struct trip, runnable));) {
        bytes += trip->bytes;
        trip_take_steps(trip);
    }
    if (!list_empty(&flow->runnable))
        flow_wake(flow);
    const struct error *trouble = NULL;
    for (size_t i = 0; i < flow->steps.count; i++) {
        struct step *step = flow->steps.items[i];
        const struct error *own = step->type->resume ? step->type->resume(step, flow->bus) : NULL;
        trouble = trouble ? trouble : own;
    }
    return trouble;
}

static void choose_legs(struct trip *trip)
{
    const struct targets *targets = &trip->flow->targets;
    parts_tell_apart(&trip->work.in);
    for (size_t i = 0; i < trip->work.in.count && !trip->failure; i++) {
        struct message *message = trip->work.in.items[i];
        uint32_t part = trip->work.in.count > 1 ? (uint32_t)i + 1 : 0;
        uint64_t chosen;
        struct error error;
        if (!targets_choose(targets, message, &chosen, &error))
            trip_fail(trip, &error);
        for (; chosen; chosen &= chosen - 1) {
            struct target *target = &targets->items[__builtin_ctzll(chosen)];
            array_push(&trip->legs,
                       (struct leg){{message, target->sink, .trip = trip, .part = part}, target});
        }
    }
    for (size_t i = 0; i < trip->legs.count && !trip->failure; i++) {
        struct leg *leg = &trip->legs.items[i];
        if (leg->target->sink) {
            list_append(&leg->target->parcels, &leg->parcel.link);
            trip->incomplete++;
        }
    }
}

static void send_outside(struct flow *flow)
{
    for (struct trip *trip; (trip = flow->unsent) && trip->stage == flow->steps.count;) {
        if (flow->sends_outside && trip->offer.position > broker_durable(flow->bus->broker)) {
            bus_post_when_durable(flow->bus, &flow->task, trip->offer.position, run);
            break;
        }
        choose_legs(trip);
        flow->unsent = list_next(&flow->trips, trip, struct trip, link);
    }
    for (size_t i = 0; i < flow->targets.count; i++) {
        struct target *target = &flow->targets.items[i];
        if (!list_empty(&target->parcels))
            target->type->send(target->sink, &target->parcels);
    }
}

static enum readiness publish_inside(struct trip *trip, struct error *error)
{
    struct flow *flow = trip->flow;
    enum readiness readiness = SINK_READY;
    for (size_t i = 0; i < trip->legs.count && readiness == SINK_READY; i++) {
        const struct leg *leg = &trip->legs.items[i];
        if (!leg->target->sink)
            readiness = local_sink_stage(&leg->target->local, flow->plan.definition->vhost,
                                         leg->parcel.message, trip->offer.durable, &flow->staging, error);
    }
    if (likely(readiness == SINK_READY))
        staging_publish(&flow->staging, flow->bus->broker);
    else
        staging_cancel(&flow->staging);
    return readiness;
}

static bool set_aside(struct trip *trip, struct error *error)
{
    struct flow *flow = trip->flow;
    if (!failure_store(flow->plan.definition, source_queue(flow), &trip->offer, trip->failure, error))
        return false;
    flow->last_failure = *trip->failure;
    flow->failed++;
    int64_t now = broker_now(flow->bus->broker);
    if (now >= flow->quiet_until) {
        definition_log(flow->plan.definition, LOG_WARNING, "a message has failed: %s", trip->failure->text);
        flow->quiet_until = now + FAILURE_LOG_PAUSE_MS;
    }
    return true;
}

static enum readiness conclude(struct trip *trip, struct error *error)
{
    if (likely(!trip->failure)) {
        enum readiness readiness = publish_inside(trip, error);
        if (likely(readiness == SINK_READY))
            ++*(trip->legs.count ? &trip->flow->moved : &trip->flow->filtered);
        if (likely(readiness != SINK_REFUSES))
            return readiness;
        error_format_prefix(error, "to: ");
        trip_fail(trip, error);
    }
    return set_aside(trip, error) ? SINK_READY : SINK_DOWN;
}

static void settle(struct flow *flow, const uint64_t *tags, size_t count)
{
    flow->source->type->settle(flow->source, tags, count);
    flow->settled += count;
    if (flow->settled == flow->plan.limit && flow->plan.hooks.finished)
        flow->plan.hooks.finished(flow->plan.context);
}

/* The barrier also covers a duplicate, which logs nothing, and whose original may not be synced yet. */
static enum readiness finish_trips(struct flow *flow, struct error *error)
{
    for (struct trip *trip;
         (trip = list_first(&flow->trips, struct trip, link)) && trip != flow->unsent && !trip->incomplete;) {
        enum readiness readiness = conclude(trip, error);
        if (unlikely(readiness != SINK_READY))
            return readiness;
        if (flow->source->type == &queue_source_type) {
            settle(flow, &trip->offer.tag, 1);
        } else {
            if (flow->source->type->moved)
                flow->source->type->moved(flow->source, trip->offer.tag);
            array_push(&flow->tags, trip->offer.tag);
            array_push(&flow->positions, broker_barrier(flow->bus->broker));
        }
        trip_remove(trip);
        flow->pause_length = 0;
    }
    return SINK_READY;
}

static void settle_outside(struct flow *flow)
{
    size_t count = 0;
    while (count < flow->tags.count && flow->positions.items[count] <= broker_durable(flow->bus->broker))
        count++;
    if (count) {
        settle(flow, flow->tags.items, count);
        flow->tags.count = flow->positions.count -= count;
        memmove(flow->tags.items, flow->tags.items + count, flow->tags.count * sizeof(uint64_t));
        memmove(flow->positions.items, flow->positions.items + count, flow->tags.count * sizeof(uint64_t));
    }
    if (flow->tags.count)
        bus_post_when_durable(flow->bus, &flow->task, flow->positions.items[0], run);
}

static void end_pause(struct timer *timer)
{
    flow_wake(container_of(timer, struct flow, pause));
}

/* Nothing tells a flow when a queue has room again, so it looks, less and less often. */
static void pause_flow(struct flow *flow)
{
    struct broker *broker = flow->bus->broker;
    if (timer_running(&flow->pause))
        return;
    flow->pause_length = min_i64(max_i64(2 * flow->pause_length, PAUSE_MIN_MS), PAUSE_MAX_MS);
    timer_start(&broker->timers, &flow->pause, broker_now(broker) + flow->pause_length, end_pause);
}

static void run(struct bus_task *task)
{
    struct flow *flow = container_of(task, struct flow, task);
    uint64_t unfinished = flow->trip_count;
    struct error error;
    flow_start_meter(flow);
    const struct error *trouble = take_steps(flow);
    flow->owes_resume |= !source_room(flow->source);
    send_outside(flow);
    enum readiness readiness = finish_trips(flow, &error);
    if (readiness != SINK_READY || trouble)
        pause_flow(flow);
    else if (flow->trip_count && flow->trip_count < unfinished)
        flow_wake(flow); /* a step may have waited for the memory */
    /* A sink that is full for a moment is only slower than the source. */
    bool is_stuck = readiness == SINK_DOWN && flow->pause_length == PAUSE_MAX_MS;
    flow_note_state(flow, &flow->blockage, is_stuck ? &error : trouble);
    settle_outside(flow);
    if (flow->owes_resume && source_room(flow->source)) {
        flow->owes_resume = false;
        flow->source->type->resume(flow->source);
    }
}
