#include "net/output.h"

#include "base/memory.h"

/* Chunks start small, so that a word to each of many connections is cheap, and grow as they are filled. */
enum { CHUNK_SMALL = 512, CHUNK_GROWTH = 8, CHUNK_LARGE = 32 * KiB, SPARES_MAX = 64 };

void spare_chunks_free(struct spare_chunks *spares)
{
    for (struct chunk *chunk; (chunk = spares->first);) {
        spares->first = chunk->next;
        free(chunk);
    }
    spares->count = 0;
}

static struct chunk *chunk_create(struct spare_chunks *spares, size_t size)
{
    struct chunk *chunk = spares->first;
    if (chunk && size == CHUNK_LARGE) {
        spares->first = chunk->next;
        spares->count--;
    } else {
        chunk = memory_alloc(size);
    }
    *chunk = (struct chunk){
        .start = chunk->bytes, .end = chunk->bytes, .limit = (uint8_t *)chunk + size, .size = size};
    return chunk;
}

static void drop_first_chunk(struct output *output)
{
    struct chunk *chunk = output->first;
    struct spare_chunks *spares = output->spares;
    output->first = chunk->next;
    if (!output->first)
        output->last = NULL;
    if (chunk->loan.release)
        chunk->loan.release(chunk->loan.owner);
    if (chunk->size != CHUNK_LARGE || spares->count == SPARES_MAX) {
        free(chunk);
        return;
    }
    chunk->next = spares->first;
    spares->first = chunk;
    spares->count++;
}

void output_clear(struct output *output)
{
    while (output->first)
        drop_first_chunk(output);
    output->sent = output->appended;
    output->mark_count = 0;
}

APART void output_add_chunk(struct output *output, size_t room)
{
    struct chunk *last = output->last;
    size_t size = last && !last->loan.release ? min_u64(last->size * CHUNK_GROWTH, CHUNK_LARGE) : CHUNK_SMALL;
    output->last = chunk_create(output->spares, max_u64(size, sizeof(struct chunk) + room));
    if (last)
        last->next = output->last;
    else
        output->first = output->last;
}

void output_borrow(struct output *output, struct loan loan)
{
    if (!output->last || output->last->loan.release)
        output_add_chunk(output, 0);
    output->last->loan = loan;
    output->last->limit = output->last->end;
    output->appended += loan.bytes.length;
}

APART void output_mark(struct output *output, uint64_t position)
{
    assert(position > output->awaited);
    output->awaited = position;
    /* With no mark to spare, the bytes behind the last one wait longer than they need to. */
    if (output->mark_count < OUTPUT_MARKS_MAX)
        output->marks[output->mark_count++].from = output->appended;
    output->marks[output->mark_count - 1].position = position;
}

void output_release(struct output *output, uint64_t durable)
{
    size_t passed = 0;
    while (passed < output->mark_count && output->marks[passed].position <= durable)
        passed++;
    output->mark_count -= passed;
    memmove(output->marks, output->marks + passed, output->mark_count * sizeof *output->marks);
}

void output_overtake(struct output *output, struct slice bytes)
{
    assert(output_sendable(output) == 0);
    struct chunk *chunk = chunk_create(output->spares, sizeof(struct chunk) + bytes.length);
    chunk->end = slice_put(chunk->end, bytes);
    chunk->next = output->first;
    output->first = chunk;
    if (!output->last)
        output->last = chunk;
    output->sent -= bytes.length;
}

size_t output_gather(const struct output *output, struct iovec *vectors, size_t most)
{
    size_t count = 0;
    size_t left = output_sendable(output);
    for (const struct chunk *chunk = output->first; left && count < most; chunk = chunk->next) {
        struct slice parts[] = {slice_of(chunk->start, (size_t)(chunk->end - chunk->start)),
                                chunk->loan.bytes};
        for (size_t i = 0; i < count_of(parts) && count < most; i++) {
            size_t length = min_u64(parts[i].length, left);
            if (length)
                vectors[count++] = (struct iovec){(void *)parts[i].data, length};
            left -= length;
        }
    }
    return count;
}

void output_advance(struct output *output, size_t count)
{
    assert(count <= output_sendable(output));
    output->sent += count;
    for (struct chunk *chunk; (chunk = output->first); drop_first_chunk(output)) {
        size_t copied = min_u64(count, (size_t)(chunk->end - chunk->start));
        size_t borrowed = min_u64(count - copied, chunk->loan.bytes.length);
        chunk->start += copied;
        chunk->loan.bytes = slice_after(chunk->loan.bytes, borrowed);
        count -= copied + borrowed;
        if (chunk->start < chunk->end || chunk->loan.bytes.length)
            break;
    }
}
