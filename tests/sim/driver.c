#include <inttypes.h>

#include "core/queue/declare.h"
#include "simulation.h"

#define FIRST_MOMENT 1700000000000

enum {
    TURNS_TO_REST_MAX = 50000,
    SHORT_PAUSE_MS = 2, /* a queue that found the disk behind looks again this soon */
    SHORT_PAUSES_MAX_MS = 30,
};

static void write_log(const struct logger *logger, enum log_level level, const char *line)
{
    struct simulation *simulation = container_of(logger, struct simulation, logger);
    simulation->saw_damage |= level == LOG_ERROR && strstr(line, "damaged");
    trace(simulation, "    log: %s", line);
}

/* So small that spills, loads, new log files and checkpoints happen all the time. */
static struct broker_options tiny_options(struct random *random)
{
    struct broker_options options = broker_default_options(GiB);
    options.store.log_file_size = KiB * (uint64_t)chance_one_of(random, 16, 32, 64);
    options.store.segment_size = KiB * (uint64_t)chance_one_of(random, 8, 16, 64);
    options.store.write_backlog = KiB * (uint64_t)chance_one_of(random, 4, 16, 64);
    options.cache_size = KiB * (uint64_t)chance_one_of(random, 1, 4, 16, 64);
    options.page_size = (uint64_t)chance_one_of(random, 256, 1024, 4096);
    options.max_unsettled = (uint32_t)chance_one_of(random, 4, 30, 1000, 1000);
    return options;
}

void driver_init(struct simulation *simulation)
{
    simulation->broker_random = random_seeded(random_next(&simulation->random));
    simulation->options = tiny_options(&simulation->random);
    simulation->logger = (struct logger){LOG_DEBUG, write_log};
    simulation->model = (struct model){.report = simulation->report,
                                       .now = FIRST_MOMENT,
                                       .max_unsettled = simulation->options.max_unsettled};
    fake_disk_init(&simulation->disk, &simulation->random, &simulation->report->disk);
    keys_init(simulation);
    simulation->disk.ignored = simulation->request.ignored;
    simulation->disk.trace = simulation->report->trace;
    list_init(&simulation->receivers);
}

bool driver_is_alive(const struct simulation *simulation)
{
    const struct error *failure = broker_failure(simulation->broker);
    if (failure && !simulation->disk.crashed && !fake_disk_misbehaved(&simulation->disk))
        report_failure(simulation->report, "the broker failed on a good disk: %s", failure->text);
    return !failure && !simulation->disk.crashed;
}

void driver_turn(struct simulation *simulation)
{

    simulation->model.impaired = fake_disk_misbehaved(&simulation->disk) || simulation->saw_damage ||
                                 !segments_writable(&simulation->broker->store);
    do {
        broker_end_turn(simulation->broker);
        held_notice_lapses(simulation);
    } while (topology_watch(simulation));
    for (size_t i = 0; i < PEERS; i++)
        peer_open_gate(simulation, &simulation->peers[i]);
}

void driver_set_time(struct simulation *simulation, int64_t now)
{
    trace(simulation, "time %" PRId64, now - FIRST_MOMENT);
    if (simulation->report->trace && simulation->broker && broker_alarm(simulation->broker))
        trace(simulation, "    the files take %" PRIu64 " bytes, the segments %" PRIu64,
              fake_disk_used(&simulation->disk, ""), fake_disk_used(&simulation->disk, FILE_SEGMENT_PREFIX));
    model_set_time(&simulation->model, now);
    if (simulation->broker)
        broker_set_time(simulation->broker, now);
}

static void check_nothing_is_owed(struct simulation *simulation)
{
    for (size_t i = 0; i < simulation->held.count; i++) {
        struct hold *hold = &simulation->held.items[i].hold;
        if (hold->copy && !hold->lapsed && hold->deadline < simulation->model.now &&
            copy_must_be(hold->copy, hold->taker->spot))
            model_fail(&simulation->model, hold->copy, "its lease did not lapse");
    }
    for (size_t i = 0; i < PEERS; i++) {
        if (simulation->peers[i].outputs.count)
            report_failure(simulation->report, "output is held back for good: it waits for position %" PRIu64,
                           simulation->peers[i].outputs.items[0].position);
        if (simulation->peers[i].blocked && !broker_alarm(simulation->broker))
            report_failure(simulation->report, "a publisher is blocked for no reason");
    }
    list_each (receiver, &simulation->receivers, struct receiver, link) {
        if (receiver->taker->subscription.fetches)
            report_failure(simulation->report, "a fetch is never answered");
    }
}

void driver_rest(struct simulation *simulation)
{
    trace(simulation, "rest");
    int64_t began = simulation->model.now;
    for (size_t turns = 0; driver_is_alive(simulation); turns++) {
        if (turns == TURNS_TO_REST_MAX)
            report_failure(simulation->report, "the broker never comes to rest");
        driver_turn(simulation);
        if (fake_disk_step(&simulation->disk))
            continue;
        int64_t next = broker_next_turn(simulation->broker);
        if (next > began + SHORT_PAUSES_MAX_MS && next <= simulation->model.now + SHORT_PAUSE_MS)
            return; /* timers can keep it busy for good */
        if (next <= simulation->model.now + SHORT_PAUSE_MS) {
            if (next > simulation->model.now)
                driver_set_time(simulation, next);
            continue;
        }
        if (simulation->model.impaired)
            return;
        check_nothing_is_owed(simulation);
        for (size_t i = 0; i < SLOTS; i++) {
            struct station *station = simulation->slots[i];
            if (station && station_is_open(station))
                model_rest(&simulation->model, station,
                           queue_ready_count(topology_queue(simulation, station, SOURCE)));
        }
        topology_check_counts(simulation);
        return;
    }
}

void driver_end(struct simulation *simulation, enum ending ending)
{
    static const char *const names[] = {"stop", "kill", "power cut"};
    struct fake_disk *disk = &simulation->disk;
    struct model *model = &simulation->model;
    trace(simulation, "== %s", names[ending]);
    simulation->report->counts.disk_failures += broker_failure(simulation->broker) && !disk->crashed;
    held_notice_lapses(simulation);
    disk->crashed |= ending != END_STOP;
    broker_begin_stop(simulation->broker);
    clients_abandon(simulation);
    struct error error;
    if (broker_close(simulation->broker, &error) && !disk->crashed) {
        model->promised = model->answered = model->step;
        simulation->report->counts.clean_stops++;
    } else if (!disk->crashed && !fake_disk_misbehaved(disk)) {
        report_failure(simulation->report, "the broker failed to stop on a good disk: %s", error.text);
    }
    free(simulation->broker);
    simulation->broker = NULL;
    model_crash(model);
    fake_disk_restart(disk);
    simulation->report->counts.kills += ending == END_KILL;
    simulation->report->counts.power_cuts += ending == END_POWER_CUT;
    if (ending == END_POWER_CUT || (ending == END_STOP && chance_percent(&simulation->random, 50)))
        fake_disk_cut_power(disk);
}

bool driver_open(struct simulation *simulation, struct error *error)
{
    trace(simulation, "== start");
    struct broker *broker = memory_alloc(sizeof *broker);
    if (!broker_open(broker, &simulation->options, &simulation->disk.disk, &simulation->broker_random,
                     &simulation->logger, simulation->model.now, error)) {
        trace(simulation, "    refused: %s", error->text);
        free(broker);
        return false;
    }
    simulation->broker = broker;
    for (size_t i = 0; i < PEERS; i++)
        peer_connect(simulation, &simulation->peers[i]);
    return true;
}

void driver_start(struct simulation *simulation, bool rough)
{
    struct fake_disk *disk = &simulation->disk;
    struct random *random = &simulation->random;
    keys_change(simulation);
    for (;;) {
        driver_set_time(simulation, simulation->model.now + chance_one_of(random, 0, 1, 30, 700));
        disk->calls_until_crash = (uint64_t)chance_perhaps(random, rough ? 30 : 0, 1, 80);
        disk->calls_until_error = (uint64_t)chance_perhaps(random, rough ? 10 : 0, 1, 80);
        struct error error;
        if (driver_open(simulation, &error))
            break;
        if (!disk->crashed && (!fake_disk_misbehaved(disk) || error.kind == ERROR_DAMAGED))
            report_failure(simulation->report, "the broker refused to start: %s", error.text);
        if (error.kind == ERROR_DISK_FULL) {
            disk->capacity += disk->foreign_bytes ? 0 : 64 * KiB;
            disk->foreign_bytes = 0;
        }
        simulation->report->counts.crashed_recoveries++;
        fake_disk_restart(disk);
        if (chance_percent(random, 60))
            fake_disk_cut_power(disk);
    }
    /* A crash in a call whose failure does not matter has ended the process all the same. */
    if (disk->crashed) {
        driver_end(simulation, END_KILL);
        driver_start(simulation, false);
        return;
    }
    topology_recover(simulation);
    audit_recovery(simulation);
}
