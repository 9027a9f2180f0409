#include "fake_file.h"

#include "chance.h"

enum { SECTOR = 512 };

static void set_length(struct buffer *contents, uint64_t length)
{
    if (length > contents->length)
        memset(buffer_reserve(contents, length - contents->length), 0, length - contents->length);
    contents->length = length;
}

static void apply(struct buffer *contents, struct file_change change)
{
    uint64_t end = change.offset + change.bytes.length;
    if (!change.bytes.length || end > contents->length)
        set_length(contents, end);
    if (change.bytes.length)
        slice_put(contents->data + change.offset, change.bytes);
}

static void forget_changes(struct fake_file *file)
{
    for (size_t i = 0; i < file->unsynced.count; i++)
        slice_free(&file->unsynced.items[i].bytes);
    file->unsynced.count = 0;
}

void fake_file_free(struct fake_file *file)
{
    forget_changes(file);
    free(file->unsynced.items);
    buffer_free(&file->visible);
    buffer_free(&file->synced);
    free(file);
}

void fake_file_write(struct fake_file *file, struct slice bytes, uint64_t offset)
{
    if (!bytes.length)
        return;
    struct file_change change = {offset, slice_copy(bytes)};
    apply(&file->visible, change);
    array_push(&file->unsynced, change);
}

void fake_file_truncate(struct fake_file *file, uint64_t length)
{
    struct file_change change = {.offset = length};
    apply(&file->visible, change);
    array_push(&file->unsynced, change);
}

void fake_file_sync(struct fake_file *file)
{
    for (size_t i = 0; i < file->unsynced.count; i++)
        apply(&file->synced, file->unsynced.items[i]);
    forget_changes(file);
}

static void scramble_sector(struct buffer *contents, uint64_t offset, struct random *random)
{
    uint8_t noise[SECTOR];
    for (size_t i = 0; i < SECTOR; i += sizeof(uint64_t))
        put_le64(noise + i, random_next(random));
    apply(contents, (struct file_change){offset / SECTOR * SECTOR, slice_of(noise, SECTOR)});
}

static void tear_write(struct buffer *contents, struct file_change change, struct random *random,
                       unsigned percent)
{
    while (change.bytes.length) {
        size_t length = min_u64(change.bytes.length, SECTOR - change.offset % SECTOR);
        if (chance_percent(random, percent))
            apply(contents, (struct file_change){change.offset, slice_of(change.bytes.data, length)});
        else if (percent && chance_percent(random, 10))
            scramble_sector(contents, change.offset, random);
        change.offset += length;
        change.bytes = slice_after(change.bytes, length);
    }
}

void fake_file_tear(struct fake_file *file, struct random *random, unsigned percent)
{
    if (!file->unsynced.count)
        return;
    for (size_t i = 0; i < file->unsynced.count; i++) {
        struct file_change change = file->unsynced.items[i];
        if (change.bytes.length)
            tear_write(&file->synced, change, random, percent);
        else if (chance_percent(random, percent))
            apply(&file->synced, change);
    }
    forget_changes(file);
    file->visible.length = 0;
    buffer_append(&file->visible, buffer_slice(&file->synced));
}

uint64_t fake_file_rot(struct fake_file *file, struct random *random)
{
    uint64_t offset = 0;
    for (int tries = 0; tries < 200; tries++) {
        offset = chance_below(random, file->synced.length);
        if (file->synced.data[offset])
            break;
    }
    file->synced.data[offset] ^= (uint8_t)(1U << chance_below(random, 8));
    file->visible.data[offset] = file->synced.data[offset];
    return offset;
}
