/* The file that holds the key of an encrypted data directory. */
#pragma once

#include "base/error.h"
#include "store/directory.h"

struct settings;

/* `*key` is the caller's to free, and NULL if `path` is empty. `flag` is how the user named the file. */
bool key_file_read(const char *flag, const char *path, struct key **key, struct error *error);

/* Whether encryption-key-file, if it is set, holds a key. */
bool key_file_check(const struct settings *settings, struct error *error);

/* directory_open of data-dir, with the key in encryption-key-file. */
bool key_file_open_directory(struct directory *directory, const struct settings *settings,
                             struct error *error);
