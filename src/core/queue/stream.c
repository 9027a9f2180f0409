#include "core/queue/stream.h"

#include "core/queue/group.h"

enum {
    GROUP_NAME_MAX = 255,
    /* A page on disk that was filled this quickly is not read back to find which part of it is too old. */
    PAGE_AGE_SLACK_MS = 1000,
    RETENTION_PAUSE_MS = 100,
};

struct start {
    uint64_t sequence;
    int64_t not_before;
};

static struct start start_at_time(const struct lane *lane, int64_t time)
{
    for (size_t i = 0; i < lane->pages.count; i++) {
        const struct page *page = ring_at(&lane->pages, i);
        if (page->latest >= time)
            return (struct start){page->first, time};
    }
    return (struct start){.sequence = lane->end};
}

static bool find_start(const struct queue *queue, const struct field *offset, struct start *start,
                       struct error *error)
{
    const struct lane *lane = queue->lanes[0];
    struct slice word = offset->kind == FIELD_TEXT ? offset->bytes : (struct slice){0};
    int64_t number;
    if (slice_is(word, "first"))
        *start = (struct start){0};
    else if (slice_is(word, "last"))
        *start = (struct start){.sequence = lane->end - (lane->count > 0)};
    else if (slice_is(word, "next"))
        *start = (struct start){.sequence = lane->end};
    else if (offset->kind == FIELD_TIME)
        *start = start_at_time(lane, min_i64(max_i64(offset->integer, 0), NEVER / 1000) * 1000);
    else if (field_to_integer(offset, &number))
        *start = (struct start){.sequence = min_u64((uint64_t)max_i64(number, 0), lane->end)};
    else if (argument_to_age(offset, &number))
        *start = start_at_time(lane, broker_now(queue->broker) - number);
    else
        return argument_refuse(offset, "first, last, next, an offset, a timestamp or an age such as \"1h\"",
                               error);
    return true;
}

static struct reader *create(struct queue *queue, struct slice name, int64_t not_before)
{
    struct reader *reader = memory_alloc(sizeof *reader);
    reader_init(reader, queue, name.length ? READER_GROUP : READER_PRIVATE);
    reader_add_track(reader, 0, queue->lanes[0]);
    reader->object.type = &reader_object_type;
    reader->name = slice_copy(name);
    reader->not_before = not_before;
    list_append(&queue->stream_readers, &reader->link);
    return reader;
}

struct reader *stream_open_reader(struct queue *queue, struct slice arguments, struct error *error)
{
    struct field group = {0};
    bool is_member = fields_find(arguments, SLICE("x-stream-group"), &group);
    if (is_member &&
        (group.kind != FIELD_TEXT || !group.bytes.length || group.bytes.length > GROUP_NAME_MAX)) {
        argument_refuse(&group, "a name of 1 to 255 bytes", error);
        return NULL;
    }
    struct start start = {.sequence = is_member ? 0 : queue->lanes[0]->end};
    struct field offset;
    if (fields_find(arguments, SLICE("x-stream-offset"), &offset) &&
        !find_start(queue, &offset, &start, error))
        return NULL;

    size_t groups = 0;
    list_each (reader, &queue->stream_readers, struct reader, link) {
        if (is_member && slice_equal(reader->name, group.bytes))
            return reader;
        groups += reader->kind == READER_GROUP;
    }
    if (is_member && groups >= STREAM_GROUPS_MAX) {
        error_format(error, ERROR_LIMIT, "a stream may have at most %d groups", STREAM_GROUPS_MAX);
        return NULL;
    }
    struct reader *reader = create(queue, is_member ? group.bytes : (struct slice){0}, start.not_before);
    uint64_t skipped = max_u64(start.sequence, lane_next(queue->lanes[0], 0));
    reader_settle_range(reader, 0, skipped, 0, 0);
    if (is_member) {
        object_persist(queue->broker, &reader->object);
        journal_settle(&queue->broker->journal, reader->object.id, 0, skipped, 0);
    }
    return reader;
}

void stream_close_reader(struct reader *reader)
{
    object_forget(reader->queue->broker, &reader->object);
    link_remove(&reader->link);
    reader_free(reader);
    slice_free(&reader->name);
    free(reader);
}

/* What retention is about to drop: the messages before `end`. */
struct cut {
    uint64_t end, count, bytes;
    uint64_t aged; /* how many of them for their age */
};

static bool is_too_much(const struct queue *queue, const struct cut *cut, uint64_t count, uint64_t bytes)
{
    const struct lane *lane = queue->lanes[0];
    return lane->count - cut->count - count > (uint64_t)queue->settings.max_length ||
           lane->bytes - cut->bytes - bytes > (uint64_t)queue->settings.max_bytes;
}

static void extend_cut(struct cut *cut, uint64_t end, uint64_t count, uint64_t bytes, bool is_aged)
{
    cut->end = end;
    cut->count += count;
    cut->bytes += bytes;
    cut->aged += is_aged ? count : 0;
}

/* Both return whether the whole page goes. */
static bool cut_in_memory(struct queue *queue, const struct page *page, int64_t oldest, struct cut *cut)
{
    page_each (index, page) {
        const struct entry *entry = &page->entries[index];
        if (entry->time >= oldest && !is_too_much(queue, cut, 0, 0)) {
            queue_wake_at(queue, time_after(entry->time + RETENTION_PAUSE_MS, queue->settings.max_age));
            return false;
        }
        extend_cut(cut, page->first + index + 1, 1, entry->message->body_length, entry->time < oldest);
    }
    return true;
}

static bool cut_on_disk(struct queue *queue, struct page *page, int64_t oldest, struct cut *cut)
{
    bool is_known = page->body_bytes != PAGE_BYTES_UNKNOWN;
    if (is_known && (page->latest < oldest || is_too_much(queue, cut, page->count, page->body_bytes))) {
        extend_cut(cut, page->first + page->span, page->count, page->body_bytes, page->latest < oldest);
        return true;
    }
    bool is_slow = page->latest - page->earliest > PAGE_AGE_SLACK_MS;
    int64_t deciding = is_slow ? page->earliest : page->latest;
    bool is_small = queue->lanes[0]->pages.count <= 2;
    if (deciding < oldest || ((!is_known || is_small) && is_too_much(queue, cut, 0, 0)))
        page_load(page);
    else
        queue_wake_at(queue, time_after(deciding + 1, queue->settings.max_age));
    return false;
}

void stream_retain(struct queue *queue)
{
    struct lane *lane = queue->lanes[0];
    int64_t age = queue->settings.max_age;
    int64_t oldest = age == UNLIMITED ? INT64_MIN : broker_now(queue->broker) - age;
    struct cut cut = {0};
    for (size_t i = 0; i < lane->pages.count; i++) {
        struct page *page = ring_at(&lane->pages, i);
        if (!(page->entries ? cut_in_memory(queue, page, oldest, &cut)
                            : cut_on_disk(queue, page, oldest, &cut)))
            break;
    }
    if (!cut.count)
        return;
    uint64_t first = lane_next(lane, 0);
    journal_settle(&queue->broker->journal, queue->object.id, first, cut.end - first, cut.bytes);
    reader_settle_range(&queue->reader, first, cut.end - first, cut.bytes, cut.bytes);
    queue->counters.dropped[DEATH_EXPIRED] += cut.aged;
    queue->counters.dropped[DEATH_MAX_LENGTH] += cut.count - cut.aged;
    list_each (reader, &queue->stream_readers, struct reader, link)
        group_release_missing(reader);
    queue_wake(queue);
}

static void describe(const struct object *object, struct buffer *out)
{
    const struct reader *reader = container_of(object, struct reader, object);
    buffer_varint(out, reader->queue->object.id);
    buffer_counted(out, reader->name);
    buffer_signed_varint(out, reader->not_before);
}

static struct object *restore(struct broker *broker, struct input *in)
{
    struct object *parent = object_find(broker, input_varint(in), OBJECT_QUEUE);
    struct slice name = input_counted(in);
    int64_t not_before = input_signed_varint(in);
    if (!parent)
        return NULL;
    struct queue *queue = container_of(parent, struct queue, object);
    if (queue->settings.type != QUEUE_STREAM || !name.length)
        input_fail(in);
    return input_ok(in) ? &create(queue, name, not_before)->object : NULL;
}

static void destroy(UNUSED struct broker *broker, struct object *object)
{
    stream_close_reader(container_of(object, struct reader, object));
}

static bool save(struct object *object, struct journal *out)
{
    reader_save(container_of(object, struct reader, object), out);
    return true;
}

const struct object_type reader_object_type = {OBJECT_READER, describe, restore, destroy, save, NULL};
