/* A password never goes on the command line, where other users of the machine could read it. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Reads one line from the file or, if `path` is NULL, from standard input, asking without echo at a terminal.
 */
bool password_read(const char *path, struct buffer *password, struct error *error);
