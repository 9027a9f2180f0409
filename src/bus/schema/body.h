/* A message's body as JSON, within limits that keep the reading short and small. */
#pragma once

#include "base/json.h"

enum { BODY_BYTES_MAX = 4 * MiB, BODY_VALUES_MAX = 250000 };

/* A new reference, or NULL with a sentence that begins "the body". */
json_t *body_parse(struct slice body, struct error *error);
