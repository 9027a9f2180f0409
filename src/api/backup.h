/* GET /api/backup answers with a copy of the store (store/copy.h), as pieces that each begin with a header:
 *
 *     the file's name, padded with zeros    u64 done    u64 total    u32 how many bytes follow
 *
 * A file's pieces come together and in order. The last piece has no name. It is empty if the copy is whole,
 * and otherwise has the reason. Numbers are little-endian. */
#pragma once

#include "store/files.h"

#define BACKUP_CONTENT_TYPE "application/vnd.headrace.backup"

enum {
    BACKUP_HEADER_SIZE = sizeof(struct file_name) + 2 * sizeof(uint64_t) + sizeof(uint32_t),
    BACKUP_PIECE_MAX = 1 << 20,
};
