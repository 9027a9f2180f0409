#include "bus/route/state.h"

enum { KEPT_CAPACITY = 8 };

/* Splitting can make far more of a message than the window allowed for. */
#define FLOW_GROWN_BYTES (4 * FLOW_WINDOW_BYTES)

static void count_bytes(struct trip *trip)
{
    trip->flow->bytes -= trip->bytes;
    trip->bytes = trip->offer.message->size;
    for (size_t i = 0; i < trip->work.in.count; i++) {
        if (trip->work.in.items[i] != trip->offer.message)
            trip->bytes += trip->work.in.items[i]->size;
    }
    trip->flow->bytes += trip->bytes;
}

void trip_fail(struct trip *trip, const struct error *error)
{
    trip->stage = trip->flow->steps.count;
    if (trip->failure)
        return;
    trip->failure = memory_alloc(sizeof *error);
    *trip->failure = *error;
}

static void end_step(struct trip *trip, const struct error *failure)
{
    struct messages made = trip->work.out;
    messages_clear(&trip->work.in);
    trip->work.out = trip->work.in;
    trip->work.in = made;
    if (unlikely(failure)) {
        struct error error = *failure;
        error_format_prefix(&error, "steps[%zu]: %s: ", trip->stage,
                            trip->flow->steps.items[trip->stage]->type->key);
        messages_clear(&trip->work.in);
        trip_fail(trip, &error);
    } else {
        trip->stage = made.count ? trip->stage + 1 : trip->flow->steps.count;
    }
    count_bytes(trip);
}

/* The oldest always may, since all the others wait for it. */
static bool has_room(struct work *work)
{
    const struct trip *trip = container_of(work, struct trip, work);
    return trip->flow->bytes < FLOW_GROWN_BYTES || trip == list_first(&trip->flow->trips, struct trip, link);
}

static void wake(struct work *work)
{
    flow_wake(container_of(work, struct trip, work)->flow);
}

static void done(struct work *work, const struct error *failure)
{
    struct trip *trip = container_of(work, struct trip, work);
    end_step(trip, failure);
    if (trip->stage < trip->flow->steps.count)
        list_append(&trip->flow->runnable, &trip->runnable);
    flow_wake(trip->flow);
}

void trip_take_steps(struct trip *trip)
{
    struct work *work = &trip->work;
    while (trip->stage < trip->flow->steps.count) {
        struct step *step = trip->flow->steps.items[trip->stage];
        if (step->type->submit) {
            step->type->submit(step, work);
            return;
        }
        struct error error;
        bool applied = true;
        for (size_t i = 0; applied && i < work->in.count; i++)
            applied = step->type->apply(step, work->in.items[i], &work->out, &error);
        end_step(trip, applied ? NULL : &error);
    }
}

void trip_add(struct flow *flow, const struct offer *offer)
{
    static const struct work_ops ops = {has_room, wake, done};
    struct trip *trip = list_pop(&flow->spare, struct trip, link);
    if (!trip) {
        trip = memory_alloc(sizeof *trip);
        *trip = (struct trip){.flow = flow, .work.ops = &ops};
    }
    trip->offer = *offer;
    trip->offer.fault = NULL;
    trip->stage = 0;
    list_append(&flow->trips, &trip->link);
    flow->trip_count++;
    if (!flow->unsent)
        flow->unsent = trip;

    const struct flow_plan *plan = &flow->plan;
    struct message *message =
        plan->hooks.amend ? plan->hooks.amend(plan->context, offer->message) : message_retain(offer->message);
    if (message)
        array_push(&trip->work.in, message);
    else
        trip->stage = flow->steps.count;
    if (offer->fault)
        trip_fail(trip, offer->fault);
    count_bytes(trip);
    if (trip->stage < flow->steps.count)
        list_append(&flow->runnable, &trip->runnable);
}

static void free_trip(struct trip *trip)
{
    messages_free(&trip->work.in);
    messages_free(&trip->work.out);
    free(trip->legs.items);
    free(trip);
}

void trip_remove(struct trip *trip)
{
    struct flow *flow = trip->flow;
    link_remove(&trip->link);
    link_remove(&trip->runnable);
    flow->trip_count--;
    flow->bytes -= trip->bytes;
    message_release(trip->offer.message);
    messages_clear(&trip->work.in);
    messages_clear(&trip->work.out);
    free(trip->failure);
    trip->failure = NULL;
    trip->bytes = trip->legs.count = 0;
    if (trip->legs.capacity + trip->work.in.capacity + trip->work.out.capacity > KEPT_CAPACITY)
        free_trip(trip);
    else
        list_append(&flow->spare, &trip->link);
}

void trip_free_spare(struct flow *flow)
{
    for (struct trip *trip; (trip = list_pop(&flow->spare, struct trip, link));)
        free_trip(trip);
}
