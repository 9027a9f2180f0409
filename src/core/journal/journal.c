#include "core/journal/journal.h"

#include "core/queue/reader.h"
#include "store/log.h"

/* Room for the operation, its id and three more numbers. */
enum { SMALL_OPERATION_MAX = 2 + 4 * VARINT_MAX };

/* Nothing builds on an earlier record, which replay may skip. */
static void notice_new_record(struct journal *journal)
{
    if (journal->log && unlikely(journal->record != journal->log->open)) {
        journal->record = journal->log->open;
        journal->time = 0;
        journal->settle.end = 0;
    }
}

static uint8_t *begin(struct journal *journal, enum operation operation, uint64_t id)
{
    notice_new_record(journal);
    return put_varint(put_u8(buffer_reserve(journal->out, SMALL_OPERATION_MAX), (uint8_t)operation), id);
}

struct buffer *journal_begin(struct journal *journal, enum operation operation, uint64_t id)
{
    buffer_commit(journal->out, begin(journal, operation, id));
    return journal->out;
}

uint64_t journal_raise_barrier(struct journal *journal)
{
    return log_raise_barrier(journal->log);
}

static uint8_t *put_place(uint8_t *to, place_t place)
{
    return put_varint(put_u8(to, (uint8_t)place_lane(place)), place_sequence(place));
}

void journal_put_place(struct buffer *out, place_t place)
{
    buffer_commit(out, put_place(buffer_reserve(out, 1 + VARINT_MAX), place));
}

place_t journal_read_place(struct input *in)
{
    size_t lane = input_u8(in);
    return place_of(lane, place_sequence(input_varint(in)));
}

static uint8_t *put_time(struct journal *journal, uint8_t *to, int64_t time)
{
    to = put_signed_varint(to, time - journal->time);
    journal->time = time;
    return to;
}

static void put_description(struct buffer *out, const struct object *object)
{
    buffer_le32(out, 0);
    size_t start = out->length;
    object->type->describe(object, out);
    put_le32(out->data + start - sizeof(uint32_t), (uint32_t)(out->length - start));
}

void journal_create(struct journal *journal, const struct object *object, uint64_t taken_at)
{
    struct buffer *out = journal_begin(journal, OP_CREATE, object->id);
    buffer_u8(out, (uint8_t)object->type->kind);
    buffer_varint(out, taken_at);
    put_description(out, object);
}

void journal_update(struct journal *journal, const struct object *object)
{
    struct buffer *out = journal_begin(journal, OP_UPDATE, object->id);
    buffer_u8(out, (uint8_t)object->type->kind);
    put_description(out, object);
}

void journal_message(struct journal *journal, const struct message *message)
{
    buffer_u8(journal->out, OP_MESSAGE);
    message_store(message, journal->out);
}

void journal_enqueue(struct journal *journal, uint64_t queue, place_t place, int64_t time)
{
    uint8_t *at = put_place(begin(journal, OP_ENQUEUE, queue), place);
    buffer_commit(journal->out, put_time(journal, at, time));
}

void journal_delay(struct journal *journal, uint64_t queue, int64_t due)
{
    uint8_t *at = begin(journal, OP_DELAY, queue);
    buffer_commit(journal->out, put_time(journal, at, due));
}

void journal_settle(struct journal *journal, uint64_t reader, place_t first, uint64_t count, uint64_t bytes)
{
    struct buffer *out = journal->out;
    notice_new_record(journal);
    if (!journal->settle.end || journal->settle.end != out->length || journal->settle.reader != reader ||
        journal->settle.next != first) {
        buffer_commit(out, put_place(begin(journal, OP_SETTLE, reader), first));
        journal->settle.totals = out->length;
        journal->settle.reader = reader;
        journal->settle.count = journal->settle.bytes = 0;
    }
    journal->settle.next = first + count;
    journal->settle.count += count;
    journal->settle.bytes += bytes;
    out->length = journal->settle.totals;
    uint8_t *at = buffer_reserve(out, SMALL_OPERATION_MAX);
    buffer_commit(out, put_varint(put_varint(at, journal->settle.count), journal->settle.bytes));
    journal->settle.end = out->length;
}
