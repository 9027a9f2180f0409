#include <inttypes.h>

#include "base/hash.h"
#include "core/publish.h"
#include "core/queue/declare.h"
#include "core/table.h"
#include "world.h"

enum { DEAD, PLAIN, QUORUM, PRIORITY, STREAM };

static const struct {
    const char *name;
    struct plan plan;
} queues[QUEUES] = {
    [DEAD] = {"dead", {.kind = KIND_CLASSIC}},
    [PLAIN] = {"plain", {.kind = KIND_CLASSIC}},
    [QUORUM] = {"quorum", {.kind = KIND_QUORUM, .dead_route = DEAD_BY_NAME, .delivery_limit = 1}},
    [PRIORITY] = {"priority", {.max_priority = 3, .retry_min = 5, .retry_max = 50}},
    [STREAM] = {"stream", {.kind = KIND_STREAM}},
};

static void expect(struct machine *machine, bool ok, const struct error *error)
{
    if (!ok)
        world_fail(machine->world, "a good request was refused: %s", error->text);
}

static struct table *table_of(struct machine *machine)
{
    return table_open(&machine->broker, SLICE("letters"));
}

static struct slice key_of(const uint32_t *letter)
{
    return slice_of(letter, sizeof *letter);
}

/* Consuming */

static bool has_room(struct consumer *consumer)
{
    return container_of(consumer, struct taker, consumer)->machine->world->work & (WORK_CONSUME | WORK_AUDIT);
}

static void deliver(struct consumer *consumer, const struct delivery *delivery)
{
    struct taker *taker = container_of(consumer, struct taker, consumer);
    struct clients *clients = &taker->machine->clients;
    struct world *world = taker->machine->world;
    uint32_t letter = letter_id_of(delivery->message);
    if (!letter || letter > world->last_letter ||
        !letter_matches(&world->fates[letter].letter, delivery->message))
        world_fail(world, "message %" PRIu32 " is not as it was published", letter);
    array_push(&clients->promises, (struct promise){delivery->position, PROMISE_DELIVERY, letter,
                                                    (size_t)(taker - clients->takers), delivery->lease});
}

static void stopped(struct consumer *consumer)
{
    struct machine *machine = container_of(consumer, struct taker, consumer)->machine;
    world_fail(machine->world, "a consumer on node %s was stopped", machine->name.text);
}

static const struct consumer_ops taker_ops = {.has_room = has_room, .deliver = deliver, .stopped = stopped};

static void set_up_queue(struct machine *machine, size_t index)
{
    struct clients *clients = &machine->clients;
    struct buffer arguments = {0};
    struct error error;
    encode_plan(&queues[index].plan, queues[DEAD].name, &arguments);
    struct queue_declaration declaration = {slice_of_string(queues[index].name), buffer_slice(&arguments),
                                            .durable = true};
    struct queue *queue = queue_declare(&clients->client, &declaration, &error);
    expect(machine, queue, &error);
    arguments.length = 0;
    encode_subscription(&(struct subscription){.start = START_FIRST}, &queues[index].plan, &arguments);
    struct consumer_request request = {&taker_ops, buffer_slice(&arguments), .prefetch = 8};
    clients->takers[index].machine = machine;
    if (index != STREAM || machine->world->work == WORK_AUDIT)
        expect(machine,
               consumer_start(&clients->takers[index].consumer, &clients->client, queue, &request, &error),
               &error);
    buffer_free(&arguments);
}

void clients_arrive(struct machine *machine)
{
    struct clients *clients = &machine->clients;
    struct error error;
    *clients = (struct clients){.are_served = true};
    client_init_internal(&clients->client, &machine->broker, NULL);
    expect(machine, client_enter_vhost(&clients->client, SLICE("/"), &error), &error);
    for (size_t i = 0; i < QUEUES; i++)
        set_up_queue(machine, i);
}

void clients_leave(struct machine *machine)
{
    struct clients *clients = &machine->clients;
    for (size_t i = 0; i < QUEUES; i++)
        consumer_stop(&clients->takers[i].consumer);
    for (size_t i = 0; i < clients->promises.count; i++) {
        if (clients->promises.items[i].lease)
            lease_settle(clients->promises.items[i].lease, OUTCOME_FAIL);
    }
    client_close(&clients->client);
    free(clients->promises.items);
    *clients = (struct clients){0};
}

/* Publishing */

static void resume(struct client *client)
{
    container_of(client, struct clients, client)->is_blocked = false;
}

static struct fate *invent_letter(struct world *world)
{
    struct random *random = &world->random;
    struct fate *fate = &world->fates[++world->last_letter];
    fate->queue = (size_t)chance_between(random, PLAIN, STREAM);
    fate->letter = (struct letter){
        .id = world->last_letter,
        .size = (uint32_t)(chance_percent(random, 1) ? 20000 : chance_between(random, 50, 600)),
        .priority = (uint8_t)chance_below(random, 4),
        .persistent = fate->queue != PLAIN || chance_percent(random, 80),
        .delay = chance_perhaps(random, fate->queue == PRIORITY ? 30 : 0, 1, 3L * TIMEOUT),
    };
    return fate;
}

static void publish(struct machine *machine)
{
    struct clients *clients = &machine->clients;
    struct broker *broker = &machine->broker;
    const struct fate *fate = invent_letter(machine->world);
    uint32_t id = fate->letter.id;
    struct message *message = encode_letter(&fate->letter, &broker->pool, "", queues[fate->queue].name);
    struct publish_result result;
    struct error error;
    expect(machine, publish_message(&clients->client, message, SLICE(""), &result, &error), &error);
    message_release(message);
    if (fate->letter.persistent)
        array_push(&clients->promises, (struct promise){result.position, PROMISE_CONFIRM, .letter = id});
    if (id % 5 == 0) {
        table_put(table_of(machine), &(struct row_draft){key_of(&id), SLICE("row"), NEVER, true});
        array_push(&clients->promises, (struct promise){broker_barrier(broker), PROMISE_ROW, .letter = id});
    }
    clients->is_blocked = result.slow_down;
    if (result.slow_down)
        client_wait(&clients->client, resume);
}

void clients_act(struct machine *machine)
{
    struct clients *clients = &machine->clients;
    struct world *world = machine->world;
    if (!clients->are_served)
        return;
    for (size_t i = 0; i < QUEUES; i++) {
        if (clients->takers[i].consumer.reader)
            consumer_wake(&clients->takers[i].consumer);
    }
    for (int64_t count = chance_one_of(&world->random, 0, 1, 1, 5); count > 0; count--) {
        if (world->work & WORK_PUBLISH && !clients->is_blocked && !broker_alarm(&machine->broker) &&
            world->last_letter < LETTERS_MAX)
            publish(machine);
    }
}

/* The gate */

static void note_found(struct world *world, const struct promise *delivery)
{
    struct fate *fate = &world->fates[delivery->letter];
    fate->found++;
    if (fate->letter.persistent) {
        world->audited.counts[delivery->queue]++;
        world->audited.sums[delivery->queue] += hash_integer(delivery->letter);
    }
}

static void settle(struct machine *machine, const struct promise *delivery)
{
    struct world *world = machine->world;
    world->last_delivery_at = world->now;
    if (world->work == WORK_AUDIT) {
        note_found(world, delivery);
        lease_settle(delivery->lease, OUTCOME_ACK);
    } else if (chance_percent(&world->random, 20)) {
        lease_settle(delivery->lease, OUTCOME_FAIL);
    } else {
        lease_settle(delivery->lease, OUTCOME_ACK);
        world->fates[delivery->letter].was_acknowledged = true;
        world_count(world, acknowledged);
        if (chance_percent(&world->random, 30))
            array_push(&machine->clients.promises,
                       (struct promise){broker_barrier_with_acks(&machine->broker), PROMISE_RECEIPT,
                                        .letter = delivery->letter});
    }
}

static void keep(struct machine *machine, struct promise promise)
{
    struct fate *fate = &machine->world->fates[promise.letter];
    if (promise.kind == PROMISE_DELIVERY)
        settle(machine, &promise);
    if (promise.kind == PROMISE_CONFIRM)
        world_count(machine->world, confirmed);
    fate->is_confirmed |= promise.kind == PROMISE_CONFIRM;
    fate->has_row |= promise.kind == PROMISE_ROW;
    fate->is_gone |= promise.kind == PROMISE_RECEIPT;
}

void clients_open_gate(struct machine *machine)
{
    struct clients *clients = &machine->clients;
    size_t count = 0;
    while (count < clients->promises.count &&
           clients->promises.items[count].position <= broker_durable(&machine->broker))
        keep(machine, clients->promises.items[count++]);
    if (!count)
        return;
    clients->promises.count -= count;
    memmove(clients->promises.items, clients->promises.items + count,
            clients->promises.count * sizeof(struct promise));
}

void clients_audit_rows(struct machine *machine)
{
    struct world *world = machine->world;
    for (uint32_t id = 1; id <= world->last_letter; id++) {
        bool is_there = table_get(table_of(machine), key_of(&id));
        if (world->fates[id].has_row && !is_there)
            world_fail(world, "node %s has lost row %" PRIu32, machine->name.text, id);
        world->audited.rows += is_there ? hash_integer(id) : 0;
    }
}
