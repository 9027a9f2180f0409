/* A page's record in a segment:
 *
 *     varint first, and for each message:
 *     varint index * 2 + durable, signed varint time since the last entry's, the stored message
 */
#include "core/queue/page.h"

#include "core/queue/queue.h"

enum { BITMAP_SIZE = PAGE_SPAN_MAX / 8 };

static struct broker *broker_of(const struct page *page)
{
    return page->lane->queue->broker;
}

static void add_memory(struct page *page, uint64_t bytes)
{
    page->memory += bytes;
    if (likely(link_in_list(&page->link)))
        page->lane->memory += bytes;
}

/* Counts the page's memory as its lane's, until `leave`. */
static void stay(struct page *page, bool is_read)
{
    page->is_read = is_read;
    list_append(is_read ? &page->lane->read : &page->lane->unread, &page->link);
    page->lane->memory += page->memory;
}

static void leave(struct page *page)
{
    if (page->lane->current == page)
        page->lane->current = NULL;
    if (link_in_list(&page->link))
        page->lane->memory -= page->memory;
    link_remove(&page->link);
}

static struct page *allocate(struct lane *lane, uint64_t first)
{
    struct page *page = memory_alloc(sizeof *page);
    *page =
        (struct page){.first = first, .lane = lane, .earliest = NEVER, .latest = INT64_MIN, .expires = NEVER};
    return page;
}

APART static void reserve_entries(struct page *page, uint32_t capacity)
{
    struct pool *pool = &broker_of(page)->pool;
    size_t old_size = page->capacity * sizeof(struct entry);
    size_t size = capacity * sizeof(struct entry);
    page->entries = page->entries ? pool_resize(pool, page->entries, old_size, size) : pool_alloc(pool, size);
    page->capacity = capacity;
    add_memory(page, size - old_size);
}

APART struct page *page_create(struct lane *lane, uint64_t first)
{
    struct page *page = allocate(lane, first);
    stay(page, false);
    reserve_entries(page, (uint32_t)max_u64(lane->last_span, 1));
    return page;
}

static void drop_entries(struct page *page)
{
    leave(page);
    if (!page->entries)
        return;
    page_each (index, page) {
        page_look_ahead(page, index, 1);
        if (page->entries[index].message)
            message_release(page->entries[index].message);
    }
    pool_free(&broker_of(page)->pool, page->entries, page->capacity * sizeof(struct entry));
    page->entries = NULL;
    page->memory = page->capacity = 0;
}

void page_unstore(struct page *page)
{
    extent_release(&page->extent);
    free(page->transient);
    page->transient = NULL;
}

void page_free(struct page *page)
{
    page->lane->queue->pages_writing -= page_is_writing(page);
    page->lane->queue->pages_loading -= page->transfer && !page->entries;
    if (page->transfer)
        transfer_abandon(page->transfer);
    if (page->extent.segment)
        rescue_consider(broker_of(page));
    drop_entries(page);
    page_unstore(page);
    free(page->gone);
    free(page);
}

APART static void mark_gone(struct page *page, uint32_t index)
{
    if (!page->gone)
        page->gone = memory_zeroed(BITMAP_SIZE);
    bits_set(page->gone, index);
}

void page_append(struct page *page, uint32_t index, const struct entry *entry)
{
    if (unlikely(index >= page->capacity))
        reserve_entries(page, (uint32_t)min_u64((uint64_t)index * 2, PAGE_SPAN_MAX));
    for (; unlikely(page->span < index); page->span++)
        mark_gone(page, page->span);
    page->entries[page->span++] = *entry;
    page->count++;
    page->body_bytes += entry->message->body_length;
    page->earliest = min_i64(page->earliest, entry->time);
    page->latest = max_i64(page->latest, entry->time);
    page->expires = min_i64(page->expires, entry_expiry(entry));
    add_memory(page, message_retain(entry->message)->size);
}

void page_remove(struct page *page, uint32_t index)
{
    if (likely(index == page->head))
        page->head = page_next(page, index + 1);
    else
        mark_gone(page, index);
    page->count--;
    if (!page->entries) {
        page->body_bytes = PAGE_BYTES_UNKNOWN;
    } else {
        struct message *message = page->entries[index].message;
        page_look_ahead(page, index, 1);
        page->entries[index].message = NULL;
        page->body_bytes -= message->body_length;
        add_memory(page, -(uint64_t)message->size);
        message_release(message);
    }
    if (page->extent.segment)
        rescue_consider(broker_of(page));
}

void page_touch(struct page *page)
{
    /* A reader that meets a page which never left memory has caught up with the disk. */
    if (!page->is_read && link_in_list(&page->link))
        page->lane->backlogged = false;
    leave(page);
    stay(page, true);
}

static void note_transient(struct page *page)
{
    page->stored_transient = 0;
    page_each (index, page)
        page->stored_transient += !page->entries[index].durable;
    if (page->stored_transient == 0 || page->stored_transient == page->count)
        return;
    page->transient = memory_zeroed(BITMAP_SIZE);
    page_each (index, page) {
        if (!page->entries[index].durable)
            bits_set(page->transient, index);
    }
}

static struct buffer encode(struct page *page)
{
    struct buffer record = {0};
    buffer_reserve(&record, page->memory);
    buffer_varint(&record, page->first);
    int64_t time = 0;
    page_each (index, page) {
        const struct entry *entry = &page->entries[index];
        page_look_ahead(page, index, 3);
        buffer_varint(&record, (uint64_t)index << 1 | entry->durable);
        buffer_signed_varint(&record, entry->time - time);
        message_store(entry->message, &record);
        time = entry->time;
        page->stored_position = max_u64(page->stored_position, entry->position);
    }
    return record;
}

static void written(void *context, UNUSED struct slice record, const struct error *error)
{
    struct page *page = context;
    bool wanted = link_in_list(&page->link);
    page->transfer = NULL;
    page->lane->queue->pages_writing--;
    if (error) {
        page_unstore(page);
        if (!wanted)
            stay(page, false);
    } else if (!wanted) {
        drop_entries(page);
    }
    queue_wake(page->lane->queue);
}

void page_evict(struct page *page)
{
    leave(page);
    if (page->transfer)
        return;
    if (page->extent.segment) {
        drop_entries(page);
        return;
    }
    struct buffer record = encode(page);
    note_transient(page);
    page->stored_size = record.length;
    page->stored_count = page->count;
    page->lane->queue->pages_writing++;
    page->transfer =
        segment_write(&broker_of(page)->store, &page->lane->segment, &page->extent, record, written, page);
}

uint64_t page_read_entry(struct pool *pool, struct input *in, struct entry *entry)
{
    uint64_t label = input_varint(in);
    entry->durable = label & 1;
    entry->time = (int64_t)((uint64_t)entry->time + (uint64_t)input_signed_varint(in));
    entry->message = message_load(pool, in);
    return label >> 1;
}

static bool decode(struct page *page, struct slice record)
{
    struct input in = input_of(record);
    reserve_entries(page, page->span);
    memset(page->entries, 0, page->span * sizeof(struct entry));
    if (input_varint(&in) != page->first)
        return false;
    uint32_t count = 0;
    uint64_t body_bytes = 0;
    for (struct entry entry = {.position = page->stored_position}; in.left;) {
        uint64_t index = page_read_entry(&broker_of(page)->pool, &in, &entry);
        struct message *message = entry.message;
        if (!message)
            return false;
        if (index >= page->span || page_next(page, index) != index || page->entries[index].message) {
            message_release(message);
            continue;
        }
        page->entries[index] = entry;
        page->memory += message->size;
        body_bytes += message->body_length;
        count++;
    }
    page->body_bytes = body_bytes;
    return count == page->count;
}

static void loaded(void *context, struct slice record, const struct error *error)
{
    static const struct error mismatch = {ERROR_DAMAGED,
                                          "a page on disk does not hold the messages that it should"};
    struct page *page = context;
    struct queue *queue = page->lane->queue;
    page->transfer = NULL;
    queue->pages_loading--;
    if (error || !decode(page, record)) {
        drop_entries(page);
        queue_note_unreadable(queue, error ? error : &mismatch);
        return;
    }
    stay(page, true);
    expiry_expect(queue, page->expires);
    queue_wake(queue);
}

void page_load(struct page *page)
{
    struct queue *queue = page->lane->queue;
    page->wanted_in = queue->runs;
    if (page->entries || page->transfer || !queue_may_read(queue))
        return;
    queue->pages_loading++;
    page->transfer = segment_read(&page->extent, loaded, page);
}

static bool survives_restart(const struct page *page, uint32_t index)
{
    return page_next(page, index) == index && !(page->transient && bits_get(page->transient, index));
}

bool page_has_durable(const struct page *page)
{
    if (!page->transient)
        return page->stored_transient == 0;
    page_each (index, page) {
        if (survives_restart(page, index))
            return true;
    }
    return false;
}

void page_describe(const struct page *page, struct buffer *out)
{
    buffer_varint(out, page->first);
    buffer_varint(out, page->span);
    buffer_varint(out, page->head);
    buffer_varint(out, page->extent.segment->number);
    buffer_varint(out, page->extent.offset);
    buffer_varint(out, page->stored_size);
    buffer_varint(out, page->stored_count);
    buffer_varint(out, page->transient ? PAGE_BYTES_UNKNOWN : page->body_bytes);
    buffer_signed_varint(out, page->earliest);
    buffer_signed_varint(out, page->latest);
    buffer_signed_varint(out, page->expires == NEVER ? 0 : page->expires);
    size_t words = page->gone || page->transient ? bits_words(page->span) : 0;
    buffer_varint(out, words);
    for (size_t i = 0; i < words; i++)
        buffer_le64(out, (page->gone ? page->gone[i] : 0) | (page->transient ? page->transient[i] : 0));
}

struct page *page_restore(struct lane *lane, struct input *in)
{
    struct page *page = allocate(lane, input_varint(in));
    page->span = (uint32_t)min_u64(input_varint(in), PAGE_SPAN_MAX);
    page->head = (uint32_t)input_varint(in);
    uint64_t segment = input_varint(in);
    uint64_t offset = input_varint(in);
    page->stored_size = input_varint(in);
    page->stored_count = (uint32_t)input_varint(in);
    page->body_bytes = input_varint(in);
    page->earliest = input_signed_varint(in);
    page->latest = input_signed_varint(in);
    int64_t expires = input_signed_varint(in);
    page->expires = expires ? expires : NEVER;
    size_t words = min_u64(input_varint(in), bits_words(PAGE_SPAN_MAX));
    page->gone = words ? memory_zeroed(BITMAP_SIZE) : NULL;
    for (size_t i = 0; i < words; i++)
        page->gone[i] = input_le64(in);

    page->head = page_next(page, 0);
    page->count = page->span - page->head;
    for (uint32_t index = page->head; page->gone && index < page->span; index++)
        page->count -= bits_get(page->gone, index);
    if (!input_ok(in) || page->count == 0 || page->count > page->stored_count || page->first < lane->end) {
        input_fail(in);
        page_free(page);
        return NULL;
    }
    extent_restore(&broker_of(page)->store, &page->extent, segment, offset, page->stored_size);
    return page;
}
