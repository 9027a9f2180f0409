/* Work on a whole data directory that takes many steps leaves an empty file in it while it lasts, so that
 * nothing opens the directory if the work is cut short. All of this blocks. */
#pragma once

#include "base/error.h"
#include "store/disk.h"

enum unfinished { UNFINISHED_BACKUP, UNFINISHED_SALVAGE, UNFINISHED_REKEY, UNFINISHED_COUNT };

bool unfinished_begin(struct disk *disk, enum unfinished work, struct error *error);

/* The files must have been synced; their names need not be. */
bool unfinished_end(struct disk *disk, enum unfinished work, struct error *error);

bool unfinished_is(struct disk *disk, enum unfinished work);

/* False if any work is unfinished. */
bool unfinished_check(struct disk *disk, struct error *error);
