/* A request's parameters, as one tree for both protocols. These two are the same list:
 *
 *     {"Entries": [{"Id": "a"}]}            SendMessageBatchRequestEntry.1.Id=a
 *
 * JSON is not read with Jansson, which takes longer over a batch than all else that is done with it. */
#pragma once

#include "base/buffer.h"
#include "protocol/sqs/fault.h"

enum { PARAMS_MAX = 4096, PARAMS_DEPTH_MAX = 16 };

struct param {
    struct slice name;
    struct slice text; /* a number or a boolean as it is written; no data for an object, a list or null */
    struct param *first, *last; /* of its members or items */
    struct param *next;
};

/* Zeroed, it is empty. It borrows from what it was read from. */
struct params {
    struct param root;
    bool is_json;
    struct buffer decoded; /* never grows once something points into it */
    struct param_block *blocks;
    size_t count;
};

bool params_read_json(struct params *params, struct slice body, struct sqs_fault *fault);

/* The URL's query and the body's form together. */
bool params_read_query(struct params *params, struct slice query, struct slice form, struct sqs_fault *fault);

void params_free(struct params *params);

/* NULL if there is none, or `parent` is NULL. */
const struct param *param_find(const struct param *parent, const char *name);

/* Its data is NULL if there is none. */
struct slice param_text(const struct param *parent, const char *name);

/* One that must be there, and not be empty. */
bool param_require(const struct param *parent, const char *name, struct slice *text, struct sqs_fault *fault);

/* Leaves `value` alone if there is none. */
bool param_integer(const struct param *parent, const char *name, int64_t min, int64_t max, int64_t *value,
                   struct sqs_fault *fault);

/* Walks a list or a map, which has a name in each protocol. */
struct param_walk {
    const struct param *next;
    bool is_json, is_single;
};

struct param_walk params_walk(const struct params *params, const struct param *parent, const char *json_name,
                              const char *query_name);

/* NULL at the end. */
const struct param *param_next_item(struct param_walk *walk);

/* The next value of a map, which is never NULL before the end, though it may be empty. */
const struct param *param_next_pair(struct param_walk *walk, struct slice *key);

/* For the readers: a new last member of `parent`. NULL past PARAMS_MAX. */
struct param *params_add(struct params *params, struct param *parent, struct slice name,
                         struct sqs_fault *fault);
