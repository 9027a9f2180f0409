/* Each operation is looked at before it is replayed, once a record has been lost. What it shows of the lost
 * ones is told, and what it needs of them is made up. */
#include <inttypes.h>

#include "core/journal/replay.h"
#include "core/repair/repair.h"

/* Places from `first` up to `end` that lost records filled, and that nothing has settled since. */
struct gap {
    place_t first, end;
};

struct gaps {
    uint64_t queue;
    ARRAY_OF(struct gap) open;
    uint64_t losses;                        /* as the repair counted them when `resumed` was cleared */
    uint64_t resumed[(UINT8_MAX + 1) / 64]; /* lanes that have had a message since the last loss */
    bool is_stand_in;
};

static const char *const kind_names[] = {
    [OBJECT_VHOST] = "a vhost",
    [OBJECT_EXCHANGE] = "an exchange",
    [OBJECT_QUEUE] = "a queue",
    [OBJECT_BINDING] = "a binding",
    [OBJECT_READER] = "a stream's group",
    [OBJECT_TABLE] = "a table",
    [OBJECT_USER] = "a user",
    [OBJECT_PERMISSION] = "a permission",
    [OBJECT_POLICY] = "a policy",
    [OBJECT_OVERRIDE] = "a change to a queue's settings",
    [OBJECT_PARAMETER] = "a parameter",
};

static bool is_unknown(const struct repair *repair, uint64_t id)
{
    return id && !map_find_number(&repair->broker.objects.by_id, id);
}

static struct queue *find_queue(const struct repair *repair, uint64_t id)
{
    struct object *object = object_find(&repair->broker, id, OBJECT_QUEUE);
    return object ? container_of(object, struct queue, object) : NULL;
}

static struct gaps *gaps_of(struct repair *repair, const struct queue *queue)
{
    struct gaps *gaps = map_find_number(&repair->gaps, queue->object.id);
    if (!gaps) {
        gaps = memory_new(struct gaps);
        gaps->queue = queue->object.id;
        map_add_number(&repair->gaps, gaps->queue, gaps);
    }
    if (gaps->losses != repair->losses)
        memset(gaps->resumed, 0, sizeof gaps->resumed);
    gaps->losses = repair->losses;
    return gaps;
}

/* The lane had come at least as far as `place`. Later gaps are only those of transient messages. */
static void reach(struct repair *repair, struct queue *queue, place_t place)
{
    size_t index = place_lane(place);
    const struct lane *lane = queue_lane(queue, index);
    if (!lane || place_sequence(place) <= lane->end)
        return;
    struct gaps *gaps = gaps_of(repair, queue);
    if (!bits_get(gaps->resumed, index) && !gaps->is_stand_in)
        array_push(&gaps->open, (struct gap){place_of(index, lane->end), place});
    queue_skip_to(queue, index, place_sequence(place));
}

static void close_gaps(struct gaps *gaps, place_t first, place_t end)
{
    for (size_t i = 0, count = gaps->open.count; i < count; i++) {
        struct gap *gap = &gaps->open.items[i], whole = *gap;
        if (end <= gap->first || first >= gap->end)
            continue;
        if (first <= gap->first) {
            gap->first = min_u64(end, gap->end);
            continue;
        }
        gap->end = first;
        if (end < whole.end)
            array_push(&gaps->open, (struct gap){end, whole.end});
    }
}

static struct queue *queue_for_message(struct repair *repair, uint64_t id)
{
    if (!is_unknown(repair, id))
        return find_queue(repair, id);
    struct queue *queue = stand_in_queue(repair, id);
    if (queue)
        gaps_of(repair, queue)->is_stand_in = true;
    return queue;
}

static void before_enqueue(struct repair *repair, uint64_t id, struct input *in)
{
    struct queue *queue = queue_for_message(repair, id);
    place_t place = journal_read_place(in);
    if (!queue)
        return;
    reach(repair, queue, place);
    bits_set(gaps_of(repair, queue)->resumed, place_lane(place));
}

/* If a stream used the numbers of its lost messages again, its groups would skip the new ones. */
static void before_settle_or_return(struct repair *repair, uint8_t operation, uint64_t id, struct input *in)
{
    struct object *group = object_find(&repair->broker, id, OBJECT_READER);
    struct queue *queue = group ? container_of(group, struct reader, object)->queue : find_queue(repair, id);
    place_t first = journal_read_place(in);
    place_t end = first + (operation == OP_SETTLE ? place_sequence(input_varint(in)) : 1);
    if (!queue || place_lane(end) != place_lane(first))
        return;
    reach(repair, queue, end);
    if (operation == OP_SETTLE && !group)
        close_gaps(gaps_of(repair, queue), first, end);
}

static void before_create(struct repair *repair, struct input *in)
{
    uint8_t kind = input_u8(in);
    input_varint(in);
    input_le32(in);
    if (kind != OBJECT_QUEUE && kind != OBJECT_EXCHANGE)
        return;
    uint64_t vhost_id = input_varint(in);
    if (is_unknown(repair, vhost_id))
        stand_in_vhost(repair, vhost_id);
    struct object *vhost = object_find(&repair->broker, vhost_id, OBJECT_VHOST);
    struct queue *older = vhost && kind == OBJECT_QUEUE
                              ? queue_find(container_of(vhost, struct vhost, object), input_counted(in))
                              : NULL;
    /* A lost record deleted it. */
    if (older)
        older->object.type->destroy(&repair->broker, &older->object);
}

static void before_row(struct repair *repair, uint64_t id)
{
    if (!is_unknown(repair, id) || map_find_number(&repair->homeless, id))
        return;
    map_add_number(&repair->homeless, id, repair);
    repair_say(repair, "the rows of table %" PRIu64 " are left out, since the table is lost", id);
}

static void prepare(struct repair *repair, uint8_t operation, uint64_t id, struct input in)
{
    if (operation == OP_CREATE)
        before_create(repair, &in);
    else if (operation == OP_ENQUEUE)
        before_enqueue(repair, id, &in);
    else if (operation == OP_DELAY)
        queue_for_message(repair, id);
    else if (operation == OP_SETTLE || operation == OP_RETURN)
        before_settle_or_return(repair, operation, id, &in);
    else if (operation == OP_PUT_ROW)
        before_row(repair, id);
}

/* A description has a length, so the record can go on behind one that was refused. */
static void after_create(struct repair *repair, struct replay *replay, struct input fields)
{
    uint8_t kind = input_u8(&fields);
    input_varint(&fields);
    input_bytes(&fields, input_le32(&fields));
    if (!input_ok(&fields) || kind >= count_of(kind_names) || !kind_names[kind])
        return;
    if (!input_ok(&replay->in) || (repair->losses && is_unknown(repair, replay->id)))
        repair_say(repair, "%s (object %" PRIu64 ") is left out, since %s", kind_names[kind], replay->id,
                   input_ok(&replay->in) ? "what it belongs to is lost"
                                         : "an older one has its name, whose deletion is lost");
    replay->in = fields;
}

void mend_record(struct repair *repair, struct slice record, uint64_t position)
{
    struct replay replay = {.broker = &repair->broker, .in = input_of(record), .position = position};
    while (replay.in.left) {
        struct input fields = replay.in;
        uint8_t operation = input_u8(&fields);
        uint64_t id = input_varint(&fields);
        if (repair->losses)
            prepare(repair, operation, id, fields);
        replay_operation(&replay);
        if (operation == OP_CREATE)
            after_create(repair, &replay, fields);
        if (!input_ok(&replay.in)) {
            repair->losses++;
            repair_say(
                repair, "an operation of type %u makes no sense; the rest of %s %" PRIu64 " is left out",
                operation, position ? "log record" : "a piece of the checkpoint before position", position);
        }
    }
    replay_end(&replay);
    if (position)
        replay_spill(&repair->broker);
}

static void tell_gaps(struct repair *repair, const struct queue *queue, const struct gaps *gaps)
{
    if (gaps->is_stand_in)
        repair_say(repair, "the name and the settings of a queue are lost; %s has its later messages",
                   repair_title(queue).text);
    for (size_t i = 0; i < gaps->open.count; i++) {
        struct gap gap = gaps->open.items[i];
        /* The others may have been transient, and gone in any case. */
        bool is_exact = queue->settings.type != QUEUE_CLASSIC;
        if (gap.first < gap.end)
            repair_lose_messages(repair, queue, gap.first, gap.end, gap.end - gap.first,
                                 is_exact ? "" : ", if persistent");
    }
}

void mend_finish(struct repair *repair)
{
    list_each (queue, &repair->broker.objects.by_age, struct queue, object.link) {
        const struct gaps *gaps = map_find_number(&repair->gaps, queue->object.id);
        if (gaps)
            tell_gaps(repair, queue, gaps);
    }
    struct gaps *gaps;
    map_each (gaps, &repair->gaps) {
        free(gaps->open.items);
        free(gaps);
    }
    map_free(&repair->gaps);
    map_free(&repair->homeless);
}
