/* A consistent copy of a store that is in use, as pieces of its files: the checkpoint, the segments that it
 * names and the log as far as it was synced when the copy began. Written to an empty directory, they open
 * as a store. No checkpoint is put in place meanwhile, so the log grows; a disk alarm ends the copy. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

struct store;
struct store_copy;

/* A file's pieces come together and in order. */
struct copy_piece {
    const char *file;
    uint64_t offset;
    struct slice bytes;
    uint64_t done, total; /* bytes of all files, with this piece; the total is at most that */
};

/* `piece` is valid during the call. It is NULL at the end, and if there is an `error`.
 * It may call store_copy_read or store_copy_end. */
typedef void copy_fn(void *context, const struct copy_piece *piece, const struct error *error);

struct store_copy *store_copy_begin(struct store *store, copy_fn *give, void *context);

/* Asks for the next piece, one at a time. It never comes within this call. */
void store_copy_read(struct store_copy *copy);

/* At any time, and before the store stops. Nothing more is given. It may be NULL. */
void store_copy_end(struct store_copy *copy);

/* Whether a copy may have a file of this name. */
bool store_copy_has(const char *file);
