#include "store/block.h"

#include <isa-l/crc.h>

#include "base/input.h"
#include "base/memory.h"
#include "store/key.h"

enum { CHECKSUM_SIZE = 4, SEAL_OFFSET = 48, WINDOW = 64 * BLOCK_ALIGNMENT };

static_assert(SEAL_OFFSET + sizeof(struct seal) == BLOCK_HEADER_SIZE, "the seal ends the header");

struct header {
    uint32_t checksum;
    uint32_t length;
    struct block_label label;
    uint64_t key_id;
    struct seal seal;
};

/* What a seal vouches for beside the payload: the salt, the offset, and the header from its length on. */
struct context {
    uint8_t bytes[2 * sizeof(uint64_t) + SEAL_OFFSET - CHECKSUM_SIZE];
};

static uint32_t checksum_more(uint32_t sum, const uint8_t *bytes, size_t length)
{
    return length ? crc32_iscsi((unsigned char *)bytes, (int)length, sum) : sum;
}

static uint32_t checksum(uint64_t salt, const uint8_t *header, struct slice payload)
{
    uint8_t salt_bytes[sizeof salt];
    put_le64(salt_bytes, salt);
    uint32_t sum = checksum_more(~0U, salt_bytes, sizeof salt_bytes);
    sum = checksum_more(sum, header + CHECKSUM_SIZE, BLOCK_HEADER_SIZE - CHECKSUM_SIZE);
    return ~checksum_more(sum, payload.data, payload.length);
}

static struct slice context_of(struct context *context, const struct block_cursor *at, const uint8_t *header)
{
    uint8_t *rest = put_le64(put_le64(context->bytes, at->salt), at->offset);
    memcpy(rest, header + CHECKSUM_SIZE, SEAL_OFFSET - CHECKSUM_SIZE);
    return slice_of(context->bytes, sizeof context->bytes);
}

/* `payload` is elsewhere, or exactly where it is to go. */
static void encode_block(uint8_t *header, const struct block_cursor *at, struct key *key,
                         struct block_label label, struct slice payload)
{
    uint8_t *field = put_le32(header + CHECKSUM_SIZE, (uint32_t)payload.length);
    field = put_le32(field, label.flags);
    field = put_le32(field, label.epoch);
    field = put_le64(field, label.position);
    field = put_le64(field, label.synced);
    field = put_le64(field, label.durable);
    put_le64(field, key_id(key));

    uint8_t *stored = header + BLOCK_HEADER_SIZE;
    struct seal seal = {0};
    struct context context;
    if (key)
        seal = key_seal(key, context_of(&context, at, header), payload, stored);
    else if (payload.data != stored)
        slice_put(stored, payload);
    memcpy(header + SEAL_OFFSET, &seal, sizeof seal);
    put_le32(header, checksum(at->salt, header, slice_of(stored, payload.length)));
}

/* Where the block after this one begins. */
static uint64_t offset_after(const struct block_cursor *at, uint32_t flags, size_t length)
{
    uint64_t end = at->offset + BLOCK_HEADER_SIZE + length;
    return flags & BLOCK_PADDED ? round_up(end, BLOCK_ALIGNMENT) : end;
}

static struct header decode_header(const uint8_t *bytes)
{
    struct input in = input_of(slice_of(bytes, BLOCK_HEADER_SIZE));
    struct header header;
    header.checksum = input_le32(&in);
    header.length = input_le32(&in);
    header.label.flags = input_le32(&in);
    header.label.epoch = input_le32(&in);
    header.label.position = input_le64(&in);
    header.label.synced = input_le64(&in);
    header.label.durable = input_le64(&in);
    header.key_id = input_le64(&in);
    memcpy(&header.seal, bytes + SEAL_OFFSET, sizeof header.seal);
    return header;
}

int block_write_record(struct block_cursor *at, struct block_label label, struct slice payload,
                       struct buffer *scratch)
{
    uint32_t first = BLOCK_FIRST;
    do {
        struct slice part = slice_of(payload.data, min_u64(payload.length, BLOCK_PAYLOAD_MAX));
        payload = slice_after(payload, part.length);
        struct block_label own = label;
        own.flags = first | (payload.length ? 0 : label.flags | BLOCK_LAST);
        first = 0;

        size_t used = BLOCK_HEADER_SIZE + part.length;
        size_t size = offset_after(at, own.flags, part.length) - at->offset;
        scratch->length = 0;
        uint8_t *block = buffer_reserve(scratch, size);
        encode_block(block, at, at->disk->key, own, part);
        memset(block + used, 0, size - used);
        int result = at->disk->ops->write(at->disk, at->file, slice_of(block, size), at->offset);
        if (result < 0)
            return result;
        at->offset += size;
    } while (payload.length);
    return 0;
}

static int read_exactly(const struct block_cursor *at, uint8_t *to, size_t length, uint64_t offset)
{
    int64_t count = at->disk->ops->read(at->disk, at->file, to, length, offset);
    return count < 0 ? (int)count : (size_t)count < length ? -EBADMSG : 0;
}

/* Appends the payload of the block at the cursor, which stays where it is. */
static int read_block(const struct block_cursor *at, struct header *header, struct buffer *payload)
{
    uint8_t bytes[BLOCK_HEADER_SIZE];
    int result = read_exactly(at, bytes, sizeof bytes, at->offset);
    if (result < 0)
        return result;
    *header = decode_header(bytes);
    if (header->length > BLOCK_PAYLOAD_MAX)
        return -EBADMSG;
    uint8_t *part = buffer_reserve(payload, header->length);
    result = read_exactly(at, part, header->length, at->offset + sizeof bytes);
    if (result < 0)
        return result;
    if (checksum(at->salt, bytes, slice_of(part, header->length)) != header->checksum)
        return -EBADMSG;
    const struct key *key = at->disk->key;
    if (header->key_id != key_id(key))
        return !key ? BLOCK_NEEDS_KEY : header->key_id ? BLOCK_OTHER_KEY : BLOCK_NOT_SEALED;
    struct context context;
    if (key && !key_unseal(key, &header->seal, context_of(&context, at, bytes), part, header->length))
        return BLOCK_FORGED;
    payload->length += header->length;
    return 0;
}

int block_read_record(struct block_cursor *at, struct block_label *label, struct buffer *payload)
{
    payload->length = 0;
    for (bool first = true;; first = false) {
        struct header header;
        int result = read_block(at, &header, payload);
        if (result < 0)
            return result;
        bool begins = header.label.flags & BLOCK_FIRST;
        if (begins != first || (!first && header.label.position != label->position))
            return -EBADMSG;
        *label = header.label;
        at->offset = offset_after(at, label->flags, header.length);
        if (label->flags & BLOCK_LAST)
            return 0;
    }
}

/* `window` holds the file's bytes from the cursor on. */
static int find_in_window(struct block_cursor at, struct slice window, uint64_t position,
                          struct buffer *payload)
{
    for (size_t i = 0; i + BLOCK_HEADER_SIZE <= window.length;
         i += BLOCK_ALIGNMENT, at.offset += BLOCK_ALIGNMENT) {
        struct header header = decode_header(window.data + i);
        if (header.label.synced < position || header.label.synced >= header.label.position ||
            header.length > BLOCK_PAYLOAD_MAX)
            continue;
        payload->length = 0;
        int result = read_block(&at, &header, payload);
        if (result != -EBADMSG)
            return result < 0 ? result : 1;
    }
    return 0;
}

int block_find_synced(struct block_cursor at, uint64_t position)
{
    uint8_t *window = memory_alloc(WINDOW);
    struct buffer payload = {0};
    int result = 0;
    int64_t count = WINDOW;
    for (at.offset = round_up(at.offset, BLOCK_ALIGNMENT); !result && count == WINDOW; at.offset += WINDOW) {
        count = at.disk->ops->read(at.disk, at.file, window, WINDOW, at.offset);
        result =
            count < 0 ? (int)count : find_in_window(at, slice_of(window, (size_t)count), position, &payload);
    }
    buffer_free(&payload);
    free(window);
    return result;
}

/* A test that costs nothing, and that little but a real header passes. */
static bool may_begin_record(const uint8_t *bytes)
{
    enum { FLAGS_OFFSET = 8, ALL_FLAGS = BLOCK_FIRST | BLOCK_LAST | BLOCK_PADDED | BLOCK_FINAL };
    if (!(bytes[FLAGS_OFFSET] & BLOCK_FIRST) || bytes[FLAGS_OFFSET] > ALL_FLAGS)
        return false;
    struct header header = decode_header(bytes);
    static const struct seal none;
    return header.label.flags <= ALL_FLAGS &&
           (header.label.flags & BLOCK_LAST ? header.length <= BLOCK_PAYLOAD_MAX
                                            : header.length == BLOCK_PAYLOAD_MAX) &&
           (header.key_id & 1 || (!header.key_id && !memcmp(&header.seal, &none, sizeof none)));
}

/* `window` holds the file's bytes from the cursor on. Leaves the cursor at the first offset not ruled out. */
static int find_record_in_window(struct block_cursor *at, struct slice window, struct buffer *payload)
{
    for (size_t i = 0; i + BLOCK_HEADER_SIZE <= window.length; i++, at->offset++) {
        if (!may_begin_record(window.data + i))
            continue;
        struct header header;
        payload->length = 0;
        int result = read_block(at, &header, payload);
        if (result != -EBADMSG && result != BLOCK_FORGED)
            return result < 0 ? result : 1;
    }
    return 0;
}

int block_find_record(struct block_cursor *at)
{
    uint8_t *window = memory_alloc(WINDOW);
    struct buffer payload = {0};
    int result = 0;
    for (int64_t count = WINDOW; !result && count == WINDOW;) {
        count = at->disk->ops->read(at->disk, at->file, window, WINDOW, at->offset);
        result =
            count < 0 ? (int)count : find_record_in_window(at, slice_of(window, (size_t)count), &payload);
    }
    buffer_free(&payload);
    free(window);
    return result;
}

int block_reseal(struct block_cursor *at, int file, struct key *key, struct buffer *scratch)
{
    struct header header;
    scratch->length = 0;
    buffer_commit(scratch, buffer_reserve(scratch, BLOCK_HEADER_SIZE) + BLOCK_HEADER_SIZE);
    int result = read_block(at, &header, scratch);
    if (result < 0)
        return result;
    encode_block(scratch->data, at, key, header.label, slice_after(buffer_slice(scratch), BLOCK_HEADER_SIZE));
    result = at->disk->ops->write(at->disk, file, buffer_slice(scratch), at->offset);
    if (result == 0)
        at->offset = offset_after(at, header.label.flags, header.length);
    return result;
}
