/* A page is a stretch of one lane, and the unit in which messages go to disk and come back.
 * It is in memory, on disk, or both. What it knows without its entries is enough to count, skip and remove
 * messages, so that none of those waits for the disk. */
#pragma once

#include "base/bits.h"
#include "core/message/message.h"
#include "store/segment.h"

enum { PAGE_SPAN_MAX = 4096 };

#define PAGE_BYTES_UNKNOWN UINT64_MAX

/* A message in one queue. */
struct entry {
    struct message *message; /* NULL once it is gone */
    int64_t time;            /* of its arrival; in a run of delayed messages, when it is due */
    uint64_t position : 63;  /* it may be delivered once this is durable */
    uint64_t durable : 1;
};

struct page {
    uint64_t first; /* sequence number; the first member, for ring_count_up_to */
    struct lane *lane;
    uint32_t span;  /* of sequence numbers */
    uint32_t count; /* of messages that are left */
    uint32_t head;  /* every entry before this one is gone */
    uint32_t capacity;
    uint64_t *gone;        /* a bit for each entry that went out of order; NULL if none has */
    struct entry *entries; /* NULL while it is only on disk */
    uint64_t memory;
    uint64_t body_bytes; /* unknown after a removal on disk, until it is loaded */
    int64_t earliest, latest;
    int64_t expires;  /* no message's own expiration comes before this */
    struct link link; /* in its lane's `read` or `unread`, while it is in memory and is to stay there */
    bool is_read;
    uint32_t wanted_in; /* the last run of its queue that asked for it */

    struct extent extent;
    struct transfer *transfer;
    uint64_t stored_size;
    uint32_t stored_count;
    uint32_t stored_transient; /* how many of those recovery drops */
    uint64_t *transient;       /* which ones, if it is neither none nor all */
    uint64_t stored_position;  /* covers every stored entry */
};

static inline bool page_is_writing(const struct page *page)
{
    return page->transfer && page->entries;
}

static inline bool page_is_stored(const struct page *page)
{
    return page->extent.segment && !page_is_writing(page);
}

/* The index of the first message from `index` on, or the span. */
static inline uint32_t page_next(const struct page *page, uint64_t index)
{
    index = max_u64(index, page->head);
    return (uint32_t)(page->gone ? bits_find(page->gone, index, page->span, false)
                                 : min_u64(index, page->span));
}

#define page_each(index, page)                                                                               \
    for (uint32_t index = page_next(page, 0); index < (page)->span; index = page_next(page, index + 1))

/* A page in memory is mostly gone through in order, long enough after it was filled to have left the
 * processor's cache. This asks for a message that will soon be wanted, or its first `lines` of 64 bytes. */
static inline void page_look_ahead(const struct page *page, uint64_t index, size_t lines)
{
    enum { DISTANCE = 6 };
    if (index + DISTANCE >= page->span)
        return;
    uintptr_t address = (uintptr_t)page->entries[index + DISTANCE].message;
    for (size_t i = 0; i < lines; i++)
        __builtin_prefetch(
            (const void *)(address + 64 * i)); // NOLINT(performance-no-int-to-ptr): may be NULL
}

/* When the message's own expiration property says that it is too old, or NEVER. */
static inline int64_t entry_expiry(const struct entry *entry)
{
    if (likely(!(entry->message->flags & MESSAGE_EXPIRES)))
        return NEVER;
    return time_after(entry->time, message_time_to_live(entry->message));
}

struct page *page_create(struct lane *lane, uint64_t first);

/* It must be out of its lane's ring. */
void page_free(struct page *page);

/* Takes a reference. `index` is not below the span; what lies between is gone. */
void page_append(struct page *page, uint32_t index, const struct entry *entry);

/* The entry must be there. */
void page_remove(struct page *page, uint32_t index);

/* Frees its memory: at once if it is on disk, or else when it has been written. */
void page_evict(struct page *page);

/* Begins to read it back, if it is not in memory. Its queue is woken when it is. */
void page_load(struct page *page);

/* Notes that it is in use, which keeps it in memory longest. */
void page_touch(struct page *page);

/* For a page in memory: gives up its copy on disk. */
void page_unstore(struct page *page);

/* Reads the next entry of a page's record and returns its index. `entry` must be the one before it, or
 * zeroed. Its message is the caller's to release, and NULL if the record makes no sense. */
uint64_t page_read_entry(struct pool *pool, struct input *in, struct entry *entry);

/* The fields of OP_PAGE, for a page that is stored and has durable messages. */
bool page_has_durable(const struct page *page);
void page_describe(const struct page *page, struct buffer *out);

/* NULL if `in` has failed. */
struct page *page_restore(struct lane *lane, struct input *in);
