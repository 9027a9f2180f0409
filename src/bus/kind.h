/* The kinds of definition. A kind is a row of the table in kind.c. That gives it a section in definitions
 * files, /api/parameters/NAME and /api/PLURAL, the check of permissions and the hiding of secrets. */
#pragma once

#include "bus/definition.h"
#include "bus/needs.h"

struct bus;

struct bus_counter {
    const char *member, *help;
};

struct bus_kind {
    const char *name;    /* the component of its parameters, as in "route" */
    const char *plural;  /* as in "routes" */
    bool has_section;    /* definitions files list it under its plural, not among the parameters */
    bool starts_at_once; /* not when the turn ends: it guards something, and its `start` logs nothing */
    bool is_list;        /* its value is no object, and `check` is given whatever it is */
    const char *secrets; /* members, at any depth, that only administrators see, as in " uri secret " */

    /* Says whether `value`, an object without "name" and "vhost", is a good definition, and notes what it
     * needs. It changes nothing, and its verdict depends on nothing else. The error begins with the place,
     * as in "steps[2]: jq: ", and repeats no secret. */
    bool (*check)(const json_t *value, struct needs *needs, struct error *error);

    /* Sets `definition->instance`. The queues that it needs have been declared, but may be gone again, and
     * an exchange may be yet to come. If it fails, the definition is down, with that error. */
    bool (*start)(struct definition *definition, struct error *error);

    /* Frees the instance: the definition is being deleted or replaced, its vhost deleted (whose queues are
     * still there) or the bus closed. It is never called from within one of the bus's tasks but by that
     * task's own doing. */
    void (*stop)(struct definition *definition);

    /* Adds members to what the API shows: "state" at least. They hold no secret. */
    void (*status)(const struct definition *definition, json_t *status);

    /* Optional: those of these members that are metrics too, as headrace_NAME_MEMBER_total. A zeroed one ends
     * them. */
    const struct bus_counter *counters;

    /* Optional, for what the kind keeps in struct bus: before any start, and after every stop. */
    void (*open)(struct bus *bus);
    void (*close)(struct bus *bus);
};

/* It ends with NULL. */
extern const struct bus_kind *const bus_kinds[];

/* By its name, and by its plural. NULL if there is none. */
const struct bus_kind *bus_kind_named(struct slice name);
const struct bus_kind *bus_kind_listed_as(struct slice plural);
