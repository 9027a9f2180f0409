/* One run: the real core and store on a fake disk, with made-up clients, watched by the model.
 *
 *     driver.c    turns, time, the disk's pace and restarts
 *     clients.c   connections: the gate, consumers and leases
 *     publisher.c publishes and transactions
 *     topology.c  queues and bindings
 *     workload.c  what happens next
 *     audit.c     drains a broker to see what it holds */
#pragma once

#include "chance.h"
#include "core/transaction.h"
#include "model.h"

enum { PEERS = 3, SLOTS = 4 };

struct run_request {
    uint64_t seed;
    enum ignored_sync ignored;
    bool rots; /* ends by flipping a bit on the disk */
    struct report *report;
};

enum output_kind {
    OUTPUT_CONFIRM,
    OUTPUT_DELIVERY,
    OUTPUT_COMMIT,  /* covers its copy up to `step` */
    OUTPUT_REPLY,   /* covers all but acks up to `step` */
    OUTPUT_RECEIPT, /* covers everything up to `step` */
};

/* On its way to a client. */
struct output {
    uint64_t position;
    enum output_kind kind;
    struct copy *copy;
    enum spot spot;
    uint64_t step;
};

/* A connection. */
struct peer {
    struct client client;
    bool blocked;
    ARRAY_OF(struct output) outputs;
};

struct receiver {
    struct consumer consumer;
    struct simulation *simulation;
    struct peer *peer;
    struct taker *taker;
    bool answered;
    struct link link;
};

struct held {
    struct lease *lease;
    struct peer *peer;
    struct hold hold;
    uint64_t position; /* of its delivery */
};

struct simulation {
    struct run_request request;
    struct report *report;
    struct random random, broker_random;
    struct scenario scenario;
    struct fake_disk disk;
    struct broker_options options;
    struct logger logger;
    bool saw_damage; /* the broker has logged some */

    struct broker *broker; /* NULL between processes */
    struct peer peers[PEERS];
    struct list receivers;
    ARRAY_OF(struct held) held;
    ARRAY_OF(struct taker *) takers; /* they outlive their consumers, as leases do */

    struct model model;
    struct station *slots[SLOTS]; /* a slot lends its number to the names of the queues */
    uint32_t last_letter;
    struct fate *fates; /* during an audit, by the copies' numbers */
};

#define trace(simulation, ...) report_trace((simulation)->report, __VA_ARGS__)

static inline void simulation_expect(struct simulation *simulation, bool ok, const struct error *error)
{
    if (!ok)
        report_failure(simulation->report, "a good request was refused: %s", error->text);
}

/* workload.c */

void simulation_run(const struct run_request *request);

/* driver.c */

enum ending { END_STOP, END_KILL, END_POWER_CUT };

void driver_init(struct simulation *simulation);
bool driver_is_alive(const struct simulation *simulation);
void driver_turn(struct simulation *simulation);
void driver_set_time(struct simulation *simulation, int64_t now);
/* Works until nothing is left to do for the moment, and checks that nothing is owed. */
void driver_rest(struct simulation *simulation);
void driver_end(struct simulation *simulation, enum ending ending);
/* One try, on the disk as it is. */
bool driver_open(struct simulation *simulation, struct error *error);
/* Starts a process, which with `rough` may take several tries, and audits it. */
void driver_start(struct simulation *simulation, bool rough);

/* clients.c */

void peer_connect(struct simulation *simulation, struct peer *peer);
void peer_disconnect(struct simulation *simulation, struct peer *peer);
void peer_reply(struct simulation *simulation, struct peer *peer);
void peer_receipt(struct simulation *simulation, struct peer *peer);
/* Lets through what has become durable. */
void peer_open_gate(struct simulation *simulation, struct peer *peer);

void receiver_start(struct simulation *simulation, struct peer *peer, struct station *station, enum spot spot,
                    struct subscription subscription);
void receiver_stop(struct receiver *receiver);

void held_settle(struct simulation *simulation, size_t index, enum outcome outcome);
/* Takes it off the list, for a transaction. */
struct held held_take(struct simulation *simulation, size_t index);
void held_notice_lapses(struct simulation *simulation);

/* Frees all that the clients have, as a process that ends does. The model hears nothing of it. */
void clients_abandon(struct simulation *simulation);

/* publisher.c. `station` is NULL for the fan exchange. */

void publisher_publish(struct simulation *simulation, struct peer *peer, struct station *station);
void publisher_transact(struct simulation *simulation, struct peer *peer);

/* topology.c */

/* NULL if the broker has none. */
struct queue *topology_queue(struct simulation *simulation, struct station *station, enum spot spot);
/* The connection that may use the station's queues: `wanted`, unless one is exclusive. */
struct peer *topology_user(struct simulation *simulation, struct station *station, struct peer *wanted);
/* An open one, or NULL. */
struct station *topology_choose(struct simulation *simulation);
void topology_declare(struct simulation *simulation, struct peer *peer);
void topology_delete(struct simulation *simulation, struct station *station);
void topology_toggle_binding(struct simulation *simulation, struct station *station);
void topology_purge(struct simulation *simulation, struct station *station, enum spot spot);
/* The source has gone by itself, and rightly so. */
void topology_note_gone(struct simulation *simulation, struct station *station);
/* Notices the queues that have expired. True if there were any. */
bool topology_watch(struct simulation *simulation);
void topology_check_counts(struct simulation *simulation);
/* Checks what has survived a restart, and declares the rest again. */
void topology_recover(struct simulation *simulation);

/* audit.c */

/* Takes and acknowledges everything, and checks that it was all that there should be. */
void audit_drain(struct simulation *simulation);
/* Drains a twin in another process, and tells the model what it held. */
void audit_recovery(struct simulation *simulation);

/* keys.c */

void keys_init(struct simulation *simulation);

/* Perhaps, while the broker is down. */
void keys_change(struct simulation *simulation);
