/* One run: three real nodes on fake disks, with fake links and a fake etcd, from the founding on.
 *
 *     machine.c  a node's process: starts, turns and deaths
 *     network.c  links that delay, stall and break
 *     etcd.c     the key, and calls that fail or have unknown outcomes
 *     clients.c  publishers and consumers on whichever node serves
 *     chaos.c    what goes wrong next
 *     verdict.c  what must hold at every step, and at the end */
#pragma once

#include "cluster/node/node.h"
#include "core/queue/consumer.h"
#include "sim/chance.h"
#include "sim/report.h"
#include "sim/scenario.h"

enum { MACHINES = 3, TIMEOUT = 100, QUEUES = 5, LETTERS_MAX = 8000 };

// clang-format off
#define CLUSTER_EVENTS(X) \
    X(confirmed) X(acknowledged) X(epochs) X(resizes) X(handovers) X(copies) X(cut_logs) X(kills) \
    X(power_cuts) X(clean_stops) X(disk_failures) X(lost_disks) X(freezes) X(hung_disks) X(partitions) \
    X(failed_calls) X(unknown_outcomes) X(two_leaders)
// clang-format on

/* What a node turned out to hold, queue by queue. */
struct holdings {
    uint64_t counts[QUEUES], sums[QUEUES], rows;
};

/* In memory that the processes share. */
struct findings {
    struct report report;
    struct {
        CLUSTER_EVENTS(EVENT_MEMBER)
    } counts;
    struct holdings holdings[MACHINES];
};

/* Faults that no cluster survives, to show that the simulation notices. */
enum sabotage { SABOTAGE_NONE, SABOTAGE_SYNCS, SABOTAGE_ETCD };

struct trial {
    uint64_t seed;
    enum sabotage sabotage;
    struct findings *findings;
};

/* One direction between two machines. */
struct wire {
    struct ring frames;
    int64_t cut_until; /* what is sent meanwhile waits */
    int64_t latency;
    uint64_t open_link; /* the one that the receiving end holds, or 0 */
};

/* What waits at the gate. */
struct promise {
    uint64_t position;
    enum { PROMISE_CONFIRM, PROMISE_ROW, PROMISE_DELIVERY, PROMISE_RECEIPT } kind;
    uint32_t letter;
    size_t queue;
    struct lease *lease; /* of a delivery */
};

struct taker {
    struct consumer consumer;
    struct machine *machine;
};

struct clients {
    bool are_served, is_blocked;
    struct client client;
    struct taker takers[QUEUES];
    ARRAY_OF(struct promise) promises;
};

struct machine {
    struct world *world;
    struct node_name name;
    struct logger logger;
    struct random random;
    struct fake_disk disk;
    struct broker broker;
    struct node node;
    struct clients clients;
    struct wire from[MACHINES];

    bool is_up;
    uint64_t life; /* counts its starts */
    int64_t down_until, frozen_until, disk_hangs_until, lacks_etcd_until;
    uint64_t checked; /* its durable records up to here have been compared with the others' */
};

struct etcd {
    int64_t revision;
    struct register_value value;
    struct ring calls;
    unsigned failing_percent;
    int64_t down_until;
};

/* What clients have been told of a letter. */
struct fate {
    struct letter letter;
    size_t queue;
    bool is_confirmed, has_row;
    bool was_acknowledged; /* so it may be gone */
    bool is_gone;          /* that acknowledgement had a receipt */
    unsigned found;        /* by the audit */
};

struct durable_record {
    uint32_t epoch;
    uint64_t hash; /* or 0 */
};

struct world {
    struct trial trial;
    struct random random;
    struct broker_options options;
    int64_t now;
    struct machine machines[MACHINES];
    struct etcd etcd;
    uint64_t last_link;
    bool has_lost_disk;

    enum { WORK_PUBLISH = 1, WORK_CONSUME = 2, WORK_AUDIT = 4 } work;
    struct fate *fates; /* by letter, from 1 */
    uint32_t last_letter;
    int64_t last_delivery_at;
    struct holdings audited;
    ARRAY_OF(struct durable_record) history; /* by position */
};

#define each_machine(item, world)                                                                            \
    for (__typeof__(&(world)->machines[0]) item = (world)->machines; item < (world)->machines + MACHINES;    \
         item++)
#define world_count(world, event) ((world)->trial.findings->counts.event++)
#define world_trace(world, ...) report_trace(&(world)->trial.findings->report, __VA_ARGS__)
#define world_fail(world, ...) report_failure(&(world)->trial.findings->report, __VA_ARGS__)

static inline size_t machine_index(const struct machine *machine)
{
    return (size_t)(machine - machine->world->machines);
}

static inline struct machine *machine_of(const struct node *node)
{
    return container_of(node, struct machine, node);
}

/* A process that died in a call to its disk runs on to the end of its turn, unheard. */
static inline bool machine_is_alive(const struct machine *machine)
{
    return machine->is_up && !machine->disk.crashed;
}

/* machine.c */

enum ending { END_STOP, END_KILL, END_POWER_CUT };

void machine_init(struct machine *machine, struct world *world);
void machine_found_cluster(struct machine *machine);
void machine_end(struct machine *machine, enum ending ending);
/* While it is down. */
void machine_replace_disk(struct machine *machine);
/* Moves the time on, and gives each machine a turn. */
void world_step(struct world *world);

/* network.c */

void network_send(struct peer *peer, struct slice head, struct slice rest);
void network_hang_up(struct peer *peer);
void network_connect(struct world *world);
void network_deliver(struct machine *machine);
void network_leave(struct machine *machine, bool closes_links);

/* etcd.c */

void etcd_read(struct node *node);
void etcd_swap(struct node *node, int64_t revision, const struct register_value *value);
void etcd_step(struct world *world);
void etcd_answer(struct machine *machine);
void etcd_free(struct etcd *etcd);

/* clients.c */

void clients_arrive(struct machine *machine);
void clients_leave(struct machine *machine);
void clients_act(struct machine *machine);
void clients_open_gate(struct machine *machine);
/* Looks for the rows that were put beside the letters. */
void clients_audit_rows(struct machine *machine);

/* chaos.c */

void chaos_run(const struct trial *trial);

/* verdict.c */

void verdict_check_log(struct machine *machine);
/* Once nothing goes wrong any more. */
void verdict_pass(struct world *world);
