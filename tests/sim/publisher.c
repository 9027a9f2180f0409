#include <inttypes.h>

#include "core/queue/declare.h"
#include "simulation.h"

enum { TRANSACTION_SIZE_MAX = 6 };

/* A letter and the stations that it should reach. */
struct posting {
    struct letter letter;
    struct message *message;
    struct landing landings[SLOTS];
    size_t count;
};

static void resume(struct client *client)
{
    container_of(client, struct peer, client)->blocked = false;
}

static void block(struct simulation *simulation, struct peer *peer)
{
    simulation->report->counts.blocked_publishers++;
    peer->blocked = true;
    client_wait(&peer->client, resume);
}

static bool may_publish(struct simulation *simulation, struct peer *peer)
{
    if (!peer->blocked && broker_alarm(simulation->broker))
        block(simulation, peer);
    return !peer->blocked;
}

static struct posting prepare(struct simulation *simulation, struct station *addressee)
{
    struct posting posting = {.letter = scenario_letter(&simulation->scenario, ++simulation->last_letter)};
    struct letter *letter = &posting.letter;
    for (size_t i = 0; i < SLOTS; i++) {
        struct station *station = simulation->slots[i];
        if (!station ||
            (addressee ? station != addressee
                       : !station->bound.value || !filter_passes(station->binding_filter, letter)))
            continue;
        posting.landings[posting.count++].station = station;
        if (plan_of(station)->kind == KIND_STREAM)
            letter->delay = 0; /* the model takes a stream's order from the order of publishing */
    }
    const char *key = addressee ? queue_at(addressee, SOURCE)->name : "all";
    posting.message = encode_letter(letter, &simulation->broker->pool, addressee ? "" : FAN_EXCHANGE, key);
    trace(simulation,
          "publish %" PRIu32 " to %s: size %" PRIu32
          ", persistent %d, colour %d, priority %d, group %d, key %d, "
          "ttl %" PRId64 ", delay %" PRId64,
          letter->id, key, letter->size, letter->persistent, letter->colour, letter->priority, letter->group,
          letter->key, letter->time_to_live, letter->delay);
    return posting;
}

static void record(struct simulation *simulation, struct peer *peer, struct posting *posting,
                   const struct publish_result *result)
{
    simulation->report->counts.published++;
    model_publish(&simulation->model, &posting->letter, posting->landings, posting->count, result->refused);
    for (size_t i = 0; i < posting->count; i++) {
        if (posting->landings[i].copy)
            array_push(&peer->outputs,
                       (struct output){result->position, OUTPUT_CONFIRM, .copy = posting->landings[i].copy});
    }
}

void publisher_publish(struct simulation *simulation, struct peer *peer, struct station *station)
{
    if (!may_publish(simulation, peer))
        return;
    struct posting posting = prepare(simulation, station);
    struct publish_result result;
    struct error error;
    simulation_expect(simulation, publish_message(&peer->client, posting.message, SLICE(""), &result, &error),
                      &error);
    message_release(posting.message);
    trace(simulation, "    position %" PRIu64 "%s", result.position, result.refused ? ", refused" : "");
    if (result.routed != (posting.count > 0))
        report_failure(simulation->report, "routed wrongly: message %" PRIu32, posting.letter.id);
    for (struct landing *landing = posting.landings; landing < posting.landings + posting.count; landing++)
        landing->ready = queue_ready_count(topology_queue(simulation, landing->station, SOURCE));
    record(simulation, peer, &posting, &result);
    if (result.slow_down)
        block(simulation, peer);
}

struct pending {
    struct transaction transaction;
    struct posting postings[TRANSACTION_SIZE_MAX];
    struct held helds[TRANSACTION_SIZE_MAX];
    enum outcome outcomes[TRANSACTION_SIZE_MAX];
    size_t posting_count, held_count;
};

static void fill(struct simulation *simulation, struct peer *peer, struct pending *pending)
{
    struct random *random = &simulation->random;
    for (size_t count = chance_below(random, TRANSACTION_SIZE_MAX); count > 0; count--) {
        struct posting *posting = &pending->postings[pending->posting_count++];
        *posting = prepare(simulation, chance_percent(random, 30) ? NULL : topology_choose(simulation));
        struct error error;
        bool ok = transaction_publish(&pending->transaction, &peer->client, posting->message, SLICE(""),
                                      false, &error);
        simulation_expect(simulation, ok, &error);
        message_release(posting->message);
    }
    for (size_t count = chance_below(random, TRANSACTION_SIZE_MAX); count > 0 && simulation->held.count;
         count--) {
        struct held held = held_take(simulation, chance_below(random, simulation->held.count));
        enum outcome outcome =
            held.hold.copy ? (enum outcome)chance_one_of(random, OUTCOME_ACK, OUTCOME_RETURN, OUTCOME_REJECT)
                           : OUTCOME_ACK;
        trace(simulation, "    settle %" PRIu32 " with outcome %d",
              held.hold.copy ? held.hold.copy->letter.id : 0, outcome);
        transaction_settle(&pending->transaction, held.lease, outcome);
        pending->helds[pending->held_count] = held;
        pending->outcomes[pending->held_count++] = outcome;
    }
}

static void record_commit(struct simulation *simulation, struct peer *peer, struct pending *pending,
                          const struct publish_result *result)
{
    struct model *model = &simulation->model;
    uint64_t transaction = ++model->step;
    simulation->report->counts.commits++;
    for (size_t i = 0; i < pending->posting_count; i++) {
        struct posting *posting = &pending->postings[i];
        record(simulation, peer, posting, result);
        for (size_t j = 0; j < posting->count; j++) {
            struct copy *copy = posting->landings[j].copy;
            if (copy->letter.id == posting->letter.id && !copy_may_be(copy, UNBORN) &&
                stay_at(copy, SOURCE)->durable)
                array_push(&model->effects, (struct effect){transaction, copy, UNBORN});
        }
    }
    for (size_t i = 0; i < pending->held_count; i++) {
        struct hold *hold = &pending->helds[i].hold;
        enum spot spot = hold->taker->spot;
        bool counts = hold->copy && !hold->lapsed && copy_must_be(hold->copy, spot) &&
                      stay_at(hold->copy, spot)->durable;
        model_settle(model, hold, pending->outcomes[i]);
        if (!counts || copy_may_be(hold->copy, spot))
            continue;
        array_push(&model->effects, (struct effect){transaction, hold->copy, spot});
        array_push(&peer->outputs,
                   (struct output){result->position, OUTPUT_COMMIT, hold->copy, spot, model->step});
    }
}

static bool may_lack_room(struct simulation *simulation, const struct pending *pending)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < pending->posting_count; i++)
        bytes += pending->postings[i].letter.size;
    for (size_t i = 0; i < SLOTS; i++) {
        struct station *station = simulation->slots[i];
        if (station && model_may_be_full(&simulation->model, station, SOURCE, pending->posting_count, bytes))
            return true;
    }
    return false;
}

static void ignore_unroutable(UNUSED void *context, UNUSED struct message *message)
{
}

static void ignore_lease(UNUSED void *context, UNUSED struct lease *lease)
{
}

void publisher_transact(struct simulation *simulation, struct peer *peer)
{
    if (!may_publish(simulation, peer))
        return;
    trace(simulation, "begin");
    struct pending pending = {0};
    fill(simulation, peer, &pending);
    struct publish_result result;
    struct error error;
    if (chance_percent(&simulation->random, 90)) {
        if (transaction_commit(&pending.transaction, &peer->client, ignore_unroutable, NULL, &result,
                               &error)) {
            trace(simulation, "commit at position %" PRIu64, result.position);
            record_commit(simulation, peer, &pending, &result);
            return;
        }
        simulation_expect(simulation, may_lack_room(simulation, &pending), &error);
    }
    trace(simulation, "roll back");
    transaction_rollback(&pending.transaction, ignore_lease, NULL);
    for (size_t i = 0; i < pending.held_count; i++)
        array_push(&simulation->held, pending.helds[i]);
}
