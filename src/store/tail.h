/* The last records of a replicated log, in memory: a leader sends them from here, and a follower keeps them
 * here until it may apply them. Zeroed, it is empty. */
#pragma once

#include "base/ring.h"
#include "base/slice.h"

struct log_record {
    uint64_t position;
    uint32_t epoch;
    struct slice bytes;
};

struct tail {
    struct ring records; /* consecutive */
    uint64_t bytes;      /* of all that were ever added */
};

/* Copies it. It must follow the last one. */
void tail_add(struct tail *tail, const struct log_record *record);

/* NULL if it is not here. Valid until it is dropped. */
const struct log_record *tail_find(const struct tail *tail, uint64_t position);

/* What the records beyond `position` take. */
uint64_t tail_bytes_after(const struct tail *tail, uint64_t position);

/* Drops the records up to `position`, but for the last `slack` bytes of them. */
void tail_trim(struct tail *tail, uint64_t position, uint64_t slack);

/* Drops the records beyond `position`. */
void tail_cut(struct tail *tail, uint64_t position);

void tail_free(struct tail *tail);
