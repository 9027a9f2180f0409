/* What a connection has yet to send, and the gate that holds it back.
 *
 * Output leaves in the order in which it was appended. Small things are copied into chunks; large ones are
 * borrowed. A mark says that everything from some byte on waits until a position of the log is durable.
 * Zeroed but for `spares`, an output is empty, and whenever it is empty it holds no memory. */
#pragma once

#include <sys/uio.h>

#include "base/slice.h"

enum { OUTPUT_MARKS_MAX = 4 };

/* Bytes that stay where they are until `release` is called with `owner`. */
struct loan {
    struct slice bytes;
    void (*release)(void *owner);
    void *owner;
};

/* Copied bytes, and then perhaps borrowed ones. */
struct chunk {
    struct chunk *next;
    uint8_t *start, *end; /* what is unsent */
    uint8_t *limit;       /* how far `end` may go */
    size_t size;          /* of the allocation */
    struct loan loan;
    uint8_t bytes[];
};

/* Empty chunks, shared by all outputs. Zeroed, there are none. */
struct spare_chunks {
    struct chunk *first;
    size_t count;
};

struct output_mark {
    uint64_t from; /* on the scale of `appended` */
    uint64_t position;
};

struct output {
    struct spare_chunks *spares;
    struct chunk *first, *last;
    uint64_t appended, sent; /* running counts of bytes: only differences mean anything */
    uint64_t awaited;        /* the highest position that has been marked */
    size_t mark_count;
    struct output_mark marks[OUTPUT_MARKS_MAX];
};

void spare_chunks_free(struct spare_chunks *spares);

/* Discards whatever is unsent. */
void output_clear(struct output *output);

void output_add_chunk(struct output *output, size_t room);

/* Makes room for `most` bytes and returns where they go. output_commit then says where the writing ended. */
static inline uint8_t *output_reserve(struct output *output, size_t most)
{
    if (unlikely(!output->last || most > (size_t)(output->last->limit - output->last->end)))
        output_add_chunk(output, most);
    return output->last->end;
}

static inline void output_commit(struct output *output, uint8_t *end)
{
    output->appended += (size_t)(end - output->last->end);
    output->last->end = end;
}

void output_borrow(struct output *output, struct loan loan);

/* What is appended from now on waits for `position`, which must be above `awaited`. */
void output_mark(struct output *output, uint64_t position);

/* Lets go of what waited for positions up to `durable`. */
void output_release(struct output *output, uint64_t durable);

/* Puts bytes ahead of all that the gate holds. Only while nothing is sendable. */
void output_overtake(struct output *output, struct slice bytes);

static inline size_t output_unsent(const struct output *output)
{
    return output->appended - output->sent;
}

/* The part of what is unsent that the gate does not hold. */
static inline size_t output_sendable(const struct output *output)
{
    return (output->mark_count ? output->marks[0].from : output->appended) - output->sent;
}

/* Describes the start of what is sendable, and returns the number of vectors that it filled in. */
size_t output_gather(const struct output *output, struct iovec *vectors, size_t most);

/* The first `count` bytes have been sent. */
void output_advance(struct output *output, size_t count);
