#include <inttypes.h>

#include "simulation.h"

static void evict(struct client *client, const char *reason)
{
    struct simulation *simulation = container_of(client->broker->logger, struct simulation, logger);
    report_failure(simulation->report, "a client was evicted: %s", reason);
}

static const struct client_adapter peer_adapter = {.evict = evict};

void peer_connect(struct simulation *simulation, struct peer *peer)
{
    struct credentials credentials = {.user = SLICE("guest"), .from_loopback = true};
    struct error error;
    *peer = (struct peer){0};
    client_init(&peer->client, simulation->broker, &peer_adapter);
    bool ok = client_log_in_verified(&peer->client, &credentials, &error) &&
              client_enter_vhost(&peer->client, SLICE("/"), &error);
    simulation_expect(simulation, ok, &error);
}

static void close_peer(struct peer *peer)
{
    client_close(&peer->client);
    free(peer->outputs.items);
}

void peer_disconnect(struct simulation *simulation, struct peer *peer)
{
    trace(simulation, "client %td leaves", peer - simulation->peers);
    for (bool again = true; again;) { /* stopping one consumer can delete queues, and so stop others */
        again = false;
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a receiver leaves the list before it is freed
        list_each (receiver, &simulation->receivers, struct receiver, link) {
            again = receiver->peer == peer;
            if (again) {
                receiver_stop(receiver);
                break;
            }
        }
    }
    for (size_t i = simulation->held.count; i-- > 0;) {
        if (simulation->held.items[i].peer == peer)
            held_settle(simulation, i, OUTCOME_RETURN);
    }
    close_peer(peer);
    peer_connect(simulation, peer);
    for (size_t i = 0; i < SLOTS; i++) {
        struct station *station = simulation->slots[i];
        if (station && station_is_open(station) && topology_user(simulation, station, NULL) == peer)
            topology_note_gone(simulation, station);
    }
}

void peer_reply(struct simulation *simulation, struct peer *peer)
{
    array_push(&peer->outputs, (struct output){broker_barrier(simulation->broker), OUTPUT_REPLY,
                                               .step = simulation->model.step});
}

void peer_receipt(struct simulation *simulation, struct peer *peer)
{
    trace(simulation, "client %td asks for a receipt", peer - simulation->peers);
    array_push(&peer->outputs, (struct output){broker_barrier_with_acks(simulation->broker), OUTPUT_RECEIPT,
                                               .step = simulation->model.step});
}

static void see(struct model *model, const struct output *output)
{
    switch (output->kind) {
    case OUTPUT_CONFIRM:
        model->report->counts.confirmed++;
        copy_vouch(output->copy, SOURCE);
        break;
    case OUTPUT_DELIVERY:
        stay_at(output->copy, output->spot)->seen = true;
        copy_vouch(output->copy, output->spot);
        break;
    case OUTPUT_COMMIT:
        output->copy->promised = max_u64(output->copy->promised, output->step);
        break;
    case OUTPUT_RECEIPT:
        model->promised = max_u64(model->promised, output->step);
        __attribute__((fallthrough));
    case OUTPUT_REPLY:
        model->answered = max_u64(model->answered, output->step);
        break;
    }
}

void peer_open_gate(struct simulation *simulation, struct peer *peer)
{
    struct output *outputs = peer->outputs.items;
    size_t count = 0;
    while (count < peer->outputs.count && outputs[count].position <= broker_durable(simulation->broker))
        see(&simulation->model, &outputs[count++]);
    if (!count)
        return;
    trace(simulation, "    client %td sees up to position %" PRIu64, peer - simulation->peers,
          broker_durable(simulation->broker));
    peer->outputs.count -= count;
    memmove(outputs, outputs + count, peer->outputs.count * sizeof *outputs);
}

static struct receiver *receiver_of(struct consumer *consumer)
{
    return container_of(consumer, struct receiver, consumer);
}

static bool has_room(struct consumer *consumer)
{
    return !receiver_of(consumer)->taker->paused;
}

static void deliver(struct consumer *consumer, const struct delivery *delivery)
{
    struct receiver *receiver = receiver_of(consumer);
    struct simulation *simulation = receiver->simulation;
    struct taker *taker = receiver->taker;
    held_notice_lapses(simulation);
    trace(simulation,
          "    deliver %" PRIu32 " from %s to consumer %zu%s, attempts %" PRIu32 ", position %" PRIu64,
          letter_id_of(delivery->message), queue_at(taker->station, taker->spot)->name, taker->number,
          delivery->redelivered ? " again" : "", delivery->attempts, delivery->position);
    if (!delivery->lease != taker->subscription.no_ack || (receiver->answered && taker->subscription.fetches))
        report_failure(simulation->report, "a delivery is not of the kind that was asked for");
    receiver->answered = true;

    struct hold hold = {.taker = taker};
    struct output output = {delivery->position, OUTPUT_CONFIRM, .spot = taker->spot};
    if (taker_browses(taker)) {
        output.copy = model_read(&simulation->model, taker, delivery);
    } else {
        hold = model_deliver(&simulation->model, taker, delivery);
        output.kind = OUTPUT_DELIVERY;
        output.copy = hold.copy;
        if (simulation->fates)
            simulation->fates[hold.copy->number].delivered_from = taker->spot;
    }
    array_push(&receiver->peer->outputs, output);
    if (delivery->lease)
        array_push(&simulation->held,
                   (struct held){delivery->lease, receiver->peer, hold, delivery->position});
}

static void free_receiver(struct receiver *receiver)
{
    struct taker *taker = receiver->taker;
    if (link_in_list(&taker->link))
        queue_at(taker->station, taker->spot)->last_used = receiver->simulation->model.now;
    link_remove(&taker->link);
    link_remove(&receiver->link);
    free(receiver);
}

static void stopped(struct consumer *consumer)
{
    struct receiver *receiver = receiver_of(consumer);
    struct simulation *simulation = receiver->simulation;
    struct taker *taker = receiver->taker;
    trace(simulation, "    consumer %zu is stopped", taker->number);
    const struct model_queue *queue = queue_at(taker->station, taker->spot);
    if (!taker->subscription.fetches && queue->exists.value && !simulation->saw_damage)
        report_failure(simulation->report, "a consumer of %s was stopped for no reason", queue->name);
    if (taker->subscription.fetches && !receiver->answered && !queue->plan.expires &&
        !queue->plan.auto_delete && !fake_disk_misbehaved(&simulation->disk) && !simulation->disk.crashed &&
        !simulation->saw_damage) {
        held_notice_lapses(simulation);
        model_starve(&simulation->model, taker);
    }
    free_receiver(receiver);
}

static const struct consumer_ops receiver_ops = {
    .has_room = has_room, .deliver = deliver, .stopped = stopped};

static bool subscribe(struct receiver *receiver, struct queue *queue, struct error *error)
{
    struct taker *taker = receiver->taker;
    struct buffer arguments = {0};
    encode_subscription(&taker->subscription, &queue_at(taker->station, taker->spot)->plan, &arguments);
    struct consumer_request request = {.ops = &receiver_ops,
                                       .arguments = buffer_slice(&arguments),
                                       .prefetch = taker->subscription.prefetch,
                                       .no_ack = taker->subscription.no_ack};
    list_append(&queue_at(taker->station, taker->spot)->takers, &taker->link);
    bool ok = consumer_start(&receiver->consumer, &receiver->peer->client, queue, &request, error);
    buffer_free(&arguments);
    return ok;
}

void receiver_start(struct simulation *simulation, struct peer *peer, struct station *station, enum spot spot,
                    struct subscription subscription)
{
    struct taker *taker = memory_alloc(sizeof *taker);
    *taker = (struct taker){station, spot, subscription, .number = simulation->takers.count};
    array_push(&simulation->takers, taker);
    if (taker_browses(taker))
        model_start_reading(&simulation->model, taker, random_next(&simulation->random));
    trace(simulation,
          "consumer %zu %s %s: prefetch %" PRIu32 ", no_ack %d, colours %d-%d, priority %" PRId64
          ", timeout %" PRId64 ", start %d at %" PRId64,
          taker->number, subscription.fetches ? "fetches from" : "subscribes to",
          queue_at(station, spot)->name, subscription.prefetch, subscription.no_ack,
          subscription.filter.least, subscription.filter.end, subscription.priority, subscription.timeout,
          subscription.start, taker->subscription.start_at);

    struct receiver *receiver = memory_alloc(sizeof *receiver);
    *receiver = (struct receiver){.simulation = simulation, .peer = peer, .taker = taker};
    list_append(&simulation->receivers, &receiver->link);
    queue_at(station, spot)->last_used = simulation->model.now;
    struct queue *queue = topology_queue(simulation, station, spot);
    struct error error;
    bool ok = subscription.fetches ? consumer_fetch(&receiver->consumer, &receiver->peer->client, queue,
                                                    &receiver_ops, subscription.no_ack, &error)
                                   : subscribe(receiver, queue, &error);
    if (!ok && (fake_disk_misbehaved(&simulation->disk) || simulation->saw_damage))
        free_receiver(receiver); /* the queue has been stopped */
    else
        simulation_expect(simulation, ok, &error);
}

void receiver_stop(struct receiver *receiver)
{
    struct simulation *simulation = receiver->simulation;
    struct taker *taker = receiver->taker;
    struct model_queue *queue = queue_at(taker->station, taker->spot);
    trace(simulation, "consumer %zu stops", taker->number);
    consumer_stop(&receiver->consumer);
    free_receiver(receiver);
    if (queue->plan.auto_delete && !taker->subscription.fetches && list_empty(&queue->takers))
        topology_note_gone(simulation, taker->station);
}

struct held held_take(struct simulation *simulation, size_t index)
{
    struct held *items = simulation->held.items;
    struct held held = items[index];
    memmove(items + index, items + index + 1, (--simulation->held.count - index) * sizeof *items);
    return held;
}

void held_settle(struct simulation *simulation, size_t index, enum outcome outcome)
{
    static const char *const names[] = {
        [OUTCOME_ACK] = "ack", [OUTCOME_RETURN] = "return", [OUTCOME_REJECT] = "reject"};
    struct held held = held_take(simulation, index);
    trace(simulation, "%s %" PRIu32 " of consumer %zu%s", names[outcome],
          held.hold.copy ? held.hold.copy->letter.id : 0, held.hold.taker->number,
          held.hold.lapsed ? ", late" : "");
    model_settle(&simulation->model, &held.hold, outcome);
    lease_settle(held.lease, held.hold.copy ? outcome : OUTCOME_ACK);
}

void held_notice_lapses(struct simulation *simulation)
{
    for (size_t i = 0; i < simulation->held.count; i++) {
        struct held *held = &simulation->held.items[i];
        if (held->hold.copy && held->lease->lapsed && !held->hold.lapsed) {
            trace(simulation, "    the lease of %" PRIu32 " has lapsed", held->hold.copy->letter.id);
            model_lapse(&simulation->model, &held->hold);
        }
    }
}

void clients_abandon(struct simulation *simulation)
{
    list_each_safe (receiver, &simulation->receivers, struct receiver, link) {
        consumer_stop(&receiver->consumer);
        free_receiver(receiver);
    }
    for (size_t i = 0; i < simulation->held.count; i++)
        lease_settle(simulation->held.items[i].lease, OUTCOME_RETURN);
    for (size_t i = 0; i < simulation->takers.count; i++)
        free(simulation->takers.items[i]);
    simulation->held.count = simulation->takers.count = 0;
    for (size_t i = 0; i < PEERS; i++)
        close_peer(&simulation->peers[i]);
}
