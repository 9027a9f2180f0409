/* Replaces the store's files with a copy that comes in pieces (store/copy.h), on the housekeeping thread.
 * No store may be open meanwhile. */
#pragma once

#include "cluster/node/message.h"
#include "store/disk.h"

struct intake;

/* Begins by erasing. */
struct intake *intake_begin(struct disk *disk);

/* Takes a NODE_COPY_PIECE. False if a copy has no such file. */
bool intake_write(struct intake *intake, const struct node_message *piece);
void intake_finish(struct intake *intake);

uint64_t intake_unwritten(const struct intake *intake);
unsigned intake_percent(const struct intake *intake);

/* True once it is finished and synced. If it has failed, it sets the error. */
bool intake_is_done(const struct intake *intake, struct error *error);

/* At any time. It may be NULL. */
void intake_end(struct intake *intake);

/* Removes all of a store's files. Blocks. */
bool intake_erase(struct disk *disk, struct error *error);
