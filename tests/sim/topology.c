#include <inttypes.h>

#include "core/queue/queue.h"
#include "core/routing/binding.h"
#include "core/routing/router.h"
#include "simulation.h"

static struct slice name_of(struct station *station, enum spot spot)
{
    return slice_of_string(queue_at(station, spot)->name);
}

static struct peer *owner_of(struct simulation *simulation, const struct station *station)
{
    return &simulation->peers[station->owner];
}

struct queue *topology_queue(struct simulation *simulation, struct station *station, enum spot spot)
{
    return queue_find(simulation->peers[0].client.vhost, name_of(station, spot));
}

struct peer *topology_user(struct simulation *simulation, struct station *station, struct peer *wanted)
{
    return plan_of(station)->exclusive ? owner_of(simulation, station) : wanted;
}

struct station *topology_choose(struct simulation *simulation)
{
    size_t first = chance_below(&simulation->random, SLOTS);
    for (size_t i = 0; i < SLOTS; i++) {
        struct station *station = simulation->slots[(first + i) % SLOTS];
        if (station && station_is_open(station))
            return station;
    }
    return NULL;
}

static void declare_exchanges(struct simulation *simulation)
{
    const struct exchange_declaration declarations[] = {
        {SLICE(FAN_EXCHANGE), SLICE("topic"), .durable = true},
        {SLICE(DEAD_EXCHANGE), SLICE("direct"), .durable = true},
    };
    struct error error;
    for (size_t i = 0; i < count_of(declarations); i++)
        simulation_expect(simulation,
                          exchange_declare(&simulation->peers[0].client, &declarations[i], &error), &error);
}

static void trace_plan(struct simulation *simulation, const struct model_queue *queue, struct slice arguments)
{
    struct buffer line = {0};
    buffer_printf(&line, "declare %s%s%s%s", queue->name, queue->plan.durable ? " durable" : "",
                  queue->plan.exclusive ? " exclusive" : "", queue->plan.auto_delete ? " auto-delete" : "");
    struct field field;
    char text[64];
    for (struct input in = input_of(arguments); fields_next(&in, &field);)
        buffer_printf(&line, " %.*s=%s", SLICE_ARGS(field.name), field_describe(&field, text, sizeof text));
    trace(simulation, "%s", (const char *)line.data);
    buffer_free(&line);
}

/* If it exists, this checks that it still has its arguments. */
static void declare_queue(struct simulation *simulation, struct station *station, enum spot spot)
{
    struct model_queue *queue = queue_at(station, spot);
    struct buffer arguments = {0};
    encode_plan(&queue->plan, queue_at(station, TARGET)->name, &arguments);
    trace_plan(simulation, queue, buffer_slice(&arguments));
    struct queue_declaration declaration = {name_of(station, spot), buffer_slice(&arguments),
                                            queue->plan.durable, queue->plan.exclusive,
                                            queue->plan.auto_delete};
    struct error error;
    simulation_expect(simulation, queue_declare(&owner_of(simulation, station)->client, &declaration, &error),
                      &error);
    buffer_free(&arguments);
    queue->last_used = simulation->model.now;
    model_set_fact(&simulation->model, &queue->exists, true);
}

static void declare_station(struct simulation *simulation, struct station *station)
{
    struct peer *peer = owner_of(simulation, station);
    if (plan_of(station)->dead_route == DEAD_BY_EXCHANGE) {
        declare_queue(simulation, station, TARGET);
        struct binding_declaration binding = {.source = SLICE(DEAD_EXCHANGE),
                                              .destination = name_of(station, TARGET),
                                              .key = name_of(station, TARGET)};
        struct error error;
        simulation_expect(simulation, binding_declare(&peer->client, &binding, &error), &error);
    }
    declare_queue(simulation, station, SOURCE);
    if (plan_of(station)->dead_route == DEAD_BY_NAME)
        model_set_fact(&simulation->model, &queue_at(station, TARGET)->exists, true);
    peer_reply(simulation, peer);
}

static void vacate(struct station **slot)
{
    (*slot)->copies.count = 0;
    *slot = NULL;
}

/* A name is used again only once no crash can bring the old queue back, or the model could not tell which it
 * had found. */
void topology_declare(struct simulation *simulation, struct peer *peer)
{
    size_t slot = chance_below(&simulation->random, SLOTS);
    struct station *old = simulation->slots[slot];
    if (old && (station_is_open(old) || old->closed_at > simulation->model.answered))
        return;
    if (old)
        vacate(&simulation->slots[slot]);
    struct plan source = scenario_plan(&simulation->scenario);
    struct plan target = scenario_target_plan(&simulation->scenario, &source);
    struct station *station = simulation->slots[slot] =
        model_add_station(&simulation->model, slot, source, target);
    station->owner = (size_t)(peer - simulation->peers);
    station->binding_filter = scenario_filter(&simulation->scenario);
    declare_station(simulation, station);
    if (chance_percent(&simulation->random, 70))
        topology_toggle_binding(simulation, station);
}

static void delete_queue(struct simulation *simulation, struct station *station, enum spot spot)
{
    uint64_t count;
    struct error error;
    trace(simulation, "delete %s", queue_at(station, spot)->name);
    model_delete_queue(&simulation->model, station, spot);
    bool ok = queue_delete(&owner_of(simulation, station)->client, name_of(station, spot), false, false,
                           &count, &error);
    simulation_expect(simulation, ok, &error);
}

void topology_delete(struct simulation *simulation, struct station *station)
{
    simulation->report->counts.deletions++;
    delete_queue(simulation, station, SOURCE);
    delete_queue(simulation, station, TARGET);
    station->closed_at = simulation->model.step;
    peer_reply(simulation, owner_of(simulation, station));
}

void topology_note_gone(struct simulation *simulation, struct station *station)
{
    if (topology_queue(simulation, station, SOURCE))
        report_failure(simulation->report, "%s has outlived its users", queue_at(station, SOURCE)->name);
    topology_delete(simulation, station);
}

void topology_toggle_binding(struct simulation *simulation, struct station *station)
{
    struct peer *peer = owner_of(simulation, station);
    struct buffer arguments = {0};
    encode_filter(station->binding_filter, &arguments);
    struct binding_declaration binding = {.source = SLICE(FAN_EXCHANGE),
                                          .destination = name_of(station, SOURCE),
                                          .key = SLICE("#"),
                                          .arguments = buffer_slice(&arguments)};
    bool binds = !station->bound.value;
    trace(simulation, "%s %s", binds ? "bind" : "unbind", queue_at(station, SOURCE)->name);
    struct error error;
    simulation_expect(simulation, (binds ? binding_declare : binding_delete)(&peer->client, &binding, &error),
                      &error);
    buffer_free(&arguments);
    model_set_fact(&simulation->model, &station->bound, binds);
    peer_reply(simulation, peer);
}

void topology_purge(struct simulation *simulation, struct station *station, enum spot spot)
{
    struct peer *peer = owner_of(simulation, station);
    uint64_t count;
    struct error error;
    trace(simulation, "purge %s", queue_at(station, spot)->name);
    simulation->report->counts.purges++;
    simulation_expect(simulation, queue_purge(&peer->client, name_of(station, spot), &count, &error), &error);
    model_purge(&simulation->model, station, spot);
    peer_reply(simulation, peer);
}

bool topology_watch(struct simulation *simulation)
{
    bool found = false;
    for (size_t i = 0; i < SLOTS; i++) {
        struct station *station = simulation->slots[i];
        if (!station || !station_is_open(station) || topology_queue(simulation, station, SOURCE))
            continue;
        struct model_queue *queue = queue_at(station, SOURCE);
        if (!queue->plan.expires || simulation->model.now < queue->last_used + queue->plan.expires)
            report_failure(simulation->report, "%s has vanished", queue->name);
        topology_note_gone(simulation, station);
        found = true;
    }
    return found;
}

void topology_check_counts(struct simulation *simulation)
{
    for (size_t i = 0; i < SLOTS; i++) {
        struct station *station = simulation->slots[i];
        for (enum spot spot = SOURCE; station && spot <= TARGET; spot++) {
            if (queue_at(station, spot)->exists.value)
                model_check_count(&simulation->model, station, spot,
                                  queue_ready_count(topology_queue(simulation, station, spot)));
        }
    }
}

static bool is_bound(struct simulation *simulation, struct station *station)
{
    struct exchange *exchange = exchange_find(simulation->peers[0].client.vhost, SLICE(FAN_EXCHANGE));
    struct letter letter = {.id = 1, .size = 100, .colour = station->binding_filter.least};
    struct message *probe = encode_letter(&letter, &simulation->broker->pool, FAN_EXCHANGE, "all");
    struct route route =
        exchange ? router_route(simulation->broker->router, exchange, probe) : (struct route){0};
    message_release(probe);
    for (size_t i = 0; i < route.count; i++) {
        if (route.queues[i] == topology_queue(simulation, station, SOURCE))
            return true;
    }
    return false;
}

/* False if it was deleted and nothing of it is left. */
static bool recover_station(struct simulation *simulation, struct station *station)
{
    struct model *model = &simulation->model;
    bool remains = station_is_open(station);
    for (enum spot spot = SOURCE; spot <= TARGET; spot++) {
        struct model_queue *queue = queue_at(station, spot);
        bool exists = topology_queue(simulation, station, spot);
        model_recover_fact(model, &queue->exists, plan_is_durable(&queue->plan), exists, queue->name);
        if (!exists && station_has(station, spot))
            model_lose_queue(model, station, spot);
        remains |= exists;
    }
    model_recover_fact(model, &station->bound, plan_is_durable(plan_of(station)),
                       is_bound(simulation, station), "a binding");
    return remains;
}

void topology_recover(struct simulation *simulation)
{
    for (size_t i = 0; i < SLOTS; i++) {
        if (simulation->slots[i] && !recover_station(simulation, simulation->slots[i]))
            vacate(&simulation->slots[i]);
    }
    simulation->model.promised = simulation->model.answered = simulation->model.step;
    declare_exchanges(simulation);
    for (size_t i = 0; i < SLOTS; i++) {
        if (simulation->slots[i]) {
            declare_station(simulation, simulation->slots[i]);
            model_widen(&simulation->model, simulation->slots[i]);
        }
    }
}
