/* A call takes effect at one moment, or never. Its caller may be told of a failure either way, even before
 * that moment. */
#include <inttypes.h>

#include "world.h"

struct call {
    struct machine *caller; /* NULL once it is answered */
    uint64_t life;
    bool swaps, fails;
    int64_t revision;
    struct register_value value;
    int64_t acts_at; /* or NEVER */
    int64_t answers_at;
    struct register_answer answer;
};

static void begin(struct machine *machine, struct call request)
{
    struct world *world = machine->world;
    struct random *random = &world->random;
    struct etcd *etcd = &world->etcd;
    if (!machine_is_alive(machine))
        return;
    struct call *call = memory_new(struct call);
    *call = request;
    call->caller = machine;
    call->life = machine->life;
    call->fails = world->now < max_i64(etcd->down_until, machine->lacks_etcd_until) ||
                  chance_percent(random, etcd->failing_percent);
    int64_t slowness = chance_percent(random, etcd->failing_percent) ? 2 * TIMEOUT : 4;
    call->acts_at = world->now + chance_between(random, 0, slowness);
    call->answers_at = call->acts_at + chance_between(random, 0, slowness);
    if (call->fails) {
        bool acts = call->swaps && chance_percent(random, 50);
        call->acts_at = acts ? world->now + chance_one_of(random, 1, 20, TIMEOUT, 5L * TIMEOUT) : NEVER;
        *(acts ? &world->trial.findings->counts.unknown_outcomes
               : &world->trial.findings->counts.failed_calls) += 1;
    }
    ring_append(&etcd->calls, call);
}

void etcd_read(struct node *node)
{
    begin(machine_of(node), (struct call){0});
}

void etcd_swap(struct node *node, int64_t revision, const struct register_value *value)
{
    begin(machine_of(node), (struct call){.swaps = true, .revision = revision, .value = *value});
}

static void change(struct world *world, const struct register_value *value)
{
    struct etcd *etcd = &world->etcd;
    char names[NODES_MAX + 1] = "";
    for (size_t i = 0; i < value->in_sync.count; i++)
        names[i] = value->in_sync.items[i].name.text[0];
    world_trace(world, "%6" PRId64 " etcd: epoch %" PRIu32 ", leader %s, in sync %s", world->now,
                value->epoch, value->leader.name.text, names);
    if (value->epoch != etcd->value.epoch)
        world_count(world, epochs);
    else
        world_count(world, resizes);
    etcd->revision++;
    etcd->value = *value;
}

static void act(struct world *world, struct call *call)
{
    struct etcd *etcd = &world->etcd;
    bool swaps = call->swaps && (call->revision == etcd->revision || world->trial.sabotage == SABOTAGE_ETCD);
    if (swaps)
        change(world, &call->value);
    call->answer = (struct register_answer){NULL, swaps, etcd->revision, etcd->value};
    call->acts_at = NEVER;
}

void etcd_step(struct world *world)
{
    struct ring *calls = &world->etcd.calls;
    for (size_t i = calls->count; i-- > 0;) {
        struct call *call = ring_at(calls, i);
        if (call->acts_at <= world->now)
            act(world, call);
        if (call->acts_at == NEVER && (!call->caller || call->caller->life != call->life))
            free(ring_remove(calls, i));
    }
}

void etcd_answer(struct machine *machine)
{
    static const struct error failure = {ERROR_LOCKED, "etcd does not answer"};
    struct world *world = machine->world;
    for (size_t i = 0; i < world->etcd.calls.count; i++) {
        struct call *call = ring_at(&world->etcd.calls, i);
        if (call->caller != machine || call->life != machine->life || call->answers_at > world->now ||
            (!call->fails && call->acts_at != NEVER))
            continue;
        call->caller = NULL;
        node_take_answer(&machine->node,
                         call->fails ? &(struct register_answer){.failure = &failure} : &call->answer);
        return;
    }
}

void etcd_free(struct etcd *etcd)
{
    while (etcd->calls.count)
        free(ring_remove(&etcd->calls, 0));
    ring_free(&etcd->calls);
}
