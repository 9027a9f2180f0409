#include <sys/mman.h>

#include "simulation.h"

/* Longer than any retry's wait, or the gap between two deliveries at the lowest rate. */
enum { QUIET_MS = 1500 };

static void subscribe_to_all(struct simulation *simulation, struct station *station)
{
    struct peer *peer = topology_user(simulation, station, &simulation->peers[0]);
    if (plan_of(station)->kind == KIND_STREAM) {
        receiver_start(simulation, peer, station, SOURCE,
                       (struct subscription){.prefetch = 50, .timeout = NO_TIMEOUT, .start = START_FIRST});
        receiver_start(simulation, peer, station, SOURCE,
                       (struct subscription){.prefetch = 50, .start = START_GROUP});
        return;
    }
    for (enum spot spot = SOURCE; spot <= TARGET && station_has(station, spot); spot++)
        receiver_start(simulation, peer, station, spot, (struct subscription){0});
}

static int64_t last_due_time(struct simulation *simulation)
{
    int64_t last = simulation->model.now;
    for (size_t i = 0; i < SLOTS; i++) {
        if (!simulation->slots[i])
            continue;
        each_copy (copy, simulation->slots[i])
            last = max_i64(last, copy_may_be(copy, SOURCE) ? copy->due : 0);
    }
    return last;
}

/* A client can acknowledge only what the gate has let through. True if there was any. */
static bool acknowledge_seen(struct simulation *simulation)
{
    size_t before = simulation->held.count;
    for (size_t i = before; i-- > 0;) {
        if (simulation->held.items[i].position <= broker_durable(simulation->broker))
            held_settle(simulation, i, OUTCOME_ACK);
    }
    return simulation->held.count < before;
}

static void take_everything(struct simulation *simulation)
{
    int64_t end = last_due_time(simulation) + QUIET_MS;
    while (driver_is_alive(simulation)) {
        driver_rest(simulation);
        int64_t now = simulation->model.now;
        if (acknowledge_seen(simulation))
            end = max_i64(end, now + QUIET_MS);
        else if (now < end)
            driver_set_time(simulation,
                            min_i64(end, max_i64(now + 20, broker_next_turn(simulation->broker))));
        else if (simulation->held.count)
            report_failure(simulation->report, "deliveries never become durable");
        else
            return;
    }
    report_failure(simulation->report, "the broker failed while it was drained: %s",
                   broker_failure(simulation->broker)->text);
}

void audit_drain(struct simulation *simulation)
{
    trace(simulation, "== drain");
    for (size_t i = 0; i < SLOTS; i++) {
        if (simulation->slots[i] && station_is_open(simulation->slots[i]))
            subscribe_to_all(simulation, simulation->slots[i]);
    }
    take_everything(simulation);
    for (size_t i = 0; i < SLOTS && !simulation->saw_damage; i++) {
        if (!simulation->slots[i])
            continue;
        each_copy (copy, simulation->slots[i]) {
            copy_exclude(&simulation->model, copy, SOURCE, "lost");
            copy_exclude(&simulation->model, copy, TARGET, "lost on its way to the target, or there");
        }
    }
}

static void drain_twin(void *context)
{
    struct simulation *simulation = context;
    struct fake_disk *disk = &simulation->disk;
    disk->calls_until_crash = disk->calls_until_error = disk->foreign_bytes = 0;
    disk->capacity = 1024 * GiB;
    disk->failed = disk->was_full = false;
    /* Its counts are not the run's. */
    struct report before = *simulation->report;
    audit_drain(simulation);
    *simulation->report = before;
    for (size_t i = 0; i < simulation->model.copies.count; i++) {
        struct copy *copy = simulation->model.copies.items[i];
        simulation->fates[i].drifted = copy->drifts;
        simulation->fates[i].may_be_unborn = copy_may_be(copy, UNBORN);
        simulation->fates[i].must_be_unborn = copy_must_be(copy, UNBORN);
    }
}

void audit_recovery(struct simulation *simulation)
{
    struct model *model = &simulation->model;
    size_t size = model->copies.count * sizeof(struct fate);
    if (!size)
        return;
    simulation->fates = report_share(size);
    if (!report_isolate(simulation->report, drain_twin, simulation)) {
        struct report failed = *simulation->report;
        report_failure(simulation->report, "after a restart: %s", failed.failure);
    }
    trace(simulation, "== the audit is over");
    for (size_t i = 0; i < SLOTS; i++) {
        if (!simulation->slots[i])
            continue;
        each_copy (copy, simulation->slots[i])
            model_learn(model, copy, simulation->fates[copy->number]);
    }
    model_check_transactions(model);
    model_set_time(model, model->now);
    simulation->report->counts.audits++;
    munmap(simulation->fates, size);
    simulation->fates = NULL;
}
