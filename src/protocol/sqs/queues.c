/* Making, finding, changing and deleting queues. */
#include "base/hex.h"
#include "core/publish.h"
#include "core/queue/retry.h"
#include "core/reply.h"
#include "protocol/sqs/actions.h"
#include "protocol/sqs/address.h"
#include "protocol/sqs/attributes.h"
#include "protocol/sqs/text.h"

enum { NAME_MAX_LENGTH = 80, PAGE_MAX = 1000, ANY_NAME_MAX = 255 };

static bool check_name(struct sqs_call *call, struct slice name, bool is_fifo)
{
    struct slice stem = name;
    if (is_fifo && sqs_has_fifo_suffix(name))
        stem.length -= strlen(SQS_FIFO_SUFFIX);
    if (sqs_is_word(stem) && name.length <= NAME_MAX_LENGTH && is_fifo == (stem.length < name.length))
        return true;
    return sqs_fail_value(
        &call->fault, "QueueName", name,
        "A name can only include alphanumeric characters, hyphens, or underscores, 1 to 80 in "
        "length. It ends with " SQS_FIFO_SUFFIX " if, and only if, FifoQueue is true.");
}

static bool create(struct sqs_call *call, struct sqs_draft *draft)
{
    if (!check_name(call, draft->name, draft->settings.numbers[SQS_IS_FIFO]) ||
        !sqs_add_tags(call, NULL, "tags"))
        return false;
    struct queue *queue = queue_declare(
        &call->client, &(struct queue_declaration){draft->name, .durable = true}, &call->fault.error);
    if (!queue)
        return sqs_fail_as_core(&call->fault);
    draft->settings.sets_retention = true;
    draft->settings.numbers[SQS_CREATED] = broker_now(call->broker) / 1000;
    if (sqs_attributes_store(call, queue, draft) && sqs_add_tags(call, queue, "tags"))
        return true;
    queue_remove(queue);
    return false;
}

bool sqs_create_queue(struct sqs_call *call)
{
    struct slice name;
    struct error *error = &call->fault.error;
    if (!param_require(call->input, "QueueName", &name, &call->fault))
        return false;
    const struct queue *queue = queue_find(call->client.vhost, name);
    if (!rights_check_queue(&call->client, RIGHT_CONFIGURE, name, error) ||
        (queue && !queue_declare_passive(&call->client, name, error)))
        return sqs_fail_as_core(&call->fault);
    struct sqs_draft draft = sqs_draft_of(queue, name);
    if (!sqs_attributes_read(call, &draft) ||
        !(queue ? sqs_attributes_match(call, &draft) : create(call, &draft)))
        return false;
    sqs_reply_url(call, SLICE("QueueUrl"), name);
    return true;
}

bool sqs_delete_queue(struct sqs_call *call)
{
    struct queue *queue = sqs_require_queue(call, RIGHT_CONFIGURE);
    if (queue)
        queue_remove(queue);
    return queue != NULL;
}

/* Unlike other protocols' purges, it takes what is in flight too. */
bool sqs_purge_queue(struct sqs_call *call)
{
    uint64_t count;
    struct queue *queue = sqs_require_queue(call, RIGHT_READ);
    if (!queue)
        return false;
    if (!queue_purge(&call->client, queue->name, &count, &call->fault.error))
        return sqs_fail_as_core(&call->fault);
    retry_end_leases(&queue->reader);
    queue_clear(queue);
    if (sqs_settings_of(queue).numbers[SQS_IS_FIFO])
        publish_forget_ids(queue);
    return true;
}

bool sqs_get_queue_url(struct sqs_call *call)
{
    struct slice name;
    if (!param_require(call->input, "QueueName", &name, &call->fault))
        return false;
    if (!reply_is_address(name) && !queue_declare_passive(&call->client, name, &call->fault.error))
        return sqs_fail_to_find(call);
    sqs_reply_url(call, SLICE("QueueUrl"), name);
    return true;
}

/* Some SDKs ask before each send whether a queue is FIFO, so a reply address answers too, with nothing. */
bool sqs_get_queue_attributes(struct sqs_call *call)
{
    struct slice name;
    if (sqs_queue_name(call, &name) && reply_is_address(name))
        return true;
    const struct queue *queue = sqs_find_queue(call);
    return queue && sqs_attributes_write(call, queue);
}

bool sqs_set_queue_attributes(struct sqs_call *call)
{
    struct queue *queue = sqs_require_queue(call, RIGHT_CONFIGURE);
    if (!queue)
        return false;
    if (!params_walk(&call->params, call->input, "Attributes", "Attribute").next)
        return sqs_fail_missing(&call->fault, "Attribute.Name");
    struct sqs_draft draft = sqs_draft_of(queue, queue->name);
    return sqs_attributes_read(call, &draft) && sqs_attributes_store(call, queue, &draft);
}

/* Lists. A NextToken is the last name of its page, in hexadecimal. */

struct choice {
    struct slice prefix;
    struct slice dead_letter_queue; /* if it has data */
    struct slice after;
};

static bool is_chosen(const struct sqs_call *call, const struct queue *queue, const struct choice *choice)
{
    struct error unused;
    return !queue->owner && slice_starts_with(queue->name, choice->prefix) &&
           !queue_takes_direct_replies(queue) && slice_compare(queue->name, choice->after) > 0 &&
           (!choice->dead_letter_queue.data ||
            slice_equal(queue->settings.dead_letter_queue, choice->dead_letter_queue)) &&
           sqs_may_know(&call->client, queue->name, &unused);
}

static int compare_names(const void *left, const void *right)
{
    return slice_compare(*(const struct slice *)left, *(const struct slice *)right);
}

/* Writes the items of a list that has been begun. `last` is the name to go on after, if it has data. */
static bool write_page(struct sqs_call *call, struct choice choice, struct slice *last)
{
    int64_t most = 0;
    uint8_t after[ANY_NAME_MAX];
    struct slice token = param_text(call->input, "NextToken");
    choice.after = hex_read(after, sizeof after, token);
    if (token.length && !choice.after.length)
        return sqs_fail_value(&call->fault, "NextToken", token, "It must come from the page before.");
    if (!param_integer(call->input, "MaxResults", 1, PAGE_MAX, &most, &call->fault))
        return false;
    ARRAY_OF(struct slice) names = {0};
    const struct slice *name;
    map_each (name, &call->client.vhost->queues) {
        if (is_chosen(call, container_of(name, struct queue, name), &choice))
            array_push(&names, *name);
    }
    if (names.count)
        qsort(names.items, names.count, sizeof *names.items, compare_names);
    size_t count = min_u64(names.count, most ? (size_t)most : PAGE_MAX);
    for (size_t i = 0; i < count; i++)
        sqs_reply_url(call, SLICE(""), names.items[i]);
    *last = most && count < names.count ? names.items[count - 1] : (struct slice){0};
    free(names.items);
    return true;
}

static bool list(struct sqs_call *call, struct slice member, struct choice choice)
{
    struct slice last;
    sqs_reply_begin_list(&call->reply, member, "QueueUrl");
    if (!write_page(call, choice, &last))
        return false;
    (choice.dead_letter_queue.data ? sqs_reply_end_even_if_empty : sqs_reply_end)(&call->reply);
    if (last.data) {
        char token[2 * ANY_NAME_MAX + 1];
        hex_put(token, last);
        sqs_reply_string(&call->reply, SLICE("NextToken"), token);
    }
    return true;
}

bool sqs_list_queues(struct sqs_call *call)
{
    return list(call, SLICE("QueueUrls"),
                (struct choice){.prefix = param_text(call->input, "QueueNamePrefix")});
}

bool sqs_list_dead_letter_source_queues(struct sqs_call *call)
{
    const struct queue *queue = sqs_find_queue(call);
    return queue && list(call, SLICE("queueUrls"), (struct choice){.dead_letter_queue = queue->name});
}
