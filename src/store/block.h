/* The one format of the log, the segments and the checkpoint. A record is one or more blocks:
 *
 *      0  u32  CRC-32C of the file's salt, the rest of this header and the payload
 *      4  u32  length of the payload, at most BLOCK_PAYLOAD_MAX
 *      8  u32  flags
 *     12  u32  epoch
 *     16  u64  position: which record of its file this is; in the log, of the whole log
 *     24  u64  in the log, the last position that was synced when this block was written
 *     32  u64  in the log, the last position that was known to be durable then
 *     40  u64  the id of the key that seals it, or 0
 *     48       if it is sealed: the nonce (24 bytes) and the tag (16 bytes); else zeros
 *     88       payload
 *
 * Blocks are sealed and opened with the disk's key, if it has one. They take the same room either way. The
 * checksum is of what is stored, so it tells a torn block from a wrong key. The tag also covers the salt, the
 * block's offset and bytes 4 to 47.
 *
 * All numbers are little-endian. Nothing here is for the thread that owns the broker, once that is serving.
 */
#pragma once

#include <errno.h>

#include "base/buffer.h"
#include "store/disk.h"

enum {
    BLOCK_HEADER_SIZE = 88,
    BLOCK_SIZE_MAX = 1 << 20,
    BLOCK_PAYLOAD_MAX = BLOCK_SIZE_MAX - BLOCK_HEADER_SIZE,
};

enum block_flag {
    BLOCK_FIRST = 1 << 0,  /* of its record */
    BLOCK_LAST = 1 << 1,   /* of its record */
    BLOCK_PADDED = 1 << 2, /* the next record begins at the next multiple of BLOCK_ALIGNMENT */
    BLOCK_FINAL = 1 << 3,  /* no record follows in this file */
};

enum { BLOCK_ALIGNMENT = 4096 };

/* Why a block cannot be opened although its checksum is right, so that it is not torn. */
enum block_refusal {
    BLOCK_NEEDS_KEY = -ENOKEY,
    BLOCK_OTHER_KEY = -EKEYREJECTED,
    BLOCK_NOT_SEALED = -EMEDIUMTYPE, /* and the disk has a key */
    BLOCK_FORGED = -EILSEQ,
};

static inline bool block_is_key_mismatch(int result)
{
    return result == BLOCK_NEEDS_KEY || result == BLOCK_OTHER_KEY || result == BLOCK_NOT_SEALED;
}

struct block_label {
    uint32_t flags; /* of a record: those of its last block */
    uint32_t epoch;
    uint64_t position;
    uint64_t synced, durable;
};

/* A place in an open file. */
struct block_cursor {
    struct disk *disk;
    int file;
    uint64_t salt;
    uint64_t offset;
};

/* The bytes that a record takes, before any padding. */
static inline uint64_t block_record_size(uint64_t payload)
{
    return payload + max_u64(1, round_up(payload, BLOCK_PAYLOAD_MAX) / BLOCK_PAYLOAD_MAX) * BLOCK_HEADER_SIZE;
}

/* Writes a record and moves past it. `scratch` is the caller's to keep between calls. Returns 0 or -errno. */
int block_write_record(struct block_cursor *at, struct block_label label, struct slice payload,
                       struct buffer *scratch);

/* Reads a record into `payload` and moves past it. Returns 0, -EBADMSG if there is no whole and intact
 * record here, an `enum block_refusal`, or another -errno. After a failure the cursor is at the block that
 * caused it. */
int block_read_record(struct block_cursor *at, struct block_label *label, struct buffer *payload);

/* Looks at every aligned offset from the cursor on for an intact block that says that `position` had been
 * synced. Returns 1 if there is one, 0 if not, or -errno. */
int block_find_synced(struct block_cursor at, uint64_t position);

/* Moves the cursor to the next intact block that begins a record, trying every offset from its own on.
 * Returns 1 if there is one, 0 if not, or -errno. */
int block_find_record(struct block_cursor *at);

/* Writes the block at the cursor to the same offset of `file`, sealed with `key` or plain if that is NULL,
 * and moves past it. Returns as block_read_record does. */
int block_reseal(struct block_cursor *at, int file, struct key *key, struct buffer *scratch);
