/* A queue as a durable object: how it is made, described, saved and freed. */
#include "core/policy/policy.h"
#include "core/policy/tuning.h"
#include "core/queue/delay.h"
#include "core/queue/queue.h"
#include "core/queue/redrive.h"
#include "core/queue/scan.h"
#include "core/queue/stream.h"
#include "core/routing/binding.h"
#include "core/session/session.h"
#include "core/table.h"

static uint32_t count_lanes(const struct queue *queue)
{
    if (queue->settings.max_priority != UNLIMITED)
        return (uint32_t)queue->settings.max_priority + 1;
    return queue_shares_lanes(queue) ? 2 : 1;
}

static struct queue *create(struct vhost *vhost, const struct queue_declaration *declaration)
{
    struct broker *broker = vhost->broker;
    struct queue *queue = memory_alloc(sizeof *queue);
    *queue = (struct queue){
        .object.type = &queue_object_type,
        .broker = broker,
        .vhost = vhost,
        .name = slice_copy(declaration->name),
        .arguments = declaration->arguments.length ? slice_copy(declaration->arguments) : (struct slice){0},
        .durable = declaration->durable,
        .auto_delete = declaration->auto_delete,
        .expiry_due = NEVER,
        .used_at = broker_now(broker),
    };
    struct error unused;
    arguments_parse(queue->arguments, &queue->settings, &unused);
    queue->lane_count = count_lanes(queue);
    queue->lanes = memory_zeroed(queue->lane_count * sizeof(struct lane *));
    list_init(&queue->bindings);
    list_init(&queue->stream_readers);
    list_init(&queue->scans);
    reader_init(&queue->reader, queue, READER_OF_QUEUE);
    if (queue->settings.type == QUEUE_STREAM)
        queue_lane(queue, 0);
    map_add(&vhost->queues, &queue->name);
    roster_add(&broker->all_queues, &queue->listed);
    broker->queue_count++;
    queue_wake(queue);
    return queue;
}

struct queue *queue_create(struct vhost *vhost, const struct queue_declaration *declaration)
{
    struct queue *queue = create(vhost, declaration);
    policy_link_queue(queue);
    return queue;
}

void queue_remove(struct queue *queue)
{
    binding_delete_all(queue->broker, &queue->bindings);
    object_delete(queue->broker, &queue->object);
}

static void destroy(struct broker *broker, struct object *object)
{
    struct queue *queue = container_of(object, struct queue, object);
    object_forget(broker, object);
    map_remove(&queue->vhost->queues, &queue->name);
    roster_remove(&broker->all_queues, &queue->listed);
    broker->queue_count--;
    if (queue->session)
        session_lose_queue(queue->session);
    binding_destroy_all(broker, &queue->bindings);
    redrive_free(queue);
    scan_abandon_queue(queue);
    for (struct reader *reader; (reader = list_first(&queue->stream_readers, struct reader, link));)
        stream_close_reader(reader);
    reader_free(&queue->reader);
    if (queue->table)
        table_object_type.destroy(broker, &queue->table->object);
    if (queue->override)
        override_object_type.destroy(broker, &queue->override->object);
    delay_free(queue);
    for (size_t i = 0; i < queue->lane_count; i++) {
        if (queue->lanes[i])
            lane_free(queue->lanes[i]);
        free(queue->lanes[i]);
    }
    cache_forget(queue);
    activity_free(queue);
    link_remove(&queue->awake);
    link_remove(&queue->owned);
    timer_stop(&broker->timers, &queue->timer);
    slice_free(&queue->name);
    slice_free(&queue->arguments);
    free(queue->lanes);
    queue_forget_damage(queue);
    free(queue);
}

static void describe(const struct object *object, struct buffer *out)
{
    const struct queue *queue = container_of(object, struct queue, object);
    buffer_varint(out, queue->vhost->object.id);
    buffer_counted(out, queue->name);
    buffer_u8(out, queue->auto_delete);
    buffer_counted(out, queue->arguments);
}

static struct object *restore(struct broker *broker, struct input *in)
{
    struct object *parent = object_find(broker, input_varint(in), OBJECT_VHOST);
    struct queue_declaration declaration = {.durable = true};
    declaration.name = input_counted(in);
    declaration.auto_delete = input_u8(in);
    declaration.arguments = input_counted(in);
    if (!parent)
        return NULL;
    struct vhost *vhost = container_of(parent, struct vhost, object);
    struct queue_settings settings;
    struct error error;
    if (!fields_valid(declaration.arguments) || !arguments_parse(declaration.arguments, &settings, &error) ||
        queue_find(vhost, declaration.name))
        input_fail(in);
    return input_ok(in) ? &create(vhost, &declaration)->object : NULL;
}

void queue_save_lane(const struct lane *lane, size_t index, struct journal *out)
{
    struct queue *queue = lane->queue;
    for (size_t i = 0; i < lane->pages.count; i++) {
        const struct page *page = ring_at(&lane->pages, i);
        if (page_is_stored(page)) {
            if (!page_has_durable(page))
                continue;
            struct buffer *fields = journal_begin(out, OP_PAGE, queue->object.id);
            buffer_varint(fields, index);
            page_describe(page, fields);
            checkpoint_name_segment(&queue->broker->store, page->extent.segment);
            continue;
        }
        page_each (slot, page) {
            const struct entry *entry = &page->entries[slot];
            if (!entry->durable)
                continue;
            journal_message(out, entry->message);
            if (index == LANE_OF_LAST_RUN)
                journal_delay(out, queue->object.id, entry->time);
            else
                journal_enqueue(out, queue->object.id, place_of(index, page->first + slot), entry->time);
        }
    }
}

/* A checkpoint must know of no sequence number that the log does not, or the next leader would use it again.
 * The last is a transient message's, and to settle that is no more than recovery does. */
static void log_end(struct queue *queue, size_t index)
{
    struct lane *lane = queue->lanes[index];
    if (lane->ends_unlogged)
        journal_settle(&queue->broker->journal, queue->object.id, place_of(index, lane->end - 1), 1, 0);
    lane->ends_unlogged = false;
}

static bool save(struct object *object, struct journal *out)
{
    struct queue *queue = container_of(object, struct queue, object);
    for (size_t i = 0; i < queue->lane_count; i++) {
        const struct lane *lane = queue->lanes[i];
        if (!lane)
            continue;
        log_end(queue, i);
        queue_save_lane(lane, i, out);
        struct buffer *fields = journal_begin(out, OP_LANE, object->id);
        journal_put_place(fields, place_of(i, lane->end));
        buffer_varint(fields, lane->durable_bytes);
    }
    reader_save(&queue->reader, out);
    delay_save(queue, out);
    return true;
}

const struct object_type queue_object_type = {OBJECT_QUEUE, describe, restore, destroy, save, NULL};
