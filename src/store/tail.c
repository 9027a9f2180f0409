#include "store/tail.h"

#include "base/memory.h"

struct kept {
    struct log_record record; /* first, for ring_count_up_to */
    uint64_t bytes_before;
    uint8_t bytes[];
};

void tail_add(struct tail *tail, const struct log_record *record)
{
    const struct kept *last = ring_last(&tail->records);
    assert(!last || last->record.position + 1 == record->position);
    struct kept *kept = memory_alloc(sizeof *kept + record->bytes.length);
    *kept = (struct kept){*record, tail->bytes};
    kept->record.bytes.data = kept->bytes;
    slice_put(kept->bytes, record->bytes);
    tail->bytes += sizeof *kept + record->bytes.length;
    ring_append(&tail->records, kept);
}

const struct log_record *tail_find(const struct tail *tail, uint64_t position)
{
    const struct log_record *first = ring_first(&tail->records);
    if (!first || position - first->position >= tail->records.count)
        return NULL;
    return ring_at(&tail->records, position - first->position);
}

uint64_t tail_bytes_after(const struct tail *tail, uint64_t position)
{
    size_t index = ring_count_up_to(&tail->records, position);
    if (index == tail->records.count)
        return 0;
    const struct kept *next = ring_at(&tail->records, index);
    return tail->bytes - next->bytes_before;
}

void tail_trim(struct tail *tail, uint64_t position, uint64_t slack)
{
    uint64_t wanted = tail_bytes_after(tail, position) + slack;
    for (const struct kept *first; (first = ring_first(&tail->records));) {
        if (tail->bytes - first->bytes_before <= wanted)
            break;
        free(ring_remove(&tail->records, 0));
    }
}

void tail_cut(struct tail *tail, uint64_t position)
{
    for (const struct kept *last; (last = ring_last(&tail->records)) && last->record.position > position;) {
        tail->bytes = last->bytes_before;
        free(ring_remove(&tail->records, tail->records.count - 1));
    }
}

void tail_free(struct tail *tail)
{
    tail_cut(tail, 0);
    ring_free(&tail->records);
}
