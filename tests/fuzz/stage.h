/* A whole broker on a fake disk, which is talked to through socket pairs. It has no other sockets. */
#pragma once

#include "bus/bus.h"
#include "cli/listeners.h"
#include "sim/fake_disk.h"

#define STAGE_MOMENT INT64_C(1700000000000)

struct stage {
    struct random random;
    struct disk_counts counts;
    struct fake_disk disk;
    struct broker broker;
    struct loop loop;
    struct bus bus;
    struct listeners services;
    unsigned conversations;
};

extern const struct logger stage_logger;

/* With small files and pages, so that little input reaches the disk. */
struct broker_options stage_options(void);

/* The one that there is, or a new one. It lasts for many inputs, since founding a broker is slow. */
struct stage *stage_get(void);

/* Closes the broker, and checks that what it has written opens again. `keep` is given the disk, or is NULL.
 */
void stage_strike(void (*keep)(struct fake_disk *disk));

/* Connects, sends `prelude` and then `input` in two pieces, reads the answers and hangs up. */
void stage_converse(const struct protocol *protocol, void *service, struct slice prelude, struct slice input);
