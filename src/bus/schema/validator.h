/* JSON Schema: the subset that docs/schemas.md describes. It knows nothing of messages. */
#pragma once

#include "base/json.h"

enum {
    SCHEMA_DEPTH_MAX = 64,    /* of schemas written within each other */
    SCHEMA_NODES_MAX = 20000, /* schemas in one, counting those within it */
    /* For one value. A step is about a keyword, an item, a member, or an element of a pattern that is tried.
     */
    VALIDATION_STEPS_MAX = 10000000,
    VALIDATION_DEPTH_MAX = 512, /* of schemas that are being applied, through $ref too */
};

struct validator;

/* It borrows from `schema`, and `seed` is for its maps. NULL with the place and the cause, as in
 * "properties.id.typ: ...", if the schema is wrong or goes beyond the subset. */
struct validator *validator_compile(const json_t *schema, uint64_t seed, struct error *error);

/* Accepts NULL. */
void validator_free(struct validator *validator);

/* ERROR_INVALID, naming the first field that is wrong and why, or ERROR_LIMIT if that is too much work to
 * find out. The sentence repeats no string that is a value in `value`. */
bool validator_check(const struct validator *validator, const json_t *value, struct error *error);
