/* A queue's tags, which are kept as one JSON object. */
#include "protocol/sqs/actions.h"
#include "protocol/sqs/address.h"
#include "protocol/sqs/settings.h"
#include "protocol/sqs/text.h"

enum { TAGS_MAX = 50, KEY_MAX = 128, VALUE_MAX = 256 };

static bool read_tags(struct sqs_call *call, json_t *tags, const char *json_name)
{
    struct param_walk walk = params_walk(&call->params, call->input, json_name, "Tag");
    struct slice key;
    for (const struct param *value; (value = param_next_pair(&walk, &key));) {
        if (!key.length || !sqs_is_text(key) || text_count_characters(key) > KEY_MAX ||
            !sqs_is_text(value->text) || text_count_characters(value->text) > VALUE_MAX)
            return sqs_fail_value(&call->fault, "Tags", key,
                                  "A key must be text of 1 to 128 characters, and a value of at most 256.");
        json_object_setn_new(tags, slice_chars(key), key.length,
                             json_stringn(slice_chars(value->text), value->text.length));
    }
    return json_object_size(tags) <= TAGS_MAX ||
           sqs_fail(&call->fault, SQS_INVALID_VALUE, "Too many tags added for queue: it may have %d.",
                    TAGS_MAX);
}

static bool save(struct sqs_call *call, struct queue *queue, const json_t *tags)
{
    return sqs_document_save(queue, SQS_TAGS, json_object_size(tags) ? tags : NULL, &call->fault.error) ||
           sqs_fail_as_core(&call->fault);
}

bool sqs_add_tags(struct sqs_call *call, struct queue *queue, const char *json_name)
{
    json_t *tags = sqs_document_load(queue, SQS_TAGS);
    bool added = read_tags(call, tags, json_name) && (!queue || save(call, queue, tags));
    json_decref(tags);
    return added;
}

bool sqs_tag_queue(struct sqs_call *call)
{
    struct queue *queue = sqs_require_queue(call, RIGHT_CONFIGURE);
    if (queue && !params_walk(&call->params, call->input, "Tags", "Tag").next)
        return sqs_fail_missing(&call->fault, "Tags");
    return queue && sqs_add_tags(call, queue, "Tags");
}

bool sqs_untag_queue(struct sqs_call *call)
{
    struct queue *queue = sqs_require_queue(call, RIGHT_CONFIGURE);
    if (!queue)
        return false;
    struct param_walk walk = params_walk(&call->params, call->input, "TagKeys", "TagKey");
    if (!walk.next)
        return sqs_fail_missing(&call->fault, "TagKeys");
    json_t *tags = sqs_document_load(queue, SQS_TAGS);
    for (const struct param *key; (key = param_next_item(&walk));)
        json_object_deln(tags, slice_chars(key->text), key->text.length);
    bool saved = save(call, queue, tags);
    json_decref(tags);
    return saved;
}

bool sqs_list_queue_tags(struct sqs_call *call)
{
    const struct queue *queue = sqs_find_queue(call);
    if (!queue)
        return false;
    json_t *tags = sqs_document_load(queue, SQS_TAGS);
    const char *key;
    json_t *value;
    sqs_reply_begin_map(&call->reply, SLICE("Tags"), "Tag", "Key");
    json_object_foreach (tags, key, value)
        sqs_reply_string(&call->reply, slice_of_string(key), json_string_value(value));
    sqs_reply_end(&call->reply);
    json_decref(tags);
    return true;
}
