/* AddPermission and RemovePermission, which edit the attribute Policy. Nothing else reads that. */
#include "protocol/sqs/actions.h"
#include "protocol/sqs/address.h"
#include "protocol/sqs/settings.h"
#include "protocol/sqs/text.h"

enum { ACTIONS_MAX = 7 };

/* A policy may have one statement in place of a list of them. */
static json_t *statements_of(json_t *policy)
{
    json_t *statements = json_object_get(policy, "Statement");
    if (json_is_array(statements))
        return statements;
    json_t *list = statements ? json_pack("[O]", statements) : json_array();
    json_object_set_new(policy, "Statement", list);
    return list;
}

/* Its index, or else the number of statements. */
static size_t find_statement(const json_t *statements, struct slice label)
{
    size_t i = 0;
    for (; i < json_array_size(statements); i++) {
        const char *id = json_string_value(json_object_get(json_array_get(statements, i), "Sid"));
        if (id && slice_is(label, id))
            break;
    }
    return i;
}

/* Each item of a list between two texts, in an array. */
static bool read_list(struct sqs_call *call, const char *json_name, const char *query_name,
                      const char *before, const char *after, json_t *list)
{
    struct param_walk walk = params_walk(&call->params, call->input, json_name, query_name);
    for (const struct param *item; (item = param_next_item(&walk));) {
        if (!sqs_is_word(item->text) && !slice_is(item->text, "*"))
            return sqs_fail_value(&call->fault, query_name, item->text, "It must be one word, or *.");
        json_array_append_new(list, json_sprintf("%s%.*s%s", before, SLICE_ARGS(item->text), after));
    }
    return json_array_size(list) || sqs_fail_missing(&call->fault, json_name);
}

static json_t *one_or_all(json_t *list)
{
    return json_array_size(list) == 1 ? json_array_get(list, 0) : list;
}

static bool add_statement(struct sqs_call *call, json_t *policy, struct slice label, struct slice arn)
{
    if (!json_object_size(policy))
        json_object_update_new(policy, json_pack("{ss so}", "Version", "2008-10-17", "Id",
                                                 json_sprintf("%.*s/SQSDefaultPolicy", SLICE_ARGS(arn))));
    json_t *statements = statements_of(policy);
    if (!sqs_is_word(label))
        return sqs_fail_value(&call->fault, "Label", label,
                              "It must be 1 to 80 letters, digits, '-' or '_'.");
    if (find_statement(statements, label) < json_array_size(statements))
        return sqs_fail_value(&call->fault, "Label", label, "Already exists.");
    json_t *accounts = json_array(), *actions = json_array();
    bool is_sound =
        read_list(call, "AWSAccountIds", "AWSAccountId", "arn:aws:iam::", ":root", accounts) &&
        read_list(call, "Actions", "ActionName", "SQS:", "", actions) &&
        (json_array_size(actions) <= ACTIONS_MAX ||
         sqs_fail(&call->fault, SQS_OVER_LIMIT, "A statement may have at most %d actions.", ACTIONS_MAX));
    if (is_sound)
        json_array_append_new(statements,
                              json_pack("{ss% ss s{sO} sO ss%}", "Sid", slice_chars(label), label.length,
                                        "Effect", "Allow", "Principal", "AWS", one_or_all(accounts), "Action",
                                        one_or_all(actions), "Resource", slice_chars(arn), arn.length));
    json_decref(accounts);
    json_decref(actions);
    return is_sound;
}

static bool remove_statement(struct sqs_call *call, json_t *policy, struct slice label,
                             UNUSED struct slice arn)
{
    json_t *statements = statements_of(policy);
    return json_array_remove(statements, find_statement(statements, label)) == 0 ||
           sqs_fail_value(&call->fault, "Label", label, "can't find label.");
}

static bool edit(struct sqs_call *call,
                 bool (*change)(struct sqs_call *call, json_t *policy, struct slice label, struct slice arn))
{
    struct slice label;
    struct queue *queue = sqs_require_queue(call, RIGHT_CONFIGURE);
    if (!queue || !param_require(call->input, "Label", &label, &call->fault))
        return false;
    json_t *policy = sqs_document_load(queue, SQS_POLICY);
    bool changed =
        change(call, policy, label, sqs_arn_of(call, queue->name)) &&
        (sqs_document_save(queue, SQS_POLICY, json_array_size(statements_of(policy)) ? policy : NULL,
                           &call->fault.error) ||
         sqs_fail_as_core(&call->fault));
    json_decref(policy);
    return changed;
}

bool sqs_add_permission(struct sqs_call *call)
{
    return edit(call, add_statement);
}

bool sqs_remove_permission(struct sqs_call *call)
{
    return edit(call, remove_statement);
}
