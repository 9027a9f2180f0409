/* A configuration file: lines of `name = value`, with comments and optional quotes. */
#pragma once

#include "base/error.h"

enum { CONFIG_FILE_MAX = 1 << 20, CONFIG_LINE_MAX = 8192 };

typedef bool config_entry_fn(void *context, const char *name, const char *value, struct error *error);

/* Calls `entry` for each line that has one. Stops at the first error, which then names the file and line. */
bool config_file_read(const char *path, config_entry_fn *entry, void *context, struct error *error);
