/* Within the validator. A compiled schema is a node, with a rule for each keyword that asks something. */
#pragma once

#include "bus/schema/path.h"
#include "bus/schema/regex.h"
#include "bus/schema/validator.h"
#include "bus/schema/value.h"

struct node;
struct rule;

/* A schema within a keyword, with the name or the pattern that it is for. */
struct branch {
    struct slice name;
    struct regex *regex;
    struct node *node;   /* NULL where there is only a pattern, or a list of names */
    const json_t *value; /* as it was written */
};

/* One check of a value. */
struct validation {
    struct budget budget;
    struct regex_memory memory;
    uint64_t seed;
    uint32_t depth;
    uint32_t quiet;     /* more than 0 while a failure is only an answer, as under "not" */
    uint32_t nearness;  /* of the last failure: how likely that schema is the one that was meant */
    bool names_choices; /* the error says already that there were other choices */
    struct error *error;
};

/* A value, where it is, and the check that it is part of. */
struct instance {
    struct validation *validation;
    const json_t *value;
    const struct path *path;
};

/* What a keyword's value must be. */
enum shape {
    SHAPE_IGNORED,
    SHAPE_BOOLEAN,
    SHAPE_NUMBER,
    SHAPE_BOUND, /* a number, or in draft 4 a boolean */
    SHAPE_DIVISOR,
    SHAPE_COUNT,
    SHAPE_TYPES,
    SHAPE_VALUE,
    SHAPE_VALUES,
    SHAPE_NAMES,
    SHAPE_PATTERN,
    SHAPE_SCHEMA,
    SHAPE_SCHEMAS,
    SHAPE_SCHEMA_OR_SCHEMAS,
    SHAPE_SCHEMAS_BY_NAME,
    SHAPE_SCHEMAS_BY_PATTERN,
    SHAPE_DEPENDENCIES, /* by name: a schema, or names */
    SHAPE_REFERENCE,
};

struct keyword {
    const char *name;
    enum shape shape;
    unsigned types; /* of the values that it says something about */
    /* NULL if it means nothing, or only to the keyword that has it as a partner. */
    bool (*check)(const struct rule *rule, struct instance instance);
    const char *partners[2]; /* the keywords beside it that change its meaning */
    bool in_place;           /* its schemas are applied to the value itself */
};

/* In the order in which they are checked. It ends with a NULL name. */
extern const struct keyword keywords[];

struct rule {
    const struct keyword *keyword;
    const json_t *value;
    const struct rule *partners[2]; /* each NULL if it is not there */
    ARRAY_OF(struct branch) branches;
    struct value_set values;
    uint64_t number; /* a count, or types */
};

struct node {
    const json_t *source;
    ARRAY_OF(struct rule) rules;
    enum { NODE_UNSEEN, NODE_ON_PATH, NODE_SOUND } mark; /* for the search for cycles */
};

struct validator {
    struct node *root;
    struct map nodes; /* all of them, by the addresses of their sources */
    uint64_t seed;
};

bool node_check(const struct node *node, struct instance instance);

/* The same without an error. */
bool node_fits(const struct node *node, struct instance instance);

/* How much a failure says against the schema, among the choices of anyOf. A constant that differs is most
 * often the tag of another choice. */
enum miss { MISS_CONSTANT, MISS_TYPE, MISS_DETAIL, MISS_KINDS };

/* The sentence begins with the field, and the format continues it: "must be ...". False. */
bool instance_fail(struct instance instance, enum miss miss, const char *format, ...) PRINTF_LIKE(3);

static inline bool instance_spend(struct instance instance, uint64_t steps)
{
    return budget_spend(&instance.validation->budget, steps);
}

static inline struct instance instance_within(struct instance parent, const json_t *value,
                                              const struct path *path)
{
    return (struct instance){parent.validation, value, path};
}
