#include "core/queue/delay.h"

#include "core/queue/tombstone.h"

/* Every run has a page in memory while they are merged, so their pages are small. */
enum { RUN_PAGE_FRACTION = 8 };

/* A message, or a run. A run's key is not above that of its first message, which may be on disk. */
struct waiter {
    struct delay_key key;
    struct message *message;
    struct lane *run;
    bool durable;
};

typedef ARRAY_OF(struct waiter) heap_t;

struct delay {
    heap_t messages, runs;
    uint64_t memory; /* of `messages` */
    uint64_t count, durable_count;
    struct delay_key released; /* after a restart, runs may still have messages up to this one */
    struct lane *last_run;
    struct delay_key last_written; /* to `last_run` */
    struct map tombstones;
    struct delay_view *view;
};

static const struct delay_key lowest_key = {.due = INT64_MIN};

static void heap_push(heap_t *heap, struct waiter waiter)
{
    array_push(heap, waiter);
    size_t index = heap->count - 1;
    for (; index > 0 && delay_precedes(&waiter.key, &heap->items[(index - 1) / 2].key);
         index = (index - 1) / 2)
        heap->items[index] = heap->items[(index - 1) / 2];
    heap->items[index] = waiter;
}

static void heap_replace_top(heap_t *heap, struct waiter waiter)
{
    size_t index = 0;
    for (size_t child; (child = index * 2 + 1) < heap->count; index = child) {
        if (child + 1 < heap->count && delay_precedes(&heap->items[child + 1].key, &heap->items[child].key))
            child++;
        if (!delay_precedes(&heap->items[child].key, &waiter.key))
            break;
        heap->items[index] = heap->items[child];
    }
    heap->items[index] = waiter;
}

static struct waiter heap_pop(heap_t *heap)
{
    struct waiter top = heap->items[0];
    if (--heap->count) {
        heap_replace_top(heap, heap->items[heap->count]);
    } else {
        free(heap->items);
        *heap = (heap_t){0};
    }
    return top;
}

static struct delay *delay_of(struct queue *queue)
{
    if (!queue->delay) {
        queue->delay = memory_new(struct delay);
        queue->delay->released = lowest_key;
    }
    return queue->delay;
}

static void insert(struct queue *queue, struct message *message, int64_t due, bool durable)
{
    struct delay *delay = delay_of(queue);
    heap_push(&delay->messages,
              (struct waiter){delay_key_of(message, due), message_retain(message), NULL, durable});
    delay->memory += message->size + sizeof(struct waiter);
    delay->count++;
    delay->durable_count += durable;
    queue_wake(queue);
}

/* For one that has left the heap. The caller gets its message, which is NULL if it was cancelled. */
static struct waiter unpack(struct delay *delay, struct waiter waiter)
{
    delay->memory -= waiter.message->size + sizeof(struct waiter);
    if (tombstone_take(&delay->tombstones, &waiter.key)) {
        message_release(waiter.message);
        waiter.message = NULL;
    }
    return waiter;
}

static struct waiter take_message(struct delay *delay)
{
    return unpack(delay, heap_pop(&delay->messages));
}

APART void delay_add(struct queue *queue, struct arrival *arrival, int64_t due)
{
    /* The clock may have been set back since the last release, before a restart. */
    due = max_i64(due, delay_of(queue)->released.due + 1);
    bool durable = queue_keeps(queue, arrival);
    if (durable) {
        arrival_log(arrival, &queue->broker->journal);
        journal_delay(&queue->broker->journal, queue->object.id, due);
    }
    insert(queue, arrival->message, due, durable);
}

void delay_put_key(struct buffer *out, const struct delay_key *key)
{
    buffer_signed_varint(out, key->due);
    buffer_varint(out, key->epoch);
    buffer_varint(out, key->serial);
}

struct delay_key delay_read_key(struct input *in)
{
    struct delay_key key;
    key.due = input_signed_varint(in);
    key.epoch = (uint32_t)input_varint(in);
    key.serial = input_varint(in);
    return key;
}

static void note_release(struct delay *delay, struct delay_key key, bool durable)
{
    delay->released = key;
    delay->count--;
    delay->durable_count -= durable;
}

static void release(struct queue *queue, struct waiter waiter)
{
    if (waiter.durable)
        delay_put_key(journal_begin(&queue->broker->journal, OP_RELEASE, queue->object.id), &waiter.key);
    note_release(queue->delay, waiter.key, waiter.durable);
    queue_add(queue, &(struct arrival){.message = waiter.message, .stays_durable = waiter.durable});
}

static void free_run(struct delay *delay, struct lane *run)
{
    if (delay->last_run == run)
        delay->last_run = NULL;
    for (size_t i = 0; delay->view && i < delay->view->runs.count; i++) {
        if (delay->view->runs.items[i].lane == run)
            delay->view->runs.items[i].lane = NULL;
    }
    lane_free(run);
    free(run);
}

/* Makes the top run's key exact or, if it is, releases its first message. False if that is on disk. */
static bool step_top_run(struct queue *queue)
{
    struct delay *delay = queue->delay;
    struct waiter top = delay->runs.items[0];
    if (!top.run->count) {
        free_run(delay, heap_pop(&delay->runs).run);
        return true;
    }
    uint64_t sequence = lane_next(top.run, 0);
    const struct page *page = lane_page(top.run, sequence);
    const struct entry *entry = page->earliest > top.key.due ? NULL : lane_entry(top.run, sequence);
    struct delay_key key =
        entry ? delay_key_of(entry->message, entry->time) : (struct delay_key){.due = page->earliest};
    if (delay_precedes(&top.key, &key)) {
        top.key = key;
        heap_replace_top(&delay->runs, top);
        return true;
    }
    if (!entry)
        return false;
    if (!tombstone_take(&delay->tombstones, &key) && delay_precedes(&delay->released, &key))
        release(queue, (struct waiter){key, entry->message, NULL, entry->durable});
    lane_remove(top.run, sequence, sequence + 1, 0, 0);
    return true;
}

void delay_release(struct queue *queue)
{
    struct delay *delay = queue->delay;
    while (delay->messages.count || delay->runs.count) {
        bool from_run =
            delay->runs.count && (!delay->messages.count ||
                                  !delay_precedes(&delay->messages.items[0].key, &delay->runs.items[0].key));
        int64_t due = (from_run ? delay->runs : delay->messages).items[0].key.due;
        if (due > broker_now(queue->broker)) {
            queue_wake_at(queue, due);
            return;
        }
        if (!queue_may_move(queue) || (from_run && !step_top_run(queue)))
            return;
        struct waiter waiter = from_run ? (struct waiter){0} : take_message(delay);
        if (waiter.message) {
            release(queue, waiter);
            message_release(waiter.message);
        }
    }
}

static void begin_run(struct queue *queue, struct delay_key key)
{
    struct delay *delay = delay_of(queue);
    delay->last_run = memory_alloc(sizeof(struct lane));
    lane_init(delay->last_run, queue, queue->broker->options.page_size / RUN_PAGE_FRACTION, 0);
    heap_push(&delay->runs, (struct waiter){.key = key, .run = delay->last_run});
}

/* Where every message has the same delay, each batch carries on from the last and one run takes them all. */
static void write_run(struct queue *queue)
{
    struct delay *delay = queue->delay;
    if (!delay->last_run || !delay_precedes(&delay->last_written, &delay->messages.items[0].key))
        begin_run(queue, delay->messages.items[0].key);
    struct lane *run = delay->last_run;
    while (delay->messages.count) {
        struct waiter waiter = take_message(delay);
        delay->last_written = waiter.key;
        if (!waiter.message)
            continue;
        lane_append(run, run->end, &(struct entry){waiter.message, waiter.key.due, 0, waiter.durable});
        message_release(waiter.message);
    }
    while (lane_shed(run))
        continue;
}

uint64_t delay_fit(struct queue *queue, uint64_t limit)
{
    struct delay *delay = queue->delay;
    if (delay->memory > limit && segments_writable(&queue->broker->store))
        write_run(queue);
    uint64_t kept = 0;
    for (size_t i = 0; i < delay->runs.count; i++) {
        struct lane *run = delay->runs.items[i].run;
        while (kept + run->memory > 2 * limit && lane_shed(run))
            continue;
        kept += run->memory;
    }
    return delay->memory + kept;
}

uint64_t delay_footprint(const struct queue *queue)
{
    const struct delay *delay = queue->delay;
    uint64_t bytes = delay ? delay->memory : 0;
    for (size_t i = 0; delay && i < delay->runs.count; i++)
        bytes += lane_footprint(delay->runs.items[i].run);
    return bytes;
}

bool delay_open_view(struct queue *queue, struct delay_view *view)
{
    struct delay *delay = delay_of(queue);
    if (delay->view)
        return false;
    *view = (struct delay_view){.queue = queue};
    for (size_t i = 0; i < delay->messages.count; i++) {
        const struct waiter *waiter = &delay->messages.items[i];
        array_push(&view->messages,
                   (struct entry){message_retain(waiter->message), waiter->key.due, 0, waiter->durable});
    }
    for (size_t i = 0; i < delay->runs.count; i++) {
        struct lane *run = delay->runs.items[i].run;
        array_push(&view->runs, (struct run_view){run, run->end});
    }
    delay->view = view;
    return true;
}

static void free_cancelled(struct delay *delay)
{
    heap_t old = delay->messages;
    delay->messages = (heap_t){0};
    for (size_t i = 0; i < old.count; i++) {
        if (tombstone_covers(&delay->tombstones, &old.items[i].key))
            unpack(delay, old.items[i]);
        else
            heap_push(&delay->messages, old.items[i]);
    }
    free(old.items);
}

static void free_view(struct delay *delay)
{
    struct delay_view *view = delay->view;
    for (size_t i = 0; i < view->messages.count; i++)
        message_release(view->messages.items[i].message);
    free(view->messages.items);
    free(view->runs.items);
    *view = (struct delay_view){0};
    delay->view = NULL;
}

void delay_close_view(struct delay_view *view)
{
    struct queue *queue = view->queue;
    if (!queue)
        return;
    free_view(queue->delay);
    if (queue->delay->tombstones.count)
        free_cancelled(queue->delay);
    queue_wake(queue);
}

bool delay_is_waiting(const struct queue *queue, const struct entry *entry)
{
    struct delay_key key = delay_key_of(entry->message, entry->time);
    return delay_precedes(&queue->delay->released, &key) &&
           !tombstone_covers(&queue->delay->tombstones, &key);
}

void delay_cancel(struct queue *queue, const struct entry *entry, struct lane *run, uint64_t sequence)
{
    struct delay *delay = queue->delay;
    struct delay_key key = delay_key_of(entry->message, entry->time);
    delay->count--;
    delay->durable_count -= entry->durable;
    if (entry->durable)
        tombstone_write(&queue->broker->journal, queue->object.id, &key);
    if (run)
        lane_remove(run, sequence, sequence + 1, 0, 0);
    else
        tombstone_add(&delay->tombstones, &key, entry->durable);
}

uint64_t delay_count(const struct queue *queue)
{
    return queue->delay ? queue->delay->count : 0;
}

void delay_set_count(struct queue *queue, uint64_t count)
{
    queue->delay->count = queue->delay->durable_count = count;
}

void delay_free(struct queue *queue)
{
    struct delay *delay = queue->delay;
    if (!delay)
        return;
    tombstone_free_all(&delay->tombstones);
    if (delay->view)
        free_view(delay);
    for (size_t i = 0; i < delay->messages.count; i++)
        message_release(delay->messages.items[i].message);
    for (size_t i = 0; i < delay->runs.count; i++)
        free_run(delay, delay->runs.items[i].run);
    free(delay->messages.items);
    free(delay->runs.items);
    free(delay);
    queue->delay = NULL;
}

uint64_t delay_clear(struct queue *queue)
{
    uint64_t count = delay_count(queue);
    if (queue->delay && object_is_durable(&queue->object)) {
        journal_begin(&queue->broker->journal, OP_DROP_DELAYED, queue->object.id);
        journal_raise_barrier(&queue->broker->journal);
    }
    delay_free(queue);
    return count;
}

void delay_save(struct queue *queue, struct journal *out)
{
    const struct delay *delay = queue->delay;
    if (!delay)
        return;
    for (size_t i = 0; i < delay->messages.count; i++) {
        const struct waiter *waiter = &delay->messages.items[i];
        if (waiter->durable) {
            journal_message(out, waiter->message);
            journal_delay(out, queue->object.id, waiter->key.due);
        }
    }
    for (size_t i = 0; i < delay->runs.count; i++) {
        journal_begin(out, OP_RUN, queue->object.id);
        queue_save_lane(delay->runs.items[i].run, LANE_OF_LAST_RUN, out);
    }
    tombstone_save_all(&delay->tombstones, out, queue->object.id);
    struct buffer *fields = journal_begin(out, OP_DELAYED_TOTAL, queue->object.id);
    buffer_varint(fields, delay->durable_count);
    delay_put_key(fields, &delay->released);
}

void delay_replay_add(struct queue *queue, struct message *message, int64_t due)
{
    insert(queue, message, due, true);
}

static void drop_released(struct delay *delay)
{
    while (delay->messages.count && !delay_precedes(&delay->released, &delay->messages.items[0].key)) {
        struct message *message = take_message(delay).message;
        if (message)
            message_release(message);
    }
}

/* The message may be in a run, which replay does not read. */
void delay_replay_cancel(struct queue *queue, struct input *in)
{
    struct delay_key key = delay_read_key(in);
    if (!queue || !input_ok(in))
        return;
    struct delay *delay = delay_of(queue);
    delay->count--;
    delay->durable_count--;
    tombstone_add(&delay->tombstones, &key, true);
}

void delay_replay_release(struct queue *queue, struct input *in)
{
    struct delay_key key = delay_read_key(in);
    if (!queue || !input_ok(in))
        return;
    note_release(delay_of(queue), key, true);
    drop_released(queue->delay);
}

void delay_replay_total(struct queue *queue, struct input *in)
{
    uint64_t count = input_varint(in);
    struct delay_key key = delay_read_key(in);
    if (!queue || !input_ok(in))
        return;
    struct delay *delay = delay_of(queue);
    delay->count = delay->durable_count = count;
    delay->released = key;
    delay->last_run = NULL;
    drop_released(delay);
}

void delay_replay_run(struct queue *queue)
{
    begin_run(queue, lowest_key);
}

void delay_drop_released_pages(struct queue *queue)
{
    struct delay *delay = queue->delay;
    for (size_t i = 0; i < delay->runs.count; i++) {
        struct lane *run = delay->runs.items[i].run;
        for (const struct page *page;
             (page = ring_first(&run->pages)) && (page->latest < delay->released.due || !delay->count);)
            lane_remove(run, page->first, page->first + page->span, 0, 0);
    }
    while (delay->runs.count && !delay->runs.items[0].run->count)
        free_run(delay, heap_pop(&delay->runs).run);
    if (!delay->runs.count && !delay->messages.count)
        tombstone_free_all(&delay->tombstones);
}

struct lane *delay_last_run(struct queue *queue)
{
    return queue->delay ? queue->delay->last_run : NULL;
}
