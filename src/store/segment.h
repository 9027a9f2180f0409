/* Segments hold what does not fit in memory. A segment is a file of records that one writer appends; each
 * record is read back, and given up, by itself. They are not synced until a checkpoint names them: before
 * that the log has all that they hold. */
#pragma once

#include "base/map.h"
#include "base/timer.h"
#include "store/block.h"

struct store;

struct segments {
    struct map by_number;
    struct list dead; /* unused, but the last checkpoint may name them */
    uint64_t dead_bytes;
    uint64_t last_number;
    uint64_t unwritten_bytes;
    struct timer pause;    /* after a failed write */
    bool frozen;           /* no more files are removed */
    struct buffer scratch; /* the segment thread's */
};

struct segment {
    struct store *store;
    uint64_t number;
    uint64_t length;
    struct list extents;
    uint32_t users;    /* extents and jobs */
    uint64_t named_by; /* the last checkpoint that named it, or 0 */
    bool unsynced;
    struct segment **writer; /* whose current segment it is, or NULL */
    struct link link;
};

/* Where a record is. Embed it; zeroed, it is nowhere. */
struct extent {
    struct segment *segment;
    uint64_t offset;
    struct link link;
};

/* A read or a write in progress. It is the store's, and is freed after its callback. */
struct transfer;

/* `error` is NULL on success. After a read, `record` is valid during the call. */
typedef void transfer_fn(void *context, struct slice record, const struct error *error);

/* False for a while after a write has failed. */
bool segments_writable(const struct store *store);

/* So much is waiting to be written that publishers should stop. */
bool segments_congested(const struct store *store);

/* Appends the record, which it takes over, to `*current`, or to a new segment that it puts there; it clears
 * `*current` when that segment is removed. `extent` is set at once, and is good if the write succeeds. */
struct transfer *segment_write(struct store *store, struct segment **current, struct extent *extent,
                               struct buffer record, transfer_fn *done, void *context);

/* `*current` is about to be freed. */
void segment_stop_writing(struct segment **current);

struct transfer *segment_read(const struct extent *extent, transfer_fn *done, void *context);

/* Its callback will not be called. */
void transfer_abandon(struct transfer *transfer);

/* Gives the record up. A segment is removed once it has none, and no checkpoint names it. */
void extent_release(struct extent *extent);

/* In recovery: the checkpoint names a record of `size` bytes. */
void extent_restore(struct store *store, struct extent *extent, uint64_t number, uint64_t offset,
                    uint64_t size);

/* In recovery, after the checkpoint: removes the file if that does not name it, or cuts it to what it names.
 */
bool segments_recover_file(struct store *store, uint64_t number, struct error *error);

/* Removes the dead segments that checkpoint `number`, now in place, does not name. */
void segments_collect(struct store *store, uint64_t number);

void segments_free(struct store *store);
