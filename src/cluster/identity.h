/* Whose data directory it is: the file `identity`, which a single node does not have and a backup leaves out.
 * All of this blocks. */
#pragma once

#include "cluster/register.h"
#include "store/disk.h"

#define FILE_IDENTITY "identity"

struct identity {
    struct member self; /* its directory is 0 if there is no such file */
    uint64_t cluster;   /* 0 until it has seen one */
    bool is_partial; /* the other files are being replaced by a copy of the leader's, and count for nothing */
};

bool identity_read(struct identity *identity, struct disk *disk, struct error *error);
bool identity_write(const struct identity *identity, struct disk *disk, struct error *error);
bool identity_remove(struct disk *disk, struct error *error);

/* False if the directory is a node's. Served alone, it would lack what the others have confirmed since. */
bool identity_check_single(struct disk *disk, struct error *error);
