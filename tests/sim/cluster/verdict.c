#include <inttypes.h>
#include <unistd.h>

#include "base/hash.h"
#include "world.h"

enum { PATIENCE = 300 * TIMEOUT, LONGEST_MISHAP = 12 * TIMEOUT, QUIET = TIMEOUT };

/* At every step */

static void compare(struct machine *machine, uint64_t position, struct durable_record record)
{
    struct world *world = machine->world;
    while (world->history.count <= position)
        array_push(&world->history, (struct durable_record){0});
    struct durable_record *known = &world->history.items[position];
    if ((known->epoch && known->epoch != record.epoch) ||
        (known->hash && record.hash && known->hash != record.hash))
        world_fail(world,
                   "durable record %" PRIu64 " is of epoch %" PRIu32
                   " on node %s, and was another, of epoch %" PRIu32,
                   position, record.epoch, machine->name.text, known->epoch);
    *known = (struct durable_record){record.epoch, record.hash ? record.hash : known->hash};
}

/* A record that any node has called durable is the same on all of them, for good. */
void verdict_check_log(struct machine *machine)
{
    const struct log *log = &machine->broker.store.log;
    while (machine->checked < log->durable) {
        uint64_t position = ++machine->checked;
        const struct stretch *epoch = stretches_find(&log->epochs, position);
        const struct log_record *record = tail_find(&log->tail, position);
        if (epoch)
            compare(
                machine, position,
                (struct durable_record){(uint32_t)epoch->number, record ? hash_bytes(record->bytes, 0) : 0});
    }
}

/* At the end */

static struct machine *find_leader(struct world *world)
{
    each_machine (machine, world) {
        if (machine->is_up && node_serves(&machine->node) && !machine->node.leadership.handover &&
            machine->broker.store.log.epoch == world->etcd.value.epoch)
            return machine;
    }
    return NULL;
}

static bool is_whole(struct world *world)
{
    const struct machine *leader = find_leader(world);
    if (!leader || leader->node.leadership.is_resizing || leader->clients.promises.count)
        return false;
    each_machine (machine, world) {
        const struct log *log = &machine->broker.store.log;
        if (!machine->is_up || !members_have(&world->etcd.value.in_sync, &machine->node.identity.self) ||
            log->durable + 1 != leader->broker.store.log.open || log_next_for_state(log) != log->open)
            return false;
    }
    return true;
}

static void run_for(struct world *world, int64_t span)
{
    for (int64_t end = world->now + span; world->now < end;)
        world_step(world);
}

static void wait_until_whole(struct world *world)
{
    for (int64_t deadline = world->now + PATIENCE; !is_whole(world); world_step(world)) {
        if (world->now > deadline)
            world_fail(world, "the cluster does not become whole again");
    }
}

static void make_leader(struct machine *machine)
{
    struct world *world = machine->world;
    struct error error;
    for (int tries = 0; find_leader(world) != machine; tries++) {
        if (tries == 3)
            world_fail(world, "node %s is promoted, and does not take over", machine->name.text);
        if (!node_hand_over(&find_leader(world)->node, &machine->name, &error))
            world_fail(world, "a handover is refused: %s", error.text);
        wait_until_whole(world);
    }
}

static void check_fate(struct machine *machine, const struct fate *fate)
{
    const char *fault = NULL;
    if (fate->is_confirmed && !fate->was_acknowledged && !fate->found)
        fault = "was confirmed, and is lost";
    else if (fate->is_gone && fate->found && fate->letter.persistent)
        fault = "has come back after its receipt";
    else if (fate->found > 1)
        fault = "is doubled";
    if (fault)
        world_fail(machine->world, "on node %s, message %" PRIu32 " %s", machine->name.text, fate->letter.id,
                   fault);
}

/* In a process of its own, so that each node is audited from the same state. */
static void audit(void *context)
{
    struct machine *machine = context;
    struct world *world = machine->world;
    if (chance_percent(&world->random, 30)) {
        machine_end(machine, END_POWER_CUT);
        wait_until_whole(world);
    }
    make_leader(machine);
    clients_leave(machine);
    world->work = WORK_AUDIT;
    clients_arrive(machine);
    clients_audit_rows(machine);
    for (world->last_delivery_at = world->now; world->now < world->last_delivery_at + QUIET;)
        world_step(world);
    for (uint32_t id = 1; id <= world->last_letter; id++)
        check_fate(machine, &world->fates[id]);
    world->trial.findings->holdings[machine_index(machine)] = world->audited;
}

void verdict_pass(struct world *world)
{
    struct findings *findings = world->trial.findings;
    world->work = 0;
    run_for(world, LONGEST_MISHAP);
    wait_until_whole(world);
    run_for(world, 4L * TIMEOUT); /* until all that is delayed is due */
    wait_until_whole(world);
    each_machine (machine, world) {
        random_next(&world->random);
        if (!report_isolate(&findings->report, audit, machine))
            _exit(EXIT_FAILURE);
        if (memcmp(&findings->holdings[machine_index(machine)], &findings->holdings[0],
                   sizeof(struct holdings)) != 0)
            world_fail(world, "nodes a and %s hold different things", machine->name.text);
    }
}
