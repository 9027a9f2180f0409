/* A file of definitions, in YAML or JSON, as people save it. JSON is read as the YAML that it is, so it may
 * have comments too. */
#pragma once

#include "base/json.h"

struct definitions_file {
    const char *path;
    struct buffer text;
    struct fy_document *document;
    json_t *json;
};

/* "-" is standard input. The error has the file, the line and the cause. Freeing is due either way. */
bool definitions_file_read(struct definitions_file *file, const char *path, struct error *error);

/* Puts the file before an error about its contents, and the line too if that begins with a place such as
 * "queues[2]". False. */
bool definitions_file_blame(const struct definitions_file *file, struct error *error);

void definitions_file_free(struct definitions_file *file);
