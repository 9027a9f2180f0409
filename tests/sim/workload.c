/* What clients, the clock and the hardware do next. The odds change from phase to phase, so that backlogs
 * build up and drain. */
#include <inttypes.h>

#include "core/queue/declare.h"
#include "simulation.h"
#include "store/files.h"

enum { PHASES = 8, ACTIONS_PER_PHASE = 150, RECEIVERS_MAX = 6 };

static struct peer *any_peer(struct simulation *simulation)
{
    return &simulation->peers[chance_below(&simulation->random, PEERS)];
}

static enum spot any_spot(struct simulation *simulation, struct station *station)
{
    return station_has(station, TARGET) && chance_percent(&simulation->random, 35) ? TARGET : SOURCE;
}

/* NULL if there are fewer than `skipped` + 1. */
static struct receiver *receiver_at(struct simulation *simulation, uint64_t skipped)
{
    list_each (receiver, &simulation->receivers, struct receiver, link) {
        if (skipped-- == 0)
            return receiver;
    }
    return NULL;
}

static void publish(struct simulation *simulation)
{
    struct peer *peer = any_peer(simulation);
    struct station *station = chance_percent(&simulation->random, 30) ? NULL : topology_choose(simulation);
    for (int64_t count = chance_one_of(&simulation->random, 1, 1, 3, 10); count > 0; count--)
        publisher_publish(simulation, peer, station);
}

static void transact(struct simulation *simulation)
{
    publisher_transact(simulation, any_peer(simulation));
}

static void subscribe(struct simulation *simulation)
{
    struct station *station = topology_choose(simulation);
    if (!station || receiver_at(simulation, RECEIVERS_MAX - 1))
        return;
    enum spot spot = any_spot(simulation, station);
    receiver_start(simulation, topology_user(simulation, station, any_peer(simulation)), station, spot,
                   scenario_subscription(&simulation->scenario, &queue_at(station, spot)->plan));
}

static void fetch(struct simulation *simulation)
{
    struct station *station = topology_choose(simulation);
    if (!station || plan_of(station)->kind == KIND_STREAM || plan_of(station)->single_active)
        return;
    struct subscription subscription = {.fetches = true, .no_ack = chance_percent(&simulation->random, 30)};
    receiver_start(simulation, topology_user(simulation, station, any_peer(simulation)), station,
                   any_spot(simulation, station), subscription);
}

static void cancel(struct simulation *simulation)
{
    struct receiver *receiver = receiver_at(simulation, chance_below(&simulation->random, RECEIVERS_MAX));
    if (receiver)
        receiver_stop(receiver);
}

/* Its socket fills up, or drains. */
static void pause_or_wake(struct simulation *simulation)
{
    struct receiver *receiver = receiver_at(simulation, chance_below(&simulation->random, RECEIVERS_MAX));
    if (!receiver || receiver->taker->subscription.fetches)
        return;
    receiver->taker->paused = !receiver->taker->paused;
    trace(simulation, "consumer %zu %s", receiver->taker->number,
          receiver->taker->paused ? "pauses" : "wakes");
    if (!receiver->taker->paused)
        consumer_wake(&receiver->consumer);
}

static void settle(struct simulation *simulation, enum outcome outcome, int64_t count)
{
    bool in_order = chance_percent(&simulation->random, 50);
    for (; count > 0 && simulation->held.count; count--)
        held_settle(simulation, in_order ? 0 : chance_below(&simulation->random, simulation->held.count),
                    outcome);
}

static void acknowledge(struct simulation *simulation)
{
    settle(simulation, OUTCOME_ACK, chance_one_of(&simulation->random, 1, 3, 20));
}

static void give_back(struct simulation *simulation)
{
    settle(simulation, OUTCOME_RETURN, chance_one_of(&simulation->random, 1, 1, 6));
}

static void reject(struct simulation *simulation)
{
    settle(simulation, OUTCOME_REJECT, chance_one_of(&simulation->random, 1, 1, 6));
}

static void ask_for_receipt(struct simulation *simulation)
{
    peer_receipt(simulation, any_peer(simulation));
}

static void disconnect(struct simulation *simulation)
{
    peer_disconnect(simulation, any_peer(simulation));
}

static void declare(struct simulation *simulation)
{
    topology_declare(simulation, any_peer(simulation));
}

static void alter_station(struct simulation *simulation)
{
    struct station *station = topology_choose(simulation);
    if (!station)
        return;
    if (chance_percent(&simulation->random, 40))
        topology_toggle_binding(simulation, station);
    else if (plan_of(station)->kind == KIND_STREAM || chance_percent(&simulation->random, 40))
        topology_delete(simulation, station);
    else
        topology_purge(simulation, station, any_spot(simulation, station));
}

static void dispatch(struct simulation *simulation)
{
    broker_dispatch(simulation->broker);
}

static void take_turn(struct simulation *simulation)
{
    trace(simulation, "turn");
    driver_turn(simulation);
    topology_check_counts(simulation);
}

static void work_disk(struct simulation *simulation)
{
    for (int64_t steps = chance_one_of(&simulation->random, 1, 2, 4, 8); steps > 0; steps--)
        fake_disk_step(&simulation->disk);
}

static void pass_time(struct simulation *simulation)
{
    int64_t most = chance_one_of(&simulation->random, 3, 3, 30, 30, 100, 1000);
    driver_set_time(simulation, simulation->model.now + chance_between(&simulation->random, 1, most));
}

static void restart(struct simulation *simulation, enum ending ending)
{
    driver_end(simulation, ending);
    driver_start(simulation, true);
}

static void upset(struct simulation *simulation)
{
    struct random *random = &simulation->random;
    uint64_t choice = chance_below(random, 10);
    if (choice < 5)
        simulation->disk.calls_until_crash = (uint64_t)chance_between(random, 1, 40);
    else if (choice < 6)
        simulation->disk.calls_until_error = (uint64_t)chance_between(random, 1, 40);
    else
        restart(simulation, (enum ending)chance_below(random, 3));
}

/* Something else fills the disk, or lets go of it. */
static void squeeze(struct simulation *simulation)
{
    struct fake_disk *disk = &simulation->disk;
    if (disk->capacity > GiB)
        return;
    uint64_t free_bytes = disk->capacity - min_u64(disk->capacity, fake_disk_used(disk, ""));
    uint64_t left = KiB * (uint64_t)chance_one_of(&simulation->random, 0, 8, 40, 200);
    disk->foreign_bytes = disk->foreign_bytes ? 0 : free_bytes - min_u64(free_bytes, left);
    trace(simulation, "others take %" PRIu64 " bytes of the disk", disk->foreign_bytes);
}

static const struct action {
    void (*act)(struct simulation *simulation);
    unsigned weight;
    bool steady; /* no phase goes without it */
} actions[] = {
    {take_turn, 200, true},
    {work_disk, 250, true},
    {pass_time, 60, true},
    {declare, 15, true},
    {upset, 8, true},
    {driver_rest, 15, false},
    {dispatch, 10, false},
    {publish, 120, false},
    {transact, 20, false},
    {subscribe, 20, false},
    {fetch, 25, false},
    {cancel, 20, false},
    {pause_or_wake, 8, false},
    {acknowledge, 70, false},
    {give_back, 30, false},
    {reject, 20, false},
    {ask_for_receipt, 10, false},
    {disconnect, 4, false},
    {alter_station, 5, false},
    {squeeze, 5, false},
};

static void run_phase(struct simulation *simulation)
{
    struct random *random = &simulation->random;
    uint64_t ends[count_of(actions)], total = 0;
    for (size_t i = 0; i < count_of(actions); i++) {
        int64_t factor =
            actions[i].steady ? chance_one_of(random, 1, 2, 4) : chance_one_of(random, 0, 1, 2, 2, 6);
        ends[i] = total += actions[i].weight * (uint64_t)factor;
    }
    fake_disk_vary_speeds(&simulation->disk);
    for (size_t count = 0; count < ACTIONS_PER_PHASE; count++) {
        uint64_t choice = chance_below(random, total);
        size_t i = 0;
        while (ends[i] <= choice)
            i++;
        actions[i].act(simulation);
        if (!driver_is_alive(simulation))
            restart(simulation, simulation->disk.crashed ? (enum ending)chance_one_of(
                                                               random, END_KILL, END_POWER_CUT, END_POWER_CUT)
                                                         : END_STOP);
    }
}

/* What the log and its spares may keep, and dead segments that are not worth a checkpoint. */
static void check_space_is_back(struct simulation *simulation)
{
    const struct store_options *options = &simulation->options.store;
    uint64_t checkpoint = fake_disk_used(&simulation->disk, FILE_CHECKPOINT);
    uint64_t segments = fake_disk_used(&simulation->disk, FILE_SEGMENT_PREFIX);
    uint64_t all = fake_disk_used(&simulation->disk, "");
    if (segments > options->segment_size + 2 * checkpoint ||
        all > 16 * options->log_file_size + segments + 4 * checkpoint +
                  (simulation->scenario.features & FEATURE_HUGE_MESSAGES ? 4 * MiB : 0))
        report_failure(simulation->report,
                       "space is not given back: %" PRIu64 " bytes are in use, %" PRIu64
                       " of them in segments",
                       all, segments);
    if (broker_alarm(simulation->broker))
        report_failure(simulation->report, "an empty broker is still %s", broker_alarm(simulation->broker));
}

/* A disk that was only full needs no restart; one that failed a call may have stopped a queue. */
static void drain_at_last(struct simulation *simulation)
{
    struct fake_disk *disk = &simulation->disk;
    disk->calls_until_crash = disk->calls_until_error = disk->foreign_bytes = 0;
    for (size_t i = 0; i < PEERS; i++)
        peer_disconnect(simulation, &simulation->peers[i]);
    driver_rest(simulation);
    if (disk->failed || !driver_is_alive(simulation)) {
        driver_end(simulation, END_STOP);
        driver_start(simulation, false);
    }
    driver_set_time(simulation, simulation->model.now + 1000);
    driver_rest(simulation);
    disk->was_full &= broker_alarm(simulation->broker) != NULL;
    audit_drain(simulation);
    for (size_t i = 0; i < SLOTS; i++) {
        struct station *station = simulation->slots[i];
        if (station && station_is_open(station) && plan_of(station)->kind == KIND_STREAM)
            topology_delete(simulation, station);
    }
    for (int i = 0; i < 6; i++) {
        driver_set_time(simulation, simulation->model.now + 500);
        driver_rest(simulation);
    }
    check_space_is_back(simulation);
}

/* The broker is first left to mark its last batch as synced: until then, rot there looks like a torn tail. */
static void rot(struct simulation *simulation)
{
    struct fake_disk *disk = &simulation->disk;
    struct random *random = &simulation->random;
    disk->calls_until_crash = disk->calls_until_error = disk->foreign_bytes = 0;
    disk->capacity = 1024 * GiB;
    for (int i = 0; i < 5; i++) {
        driver_set_time(simulation, simulation->model.now + 200);
        driver_rest(simulation);
    }
    bool is_marked = driver_is_alive(simulation) && !simulation->broker->store.log.unmarked;
    driver_end(simulation, is_marked && chance_percent(random, 50) ? END_POWER_CUT : END_STOP);
    fake_disk_cut_power(disk);
    const struct fake_entries *entries = &disk->directory.visible;
    struct fake_file *file = entries->items[chance_below(random, entries->count)].file;
    if (file->synced.length) {
        uint64_t offset = fake_file_rot(file, random);
        trace(simulation, "== rot in %s at %" PRIu64, file->name, offset);
    }
    struct error error;
    if (!driver_open(simulation, &error)) {
        /* In the file that names the format, it may look like a newer one. */
        simulation_expect(simulation, error.kind == ERROR_DAMAGED || error.kind == ERROR_CONFLICT, &error);
        simulation->report->rot_refused++;
        return;
    }
    topology_recover(simulation);
    audit_drain(simulation);
    *(simulation->saw_damage ? &simulation->report->rot_stopped_queue : &simulation->report->rot_harmless) +=
        1;
}

static void choose_conditions(struct simulation *simulation)
{
    struct random *random = &simulation->random;
    uint32_t features = UINT32_MAX;
    for (int64_t halvings = chance_one_of(random, 0, 1, 1, 2, 2, 3, 6); halvings > 0; halvings--)
        features &= (uint32_t)random_next(random);
    if (chance_percent(random, 80))
        features &= ~(uint32_t)FEATURE_HUGE_MESSAGES;
    if (!(features & FEATURE_HUGE_MESSAGES) && chance_percent(random, 25))
        simulation->disk.capacity = KiB * (uint64_t)chance_one_of(random, 768, 1024, 2048);
    simulation->scenario = (struct scenario){random, features};
    trace(simulation,
          "features %04" PRIx32 ", cache %" PRIu64 ", page %" PRIu64 ", unsettled %" PRIu32 ", disk %" PRIu64,
          features & 0xFFFF, simulation->options.cache_size, simulation->options.page_size,
          simulation->options.max_unsettled, simulation->disk.capacity);
}

void simulation_run(const struct run_request *request)
{
    struct simulation simulation = {*request, request->report, .random = random_seeded(request->seed)};
    driver_init(&simulation);
    choose_conditions(&simulation);
    driver_start(&simulation, true);
    declare(&simulation);
    for (int phase = 0; phase < PHASES; phase++)
        run_phase(&simulation);
    if (request->rots)
        rot(&simulation);
    else
        drain_at_last(&simulation);
    if (simulation.broker)
        driver_end(&simulation, END_STOP);
    fake_disk_free(&simulation.disk);
    model_free(&simulation.model);
    free(simulation.held.items);
    free(simulation.takers.items);
}
