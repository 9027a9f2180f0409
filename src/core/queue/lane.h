/* A lane only stores: messages in the order of their sequence numbers, appended at the end and removed from
 * anywhere. It is a row of pages, of which those near its readers and the last one are in memory. */
#pragma once

#include "base/ring.h"
#include "core/queue/page.h"

struct lane {
    struct queue *queue;
    struct ring pages;    /* none is empty */
    struct page *current; /* the one that was last read from, if it is in memory */
    uint64_t end;         /* the next sequence number */
    bool ends_unlogged;   /* a transient message has the last one, so the log does not know the end */
    uint64_t count;
    uint64_t bytes, durable_bytes; /* of bodies */

    struct list read;   /* pages in memory that a reader has asked for, the least recent first */
    struct list unread; /* the other pages in memory, the oldest first */
    uint64_t memory;    /* of both */
    bool backlogged;    /* unread pages have gone to disk, so later ones need not stay in memory either */
    struct segment *segment;
    uint32_t page_size;
    uint32_t read_ahead; /* pages */
    uint32_t last_span;  /* a guess at how many entries the next page needs */
};

void lane_init(struct lane *lane, struct queue *queue, uint64_t page_size, uint32_t read_ahead);
void lane_free(struct lane *lane);

/* Takes a reference. `sequence` is not below the lane's end; a gap is legal. */
void lane_append(struct lane *lane, uint64_t sequence, const struct entry *entry);

/* In recovery. */
void lane_append_page(struct lane *lane, struct page *page);

/* The first message from `sequence` on, or the lane's end. */
uint64_t lane_next(const struct lane *lane, uint64_t sequence);

static inline bool lane_has(const struct lane *lane, uint64_t sequence)
{
    return sequence < lane->end && lane_next(lane, sequence) == sequence;
}

/* Roughly what its messages take, wherever they are. It visits every page. */
uint64_t lane_footprint(const struct lane *lane);

/* The page of a message that the lane has. */
struct page *lane_page(const struct lane *lane, uint64_t sequence);

struct entry *lane_turn_to(struct lane *lane, uint64_t sequence);

/* A message that the lane has, valid until the lane changes. If it is on disk, this is NULL and the queue is
 * woken when it has been read. */
static inline struct entry *lane_entry(struct lane *lane, uint64_t sequence)
{
    struct page *page = lane->current;
    if (unlikely(!page || sequence - page->first >= page->span))
        return lane_turn_to(lane, sequence);
    page_look_ahead(page, sequence - page->first, 3);
    return &page->entries[sequence - page->first];
}

/* Removes what it has of [from, end) and returns how many that were. Messages on disk have no known size,
 * so the caller says how many bytes went, and how many of those were durable. */
uint64_t lane_remove(struct lane *lane, uint64_t from, uint64_t end, uint64_t bytes, uint64_t durable_bytes);

/* The same for one message, of this size. */
static inline void lane_remove_one(struct lane *lane, uint64_t sequence, uint64_t bytes,
                                   uint64_t durable_bytes)
{
    /* Deliveries and acknowledgements both go in order, but the latter may be a page behind. */
    struct page *page = ring_first(&lane->pages);
    if (unlikely(!page || sequence != page->first + page->head || page->count == 1)) {
        lane_remove(lane, sequence, sequence + 1, bytes, durable_bytes);
        return;
    }
    page_remove(page, page->head);
    lane->count--;
    lane->bytes -= bytes;
    lane->durable_bytes -= durable_bytes;
}

/* Evicts the page that will be needed last. False if there is none that can go now. */
bool lane_shed(struct lane *lane);

/* For a lane that no reader goes through, which would notice it otherwise. */
void lane_notice_backlog_gone(struct lane *lane);

/* Evicts the full pages that only add to a backlog on disk. */
void lane_shed_backlog(struct lane *lane);
