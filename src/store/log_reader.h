/* Reads records back from the log's files while the log is in use, for a follower that is behind. */
#pragma once

#include "store/tail.h"

struct store;
struct log_reader;

/* `position` is synced, and not below log_oldest. */
struct log_reader *log_reader_open(struct store *store, uint64_t position);

/* At any time. It may be NULL. */
void log_reader_close(struct log_reader *reader);

/* The next record, which is valid until the next call. NULL while it is being read, if it is not synced yet,
 * or if the log has let go of it. A record that cannot be read is a failure of the store. */
const struct log_record *log_reader_next(struct log_reader *reader);
