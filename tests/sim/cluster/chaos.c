#include <inttypes.h>

#include "world.h"

enum { STEPS = 2500 };

/* So small that spills, new log files, checkpoints and copies happen all the time. */
static struct broker_options tiny_options(struct random *random)
{
    struct broker_options options = broker_default_options(GiB);
    options.store.log_file_size = KiB * (uint64_t)chance_one_of(random, 16, 16, 64);
    options.store.segment_size = KiB * (uint64_t)chance_one_of(random, 16, 64);
    options.store.write_backlog = KiB * (uint64_t)chance_one_of(random, 4, 16, 64);
    options.cache_size = KiB * (uint64_t)chance_one_of(random, 4, 16, 64);
    options.page_size = (uint64_t)chance_one_of(random, 1024, 4096);
    return options;
}

static int64_t some_time_on(struct world *world)
{
    return world->now +
           chance_between(&world->random, 1, TIMEOUT * chance_one_of(&world->random, 1, 2, 4, 12));
}

static void end(struct machine *machine, enum ending ending)
{
    struct world *world = machine->world;
    if (!machine->is_up)
        return;
    if (ending == END_KILL)
        world_count(world, kills);
    else
        world_count(world, power_cuts);
    machine_end(machine, ending);
    machine->down_until = some_time_on(world);
}

static void kill_process(struct machine *machine)
{
    end(machine, END_KILL);
}

static void cut_power(struct machine *machine)
{
    end(machine, END_POWER_CUT);
}

static void cut_all_power(struct machine *any)
{
    each_machine (machine, any->world)
        cut_power(machine);
}

static void stop(struct machine *machine)
{
    if (!machine->is_up)
        return;
    world_count(machine->world, clean_stops);
    node_begin_stop(&machine->node);
    machine->down_until = some_time_on(machine->world);
}

static void spoil_disk_call(struct machine *machine)
{
    struct random *random = &machine->world->random;
    *(chance_percent(random, 70) ? &machine->disk.calls_until_crash : &machine->disk.calls_until_error) =
        (uint64_t)chance_between(random, 1, 100);
}

/* A cluster promises to outlast the loss of one copy: so not the founder's only one, nor the next before the
 * last has been made good. */
static bool can_spare(const struct machine *victim)
{
    struct world *world = victim->world;
    const struct members *set = &world->etcd.value.in_sync;
    if (!world->has_lost_disk)
        return set->count >= 2;
    size_t intact = 0;
    each_machine (machine, world)
        intact += machine->is_up && members_have(set, &machine->node.identity.self);
    return intact == MACHINES;
}

static void lose_disk(struct machine *machine)
{
    if (!can_spare(machine))
        return;
    cut_power(machine);
    machine_replace_disk(machine);
    machine->world->has_lost_disk = true;
    world_count(machine->world, lost_disks);
}

static void freeze(struct machine *machine)
{
    machine->frozen_until = some_time_on(machine->world);
    world_count(machine->world, freezes);
}

static void hang_disk(struct machine *machine)
{
    machine->disk_hangs_until = some_time_on(machine->world);
    world_count(machine->world, hung_disks);
}

static void partition(struct machine *machine)
{
    struct world *world = machine->world;
    int64_t until = some_time_on(world);
    unsigned percent = (unsigned)chance_one_of(&world->random, 50, 100);
    each_machine (other, world) {
        if (chance_percent(&world->random, percent))
            machine->from[machine_index(other)].cut_until = until;
        if (chance_percent(&world->random, percent))
            other->from[machine_index(machine)].cut_until = until;
    }
    if (chance_percent(&world->random, 50))
        machine->lacks_etcd_until = until;
    world_count(world, partitions);
}

static void stop_etcd(struct machine *any)
{
    any->world->etcd.down_until = some_time_on(any->world);
}

static void promote(struct machine *successor)
{
    struct error unused;
    each_machine (machine, successor->world) {
        if (machine != successor && machine->is_up &&
            node_hand_over(&machine->node, &successor->name, &unused))
            world_count(machine->world, handovers);
    }
}

static void change_pace(struct machine *machine)
{
    struct world *world = machine->world;
    fake_disk_vary_speeds(&machine->disk);
    for (size_t i = 0; i < MACHINES; i++)
        machine->from[i].latency = chance_one_of(&world->random, 0, 2, 10, TIMEOUT / 2);
    world->etcd.failing_percent = (unsigned)chance_one_of(&world->random, 0, 10, 40);
    world->work = chance_percent(&world->random, 60) ? WORK_PUBLISH | WORK_CONSUME : WORK_PUBLISH;
}

#define MISHAP(function)                                                                                     \
    {                                                                                                        \
#function, function                                                                                  \
    }

static const struct mishap {
    const char *name;
    void (*befall)(struct machine *machine);
} mishaps[] = {
    MISHAP(kill_process),    MISHAP(cut_power),   MISHAP(cut_all_power), MISHAP(stop),
    MISHAP(spoil_disk_call), MISHAP(lose_disk),   MISHAP(freeze),        MISHAP(hang_disk),
    MISHAP(partition),       MISHAP(partition),   MISHAP(stop_etcd),     MISHAP(promote),
    MISHAP(change_pace),     MISHAP(change_pace),
};

/* The leader is the most telling victim. */
static void strike(struct world *world)
{
    const struct mishap *mishap = &mishaps[chance_below(&world->random, count_of(mishaps))];
    size_t leader = (size_t)(world->etcd.value.leader.name.text[0] - 'a');
    struct machine *victim =
        &world
             ->machines[chance_percent(&world->random, 30) ? leader : chance_below(&world->random, MACHINES)];
    world_trace(world, "%6" PRId64 " == %s %s", world->now, mishap->name, victim->name.text);
    mishap->befall(victim);
}

static void heal(struct world *world)
{
    world_trace(world, "%6" PRId64 " == all is well", world->now);
    world->etcd.failing_percent = 0;
    each_machine (machine, world) {
        machine->disk.calls_until_crash = machine->disk.calls_until_error = 0;
        for (size_t i = 0; i < MACHINES; i++)
            machine->from[i].latency = 1;
    }
}

static void free_world(struct world *world)
{
    each_machine (machine, world) {
        if (machine->is_up)
            machine_end(machine, END_STOP);
    }
    each_machine (machine, world) {
        network_leave(machine, false);
        fake_disk_free(&machine->disk);
    }
    etcd_free(&world->etcd);
    free(world->history.items);
    free(world->fates);
    free(world);
}

void chaos_run(const struct trial *trial)
{
    struct world *world = memory_new(struct world);
    world->trial = *trial;
    world->random = random_seeded(trial->seed);
    world->options = tiny_options(&world->random);
    world->work = WORK_PUBLISH | WORK_CONSUME;
    world->fates = memory_zeroed((LETTERS_MAX + 1) * sizeof *world->fates);
    each_machine (machine, world)
        machine_init(machine, world);
    machine_found_cluster(&world->machines[0]);

    uint64_t calm = (uint64_t)chance_one_of(&world->random, 20, 60, 150);
    for (size_t step = 0; step < STEPS; step++) {
        if (chance_below(&world->random, calm) == 0)
            strike(world);
        world_step(world);
    }
    heal(world);
    verdict_pass(world);
    free_world(world);
}
