#include "bus/workflow/sending.h"

#include <inttypes.h>

#include "bus/aside.h"
#include "bus/workflow/document.h"
#include "core/access/quota.h"
#include "core/routing/router.h"

struct queue *sending_provide_queue(struct workflow *workflow, struct slice name)
{
    struct queue *queue = queue_find(workflow->vhost, name);
    if (queue)
        return queue;
    struct queue_declaration declaration = {.name = name, .durable = true};
    struct buffer arguments = {0};
    queue_apply_default_type(workflow->vhost, &declaration, &arguments);
    queue = queue_create(workflow->vhost, &declaration);
    object_persist(workflow->broker, &queue->object);
    buffer_free(&arguments);
    return queue;
}

/* Frees `body`. */
static struct message *compose(struct broker *broker, const struct ending *to, struct properties *properties,
                               struct buffer *body)
{
    struct buffer encoded = {0};
    struct error error;
    properties_set(properties, PROPERTY_CONTENT_TYPE, SLICE(JSON_CONTENT_TYPE));
    properties_set(properties, PROPERTY_DELIVERY_MODE, SLICE("\2"));
    properties_encode(properties, &encoded);
    struct message_parts parts = {to->exchange, to->key, .properties = buffer_slice(&encoded),
                                  .body = buffer_slice(body)};
    struct message *message = message_create(&broker->pool, &parts, &error);
    assert(message);
    message->flags |= MESSAGE_TEXT_BODY;
    message->epoch = broker->store.log.epoch;
    message->serial = ++broker->last_message_serial;
    buffer_free(&encoded);
    buffer_free(body);
    return message;
}

/* An undo that must be done again has a new id, or a worker would take it for a repetition. */
static struct buffer message_id_of(const struct run *run)
{
    struct buffer id = {0};
    buffer_printf(&id, "%s:", run->id);
    if (run->command.undo)
        buffer_printf(&id, "undo-%" PRIu32 ":", run->command.undo);
    buffer_append(&id, run_current_step(run)->name);
    return id;
}

struct ticket sending_command(struct workflow *workflow, const struct run *run)
{
    struct slice queue = run_current_rule(run)->queue;
    struct reply_address address =
        address_make(&(struct addressee){workflow->tag, run->number, run->command}, workflow->secret);
    struct buffer id = message_id_of(run);
    struct buffer body = {0};
    document_put_command(run, buffer_slice(&id), slice_of_string(address.text), &body);
    struct properties properties = {0};
    properties_set(&properties, PROPERTY_MESSAGE_ID, buffer_slice(&id));
    properties_set(&properties, PROPERTY_CORRELATION_ID, buffer_slice(&id));
    properties_set(&properties, PROPERTY_REPLY_TO, slice_of_string(address.text));
    struct message *message = compose(workflow->broker, &(struct ending){.key = queue}, &properties, &body);
    struct ticket ticket = ticket_add(sending_provide_queue(workflow, queue), message);
    quota_note_arrival(workflow->vhost, message->size);
    message_release(message);
    buffer_free(&id);
    return ticket;
}

static void add(struct queue *queue, struct arrival *arrival)
{
    queue_add(queue, arrival);
    queue->counters.published++;
    quota_note_arrival(queue->vhost, arrival->message->size);
}

/* False if no queue takes it. */
static bool add_by_exchange(struct workflow *workflow, struct arrival *arrival)
{
    struct exchange *exchange = exchange_find(workflow->vhost, message_exchange(arrival->message));
    if (!exchange)
        return false;
    struct route route = router_route(workflow->broker->router, exchange, arrival->message);
    exchange->published++;
    exchange->routed += route.count > 0;
    for (size_t i = 0; i < route.count; i++)
        add(route.queues[i], arrival);
    return route.count > 0;
}

void sending_ending(struct workflow *workflow, const struct run *run)
{
    const struct ending *to = run->phase == PHASE_DONE ? &run->plan->done : &run->plan->failed;
    if (!to->key.data)
        return;
    struct buffer body = {0};
    document_put_run(run, &body);
    struct properties properties = {0};
    properties_set(&properties, PROPERTY_MESSAGE_ID, slice_of_string(run->id));
    if (run->reference.data)
        properties_set(&properties, PROPERTY_CORRELATION_ID, run->reference);
    struct arrival arrival = {.message = compose(workflow->broker, to, &properties, &body)};
    if (!to->exchange.length)
        add(sending_provide_queue(workflow, to->key), &arrival);
    else if (!add_by_exchange(workflow, &arrival))
        sending_divert(workflow, (struct slice){0}, arrival.message,
                       "the exchange for this final body is missing, or routes it to no queue");
    message_release(arrival.message);
}

void sending_divert(struct workflow *workflow, struct slice source, const struct message *message,
                    const char *reason)
{
    const struct aside_note note = {"x-workflow-error", slice_of_string(reason)};
    struct arrival arrival = {.message = aside_copy(message, &note, 1), .stays_durable = true};
    struct queue *queue = queue_find(workflow->vhost, source);
    if (!workflow->totals.diverted++)
        workflow_log(workflow, LOG_WARNING, "a message is set aside: %s", reason);
    if (!queue || !settings_dead_letter(&queue->settings) ||
        dead_letter(queue, arrival.message, true, DEATH_REJECTED, false) != BURIAL_DONE) {
        struct buffer name = {0};
        buffer_append(&name, workflow->name);
        buffer_append(&name, SLICE(ASIDE_SUFFIX));
        add(sending_provide_queue(workflow, buffer_slice(&name)), &arrival);
        buffer_free(&name);
    }
    message_release(arrival.message);
}
