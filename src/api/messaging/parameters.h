/* Reading what the messaging routes are asked. A name that a route does not know is refused: were it ignored,
 * a slip in "delay" or "dry_run" would do what cannot be undone. */
#pragma once

#include "api/call.h"

/* `names` ends with NULL. One that ends in '.' stands for all that begin so. ?vhost= is always allowed. */
bool parameters_check_query(struct call *call, const char *const names[], struct error *error);

/* The call's body, if it has no other members than these and there is nothing but ?vhost= in the query. */
json_t *parameters_body(struct call *call, const char *const names[], struct error *error);

/* Takes the next of `rest`, which begins as the call's query. They are decoded, and last as the call does. */
bool parameters_next(struct call *call, struct slice *rest, struct slice *name, struct slice *value);

struct duration_rule {
    const char *name;
    const char *bare_unit; /* that of a number without one */
    int64_t least, most;
    const char *range; /* the same in words */
};

/* From the query, and from a member of a body. Both leave `milliseconds` alone if it is not there. */
bool parameters_duration(struct call *call, const struct duration_rule *rule, int64_t *milliseconds,
                         struct error *error);
bool parameters_json_duration(const json_t *object, const struct duration_rule *rule, int64_t *milliseconds,
                              struct error *error);

/* As call_fail, but for a conflict, which is 409 here. RabbitMQ's routes make that 400. */
bool parameters_fail(struct call *call, const struct error *error);
