#include "protocol/sqs/params.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"

enum { PARAMS_PER_BLOCK = 64 };

struct param_block {
    struct param_block *previous;
    struct param items[PARAMS_PER_BLOCK];
};

struct param *params_add(struct params *params, struct param *parent, struct slice name,
                         struct sqs_fault *fault)
{
    if (params->count == PARAMS_MAX) {
        (void)sqs_fail(fault, SQS_INVALID_VALUE, "A request may have at most %d parameters.", PARAMS_MAX);
        return NULL;
    }
    size_t index = params->count++ % PARAMS_PER_BLOCK;
    if (!index) {
        struct param_block *block = memory_alloc(sizeof *block);
        block->previous = params->blocks;
        params->blocks = block;
    }
    struct param *param = &params->blocks->items[index];
    *param = (struct param){.name = name};
    *(parent->last ? &parent->last->next : &parent->first) = param;
    parent->last = param;
    return param;
}

void params_free(struct params *params)
{
    for (struct param_block *block; (block = params->blocks);) {
        params->blocks = block->previous;
        free(block);
    }
    buffer_free(&params->decoded);
    *params = (struct params){.is_json = params->is_json};
}

const struct param *param_find(const struct param *parent, const char *name)
{
    struct slice wanted = slice_of_string(name);
    const struct param *param = parent ? parent->first : NULL;
    while (param && !slice_equal(param->name, wanted))
        param = param->next;
    return param;
}

struct slice param_text(const struct param *parent, const char *name)
{
    const struct param *param = param_find(parent, name);
    return param ? param->text : (struct slice){0};
}

bool param_require(const struct param *parent, const char *name, struct slice *text, struct sqs_fault *fault)
{
    *text = param_text(parent, name);
    return text->length || sqs_fail_missing(fault, name);
}

bool param_integer(const struct param *parent, const char *name, int64_t min, int64_t max, int64_t *value,
                   struct sqs_fault *fault)
{
    const struct param *param = param_find(parent, name);
    if (!param || (!param->text.data && !param->first))
        return true;
    if (slice_to_integer(param->text, value) && *value >= min && *value <= max)
        return true;
    char reason[96];
    snprintf(reason, sizeof reason, "Must be between %" PRId64 " and %" PRId64 ", if provided.", min, max);
    return sqs_fail_value(fault, name, param->text, reason);
}

/* The Query protocol lets a list of one go without its number, as in AttributeName=All. */
struct param_walk params_walk(const struct params *params, const struct param *parent, const char *json_name,
                              const char *query_name)
{
    const struct param *list = param_find(parent, params->is_json ? json_name : query_name);
    if (!list)
        return (struct param_walk){0};
    int64_t number;
    bool is_single = list->first ? !params->is_json && !slice_to_integer(list->first->name, &number)
                                 : list->text.length > 0;
    return (struct param_walk){is_single ? list : list->first, params->is_json, is_single};
}

const struct param *param_next_item(struct param_walk *walk)
{
    const struct param *item = walk->next;
    walk->next = item && !walk->is_single ? item->next : NULL;
    return item;
}

const struct param *param_next_pair(struct param_walk *walk, struct slice *key)
{
    static const struct param nothing;
    const struct param *item = param_next_item(walk);
    if (!item || walk->is_json) {
        *key = item ? item->name : (struct slice){0};
        return item;
    }
    *key = param_text(item, param_find(item, "Key") ? "Key" : "Name");
    const struct param *value = param_find(item, "Value");
    return value ? value : &nothing;
}
