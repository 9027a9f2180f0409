#include "bus/route/failure.h"

#include <stdio.h>

#include "bus/aside.h"
#include "core/access/quota.h"
#include "core/queue/queue.h"

struct failure_queue_name failure_queue_name(struct slice definition_name)
{
    struct failure_queue_name name;
    definition_name.length = min_u64(definition_name.length, sizeof name.text - sizeof ASIDE_SUFFIX);
    snprintf(name.text, sizeof name.text, "%.*s" ASIDE_SUFFIX, SLICE_ARGS(definition_name));
    return name;
}

static struct message *annotate(const struct definition *definition, const struct message *message,
                                const struct error *cause)
{
    const struct aside_note notes[] = {{"x-route", definition->name},
                                       {"x-route-error", slice_of_string(cause->text)}};
    struct message *copy = aside_copy(message, notes, count_of(notes));
    copy->flags &= (uint16_t)(message->flags | ~MESSAGE_COPIED);
    copy->flags |= message->flags & MESSAGE_DEAD_LETTER;
    return copy;
}

static bool put_in_own_queue(struct definition *definition, struct message *message, bool durable,
                             struct error *error)
{
    struct broker *broker = definition->bus->broker;
    struct failure_queue_name name = failure_queue_name(definition->name);
    struct queue *queue = queue_require_or_declare(&definition->client, slice_of_string(name.text), error);
    if (!queue)
        return error_prefix(error, "a failed message has nowhere to go: ");
    if (queue_refuses(queue, message))
        return error_set(error, ERROR_LIMIT, "a failed message has nowhere to go: queue '%s' is full",
                         name.text);
    if (!message->epoch) {
        message->epoch = broker->store.log.epoch;
        message->serial = ++broker->last_message_serial;
    }
    queue_add(queue, &(struct arrival){.message = message, .stays_durable = durable});
    queue->counters.published++;
    activity_note_dead_letter(queue);
    quota_note_arrival(queue->vhost, message->size);
    return true;
}

bool failure_store(struct definition *definition, struct queue *source, const struct offer *offer,
                   const struct error *cause, struct error *error)
{
    if (definition->bus->broker->store.disk_alarm)
        return error_set(error, ERROR_DISK_FULL, "publishing is blocked: low on disk space");
    struct message *message = annotate(definition, offer->message, cause);
    bool stored = (source && settings_dead_letter(&source->settings) &&
                   dead_letter(source, message, offer->durable, DEATH_REJECTED, false) == BURIAL_DONE) ||
                  put_in_own_queue(definition, message, offer->durable, error);
    message_release(message);
    return stored;
}
