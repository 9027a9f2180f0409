/* Verifies a stopped broker's data directory, and can write what is readable of it to a new one. */
#pragma once

#include "core/broker.h"
#include "store/progress.h"

struct verdict {
    uint64_t findings;
    uint64_t queues, messages; /* that are left */
    uint64_t first_log_file;   /* those before it are spares */
};

struct checkup {
    const struct broker_options *options;
    struct random *random;
    int64_t now;
    struct disk *source; /* it is replayed as by a start, so it must ignore writes */
    struct disk *target; /* empty, and with the same key; NULL only to verify */
    struct progress *progress;
    /* One sentence for each piece of damage, and for each thing that is lost or moved because of it. */
    void (*finding)(struct checkup *checkup, const char *sentence);

    struct verdict verdict;
};

/* Blocks. Damage is a finding; it is false for a wrong key, a newer format, a target that cannot be written,
 * and the like. */
bool checkup_run(struct checkup *checkup, struct error *error);
