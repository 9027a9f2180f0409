/* Encrypts a stopped broker's directory, changes its key, or decrypts it. Each file is written anew with its
 * blocks at the same offsets, and renamed into place, so it takes room for one file more.
 *
 * Cut short, it leaves each file under one key or the other, and the directory marked as unfinished. The same
 * call then goes on, and one with the keys swapped goes back. All of this blocks. */
#pragma once

#include "base/error.h"
#include "store/disk.h"
#include "store/progress.h"

/* Removes the files that only hold old data, and marks the directory. It must be free of damage: whatever is
 * not an intact block will be left out. */
bool rekey_begin(struct disk *disk, uint64_t first_log_file, struct error *error);

/* Brings each file from the disk's key to `key`. Either may be NULL. */
bool rekey_finish(struct disk *disk, struct key *key, struct progress *progress, struct error *error);
