/* A message that is being looked into. What is costly to find out is found out when it is first needed, and
 * kept for the next question. Set `message` and zero the rest; call subject_free afterwards. */
#pragma once

#include "core/message/field_index.h"
#include "core/message/message.h"

/* A longer body is taken as one that is not JSON. */
#define SUBJECT_JSON_MAX (1 * MiB)

struct json_t;

struct subject {
    const struct message *message;
    struct field_index headers; /* only where there are many */
    struct json_t *body;
    bool body_parsed;
};

void subject_free(struct subject *subject);

bool subject_header(struct subject *subject, struct slice name, struct field *field);

/* NULL if the body is not JSON. */
const struct json_t *subject_body(struct subject *subject);
