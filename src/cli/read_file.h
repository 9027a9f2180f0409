/* Reads what a user names on the command line. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Appends the whole file; "-" is standard input. ERROR_LIMIT if it has more than `limit` bytes. */
bool read_file(const char *path, size_t limit, struct buffer *contents, struct error *error);
