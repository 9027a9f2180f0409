#include "core/journal/replay.h"

#include "core/access/permission.h"
#include "core/parameter.h"
#include "core/policy/policy.h"
#include "core/policy/tuning.h"
#include "core/queue/delay.h"
#include "core/queue/retry.h"
#include "core/queue/stream.h"
#include "core/routing/binding.h"
#include "core/table.h"

static const struct object_type *const object_types[] = {
    [OBJECT_VHOST] = &vhost_object_type,         [OBJECT_EXCHANGE] = &exchange_object_type,
    [OBJECT_QUEUE] = &queue_object_type,         [OBJECT_BINDING] = &binding_object_type,
    [OBJECT_READER] = &reader_object_type,       [OBJECT_TABLE] = &table_object_type,
    [OBJECT_USER] = &user_object_type,           [OBJECT_PERMISSION] = &permission_object_type,
    [OBJECT_POLICY] = &policy_object_type,       [OBJECT_OVERRIDE] = &override_object_type,
    [OBJECT_PARAMETER] = &parameter_object_type,
};

/* NULL if the object is gone, or the checkpoint has what this record does to it. */
static struct object *target(const struct replay *replay, enum object_kind kind)
{
    struct object *object = object_find(replay->broker, replay->id, kind);
    bool is_covered = object && replay->position && replay->position < object->taken_at;
    return is_covered || !input_ok(&replay->in) ? NULL : object;
}

static struct queue *target_queue(const struct replay *replay)
{
    struct object *object = target(replay, OBJECT_QUEUE);
    return object ? container_of(object, struct queue, object) : NULL;
}

static struct reader *target_reader(const struct replay *replay)
{
    struct queue *queue = target_queue(replay);
    if (queue)
        return &queue->reader;
    struct object *object = target(replay, OBJECT_READER);
    return object ? container_of(object, struct reader, object) : NULL;
}

static struct table *target_table(const struct replay *replay)
{
    struct object *object = target(replay, OBJECT_TABLE);
    return object ? container_of(object, struct table, object) : NULL;
}

static bool require(struct replay *replay, bool condition)
{
    if (!condition)
        input_fail(&replay->in);
    return condition;
}

/* The lane of a place that is to be its next, or later. */
static struct lane *lane_up_to(struct replay *replay, struct queue *queue, place_t place)
{
    struct lane *lane = queue_lane(queue, place_lane(place));
    if (!require(replay, lane && place_sequence(place) >= lane->end))
        return NULL;
    queue_skip_to(queue, place_lane(place), place_sequence(place));
    return lane;
}

static int64_t read_time(struct replay *replay)
{
    replay->time += (uint64_t)input_signed_varint(&replay->in);
    return (int64_t)replay->time;
}

void replay_begin_epoch(struct broker *broker)
{
    list_each (object, &broker->objects.by_age, struct object, link) {
        if (object->type == &reader_object_type) {
            reader_begin_epoch(container_of(object, struct reader, object));
        } else if (object->type == &queue_object_type) {
            struct queue *queue = container_of(object, struct queue, object);
            reader_begin_epoch(&queue->reader);
            activity_record_recovered(queue);
            queue_wake(queue);
        }
    }
}

static void apply_epoch(struct replay *replay)
{
    replay_begin_epoch(replay->broker);
}

static void apply_last_id(struct replay *replay)
{
    replay->broker->objects.last_id = max_u64(replay->broker->objects.last_id, replay->id);
}

static void apply_create(struct replay *replay)
{
    struct broker *broker = replay->broker;
    uint8_t kind = input_u8(&replay->in);
    uint64_t taken_at = input_varint(&replay->in);
    struct input description = input_of(input_bytes(&replay->in, input_le32(&replay->in)));
    if (!require(replay, input_ok(&replay->in) && kind < count_of(object_types) && object_types[kind] &&
                             replay->id && !map_find_number(&broker->objects.by_id, replay->id)))
        return;
    apply_last_id(replay);
    struct object *object = object_types[kind]->restore(broker, &description);
    if (object) {
        object_register(broker, object, replay->id);
        object->taken_at = taken_at;
    }
    require(replay, input_ok(&description));
}

static void apply_update(struct replay *replay)
{
    uint8_t kind = input_u8(&replay->in);
    struct input description = input_of(input_bytes(&replay->in, input_le32(&replay->in)));
    struct object *object = target(replay, kind);
    if (!object || !require(replay, object->type->update))
        return;
    object->type->update(object, &description);
    require(replay, input_ok(&description));
}

static void apply_delete(struct replay *replay)
{
    struct object *object = map_find_number(&replay->broker->objects.by_id, replay->id);
    if (object)
        object->type->destroy(replay->broker, object);
}

static void apply_message(struct replay *replay)
{
    if (replay->message)
        message_release(replay->message);
    replay->message = message_load(&replay->broker->pool, &replay->in);
}

static void apply_enqueue(struct replay *replay)
{
    place_t place = journal_read_place(&replay->in);
    struct entry entry = {.message = replay->message, .time = read_time(replay), .durable = true};
    struct queue *queue = target_queue(replay);
    if (queue && require(replay, entry.message) && lane_up_to(replay, queue, place))
        queue_append(queue, place, &entry);
}

/* The track of a place, if the reader is to be changed. */
static struct track *target_track(struct replay *replay, struct reader *reader, place_t place)
{
    return reader && require(replay, queue_lane(reader->queue, place_lane(place)))
               ? reader_track(reader, place)
               : NULL;
}

static void apply_settle(struct replay *replay)
{
    place_t first = journal_read_place(&replay->in);
    uint64_t count = place_sequence(input_varint(&replay->in));
    uint64_t bytes = input_varint(&replay->in);
    struct reader *reader = target_reader(replay);
    const struct track *track = target_track(replay, reader, first);
    if (!track)
        return;
    /* A purge covers transient messages too, and their numbers are not used again. */
    if (reader->kind == READER_OF_QUEUE)
        queue_skip_to(reader->queue, place_lane(first), place_sequence(first) + count);
    reader_settle_range(reader, first, count, bytes, bytes);
    queue_wake(reader->queue);
}

static void apply_return(struct replay *replay)
{
    retry_replay(target_reader(replay), &replay->in);
}

static void apply_mark(struct replay *replay)
{
    place_t place = journal_read_place(&replay->in);
    struct track *track = target_track(replay, target_reader(replay), place);
    if (track)
        track->mark.value = place_sequence(place);
}

static void apply_delay(struct replay *replay)
{
    int64_t due = read_time(replay);
    struct queue *queue = target_queue(replay);
    if (queue && require(replay, replay->message))
        delay_replay_add(queue, replay->message, due);
}

static void apply_release(struct replay *replay)
{
    delay_replay_release(target_queue(replay), &replay->in);
}

static void apply_cancel(struct replay *replay)
{
    delay_replay_cancel(target_queue(replay), &replay->in);
}

static void apply_drop_delayed(struct replay *replay)
{
    struct queue *queue = target_queue(replay);
    if (queue)
        delay_free(queue);
}

static void apply_put_row(struct replay *replay)
{
    table_replay_put(target_table(replay), &replay->in);
}

static void apply_delete_row(struct replay *replay)
{
    table_replay_delete(target_table(replay), &replay->in);
}

/* In a checkpoint an operation follows its object, so that is there. */
static struct queue *saved_queue(struct replay *replay)
{
    struct queue *queue = target_queue(replay);
    return require(replay, queue && !replay->position) ? queue : NULL;
}

static void apply_page(struct replay *replay)
{
    uint64_t index = input_varint(&replay->in);
    struct queue *queue = saved_queue(replay);
    struct lane *lane = !queue                      ? NULL
                        : index == LANE_OF_LAST_RUN ? delay_last_run(queue)
                                                    : queue_lane(queue, index);
    struct page *page = require(replay, lane) ? page_restore(lane, &replay->in) : NULL;
    if (!page)
        return;
    if (index != LANE_OF_LAST_RUN) {
        queue_skip_to(queue, index, page->first);
        expiry_expect(queue, min_i64(page->expires, time_after(page->earliest, queue->settings.message_ttl)));
    }
    lane_append_page(lane, page);
}

static void apply_lane(struct replay *replay)
{
    place_t end = journal_read_place(&replay->in);
    uint64_t bytes = input_varint(&replay->in);
    struct queue *queue = saved_queue(replay);
    struct lane *lane = queue ? lane_up_to(replay, queue, end) : NULL;
    if (lane)
        lane->bytes = lane->durable_bytes = bytes;
}

static void apply_run(struct replay *replay)
{
    struct queue *queue = saved_queue(replay);
    if (queue)
        delay_replay_run(queue);
}

static void apply_delayed_total(struct replay *replay)
{
    delay_replay_total(saved_queue(replay), &replay->in);
}

static void (*const appliers[])(struct replay *replay) = {
    [OP_EPOCH] = apply_epoch,     [OP_LAST_ID] = apply_last_id,
    [OP_CREATE] = apply_create,   [OP_DELETE] = apply_delete,
    [OP_MESSAGE] = apply_message, [OP_ENQUEUE] = apply_enqueue,
    [OP_SETTLE] = apply_settle,   [OP_RETURN] = apply_return,
    [OP_MARK] = apply_mark,       [OP_DELAY] = apply_delay,
    [OP_RELEASE] = apply_release, [OP_DROP_DELAYED] = apply_drop_delayed,
    [OP_PUT_ROW] = apply_put_row, [OP_DELETE_ROW] = apply_delete_row,
    [OP_PAGE] = apply_page,       [OP_LANE] = apply_lane,
    [OP_RUN] = apply_run,         [OP_DELAYED_TOTAL] = apply_delayed_total,
    [OP_UPDATE] = apply_update,   [OP_CANCEL] = apply_cancel,
};

uint8_t replay_operation(struct replay *replay)
{
    uint8_t operation = input_u8(&replay->in);
    if (operation != OP_MESSAGE)
        replay->id = input_varint(&replay->in);
    if (require(replay, input_ok(&replay->in) && operation < count_of(appliers) && appliers[operation]))
        appliers[operation](replay);
    return operation;
}

void replay_end(struct replay *replay)
{
    if (replay->message)
        message_release(replay->message);
}

bool replay_operations(struct broker *broker, struct slice record, uint64_t position, struct error *error)
{
    struct replay replay = {.broker = broker, .in = input_of(record), .position = position};
    uint8_t operation = 0;
    while (replay.in.left)
        operation = replay_operation(&replay);
    replay_end(&replay);
    return input_ok(&replay.in) ||
           error_set(error, ERROR_DAMAGED, "an operation of type %u makes no sense", operation);
}

void replay_spill(struct broker *broker)
{
    cache_fit_awake(broker);
    if (broker->store.segments.unwritten_bytes >= broker->store.options.write_backlog / 2)
        broker->store.disk->ops->drain(broker->store.disk);
}

/* Nothing is spilled during the checkpoint: the segments' numbers are not all known. */
bool replay_record(void *context, struct slice record, uint64_t position, struct error *error)
{
    if (!replay_operations(context, record, position, error))
        return false;
    if (position)
        replay_spill(context);
    return true;
}
