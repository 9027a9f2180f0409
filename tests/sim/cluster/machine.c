#include <inttypes.h>

#include "store/key.h"
#include "world.h"

#define FIRST_MOMENT 1700000000000

static void write_log(const struct logger *logger, UNUSED enum log_level level, const char *line)
{
    struct machine *machine = container_of(logger, struct machine, logger);
    struct world *world = machine->world;
    world_trace(world, "%6" PRId64 " %s: %s", world->now, machine->name.text, line);
    if (strstr(line, "the copy is complete"))
        world_count(world, copies);
    if (strstr(line, "never became durable"))
        world_count(world, cut_logs);
}

static void begin_serving(struct node *node)
{
    clients_arrive(machine_of(node));
}

static void end_serving(struct node *node, UNUSED bool politely)
{
    clients_leave(machine_of(node));
}

static void closing_broker(UNUSED struct node *node)
{
}

static void opened_broker(struct node *node)
{
    machine_of(node)->checked = 0;
}

static const struct node_world node_world = {network_send,  network_hang_up, etcd_read,      etcd_swap,
                                             begin_serving, end_serving,     closing_broker, opened_broker};

static void install_disk(struct machine *machine)
{
    struct world *world = machine->world;
    static const uint8_t secret[KEY_SIZE] = {1};
    fake_disk_init(&machine->disk, &world->random, &world->trial.findings->report.disk);
    if (world->trial.seed % 4 == 0)
        machine->disk.disk.key = key_create(secret, "key", random_seeded(random_next(&world->random)));
    if (world->trial.sabotage == SABOTAGE_SYNCS)
        machine->disk.ignored = IGNORE_LOG;
}

void machine_init(struct machine *machine, struct world *world)
{
    *machine = (struct machine){
        .world = world,
        .logger = {LOG_INFO, write_log},
        .random = random_seeded(random_next(&world->random)),
    };
    machine->name.text[0] = (char)('a' + machine_index(machine));
    install_disk(machine);
}

void machine_replace_disk(struct machine *machine)
{
    fake_disk_free(&machine->disk);
    install_disk(machine);
}

/* As `cluster init` does, to a single broker that has had clients. */
void machine_found_cluster(struct machine *machine)
{
    struct world *world = machine->world;
    struct broker *broker = &machine->broker;
    struct disk *disk = &machine->disk.disk;
    struct error error;
    if (!broker_open(broker, &world->options, disk, &machine->random, &machine->logger, FIRST_MOMENT, &error))
        world_fail(world, "the founder does not start: %s", error.text);
    clients_arrive(machine);
    for (int64_t turns = chance_one_of(&world->random, 0, 10, 300); turns > 0; turns--) {
        clients_act(machine);
        broker_end_turn(broker);
        disk->ops->drain(disk);
        clients_open_gate(machine);
    }
    broker_begin_stop(broker);
    clients_leave(machine);
    struct identity identity = {{machine->name, 1}, .cluster = 1};
    world->etcd.revision = 1;
    world->etcd.value =
        (struct register_value){1, broker->store.log.epoch, identity.self, {{identity.self}, 1}};
    if (!broker_close(broker, &error) || !identity_write(&identity, disk, &error))
        world_fail(world, "the founding fails: %s", error.text);
}

static void check_failure(struct machine *machine, const struct error *failure)
{
    if (machine->disk.crashed)
        return;
    if (!fake_disk_misbehaved(&machine->disk))
        world_fail(machine->world, "node %s failed on a good disk: %s", machine->name.text, failure->text);
    world_count(machine->world, disk_failures);
}

static void start(struct machine *machine)
{
    struct world *world = machine->world;
    struct node_options options = {&node_world,    machine->name,       TIMEOUT,          &machine->broker,
                                   world->options, &machine->disk.disk, &machine->random, &machine->logger};
    struct error error;
    world_trace(world, "%6" PRId64 " %s starts", world->now, machine->name.text);
    machine->life++;
    machine->is_up = node_open(&machine->node, &options, world->now, FIRST_MOMENT + world->now, &error);
    if (!machine->is_up) {
        check_failure(machine, &error);
        fake_disk_restart(&machine->disk);
        return;
    }
    each_machine (other, world) {
        if (other != machine)
            node_add_peer(&machine->node, &other->name);
    }
}

void machine_end(struct machine *machine, enum ending ending)
{
    static const char *const words[] = {"stops", "is killed", "loses power"};
    struct world *world = machine->world;
    struct error error;
    world_trace(world, "%6" PRId64 " %s %s", world->now, machine->name.text, words[ending]);
    machine->disk.crashed |= ending != END_STOP;
    if (!node_close(&machine->node, &error))
        check_failure(machine, &error);
    network_leave(machine, ending != END_POWER_CUT);
    machine->is_up = false;
    machine->frozen_until = machine->disk_hangs_until = 0;
    fake_disk_restart(&machine->disk);
    if (ending == END_POWER_CUT)
        fake_disk_cut_power(&machine->disk);
}

static void take_turn(struct machine *machine)
{
    struct world *world = machine->world;
    struct node *node = &machine->node;
    node->now = world->now;
    broker_set_time(&machine->broker, FIRST_MOMENT + world->now);
    int64_t disk_steps = world->now < machine->disk_hangs_until ? 0 : chance_one_of(&world->random, 1, 4, 20);
    while (disk_steps-- > 0 && fake_disk_step(&machine->disk))
        continue;
    network_deliver(machine);
    etcd_answer(machine);
    if (node->is_open && !node->failure.kind && !broker_failure(&machine->broker))
        clients_act(machine);
    node_end_turn(node);
    if (machine->disk.crashed) {
        machine_end(machine, chance_percent(&world->random, 50) ? END_KILL : END_POWER_CUT);
    } else if (node->failure.kind || (node->stopping && node->role != NODE_LEADING)) {
        machine_end(machine, END_STOP);
    } else {
        clients_open_gate(machine);
        verdict_check_log(machine);
    }
}

void world_step(struct world *world)
{
    size_t leaders = 0;
    world->now += chance_between(&world->random, 1, 3);
    etcd_step(world);
    network_connect(world);
    each_machine (machine, world) {
        if (!machine->is_up && world->now >= machine->down_until)
            start(machine);
        if (machine->is_up && world->now >= machine->frozen_until && chance_percent(&world->random, 90))
            take_turn(machine);
        leaders += machine->is_up && machine->node.role == NODE_LEADING;
    }
    if (leaders > 1)
        world_count(world, two_leaders);
}
