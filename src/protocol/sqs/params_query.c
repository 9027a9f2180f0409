/* The Query protocol: each dot in a parameter's name is a level of the tree. */
#include <ctype.h>

#include "net/http_request.h"
#include "protocol/sqs/params.h"

static bool is_lower_number(struct slice a, struct slice b)
{
    return a.length && b.length && isdigit(a.data[0]) && isdigit(b.data[0]) &&
           (a.length != b.length ? a.length < b.length : slice_compare(a, b) < 0);
}

/* Some SDKs sort the names as text, which puts item 10 before item 2. */
static void move_into_order(struct param *parent, struct param *before_last)
{
    struct param *item = parent->last;
    if (!before_last || !is_lower_number(item->name, before_last->name))
        return;
    parent->last = before_last;
    before_last->next = NULL;
    struct param **link = &parent->first;
    while (!is_lower_number(item->name, (*link)->name))
        link = &(*link)->next;
    item->next = *link;
    *link = item;
}

static struct param *enter(struct params *params, struct param *parent, struct slice name,
                           struct sqs_fault *fault)
{
    for (struct param *param = parent->first; param; param = param->next) {
        if (slice_equal(param->name, name))
            return param;
    }
    struct param *before_last = parent->last;
    struct param *param = params_add(params, parent, name, fault);
    if (param)
        move_into_order(parent, before_last);
    return param;
}

static bool decode(struct params *params, struct slice *text)
{
    size_t start = params->decoded.length;
    bool is_sound = http_percent_decode(&params->decoded, *text, true);
    *text = slice_after(buffer_slice(&params->decoded), start);
    return is_sound;
}

static bool read_form(struct params *params, struct slice form, struct sqs_fault *fault)
{
    size_t count = 0;
    for (struct slice name, value; http_query_next(&form, &name, &value);) {
        if (!decode(params, &name) || !decode(params, &value))
            return sqs_fail(fault, SQS_MALFORMED_QUERY, "A '%%' begins no escape; write it as %%25.");
        struct param *param = &params->root;
        size_t depth = 0;
        for (struct slice level; param && name.length && depth < PARAMS_DEPTH_MAX; depth++) {
            slice_cut(&name, '.', &level);
            param = enter(params, param, level, fault);
        }
        if (!param)
            return false;
        if (name.length || ++count > PARAMS_MAX)
            return sqs_fail(fault, SQS_MALFORMED_QUERY, "A request may have %d parameters, of %d parts each.",
                            PARAMS_MAX, PARAMS_DEPTH_MAX);
        param->text = value;
    }
    return true;
}

bool params_read_query(struct params *params, struct slice query, struct slice form, struct sqs_fault *fault)
{
    buffer_reserve(&params->decoded, query.length + form.length + 1);
    return read_form(params, query, fault) && read_form(params, form, fault);
}
