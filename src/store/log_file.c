#include "store/log_file.h"

#include <errno.h>

#include "base/input.h"

static int write_header(const struct log_file *file)
{
    uint8_t header[3 * sizeof(uint64_t)];
    put_le64(put_le64(put_le64(header, file->number), file->cursor.salt), file->first_position);
    struct block_cursor at = {.disk = file->cursor.disk, .file = file->cursor.file};
    struct block_label label = {.flags = BLOCK_PADDED, .epoch = file->epoch};
    struct buffer scratch = {0};
    int result = block_write_record(&at, label, slice_of(header, sizeof header), &scratch);
    buffer_free(&scratch);
    return result;
}

bool log_file_begin(struct log_file *file, const char *reused, uint64_t size_limit,
                    struct file_outcome *outcome)
{
    struct disk *disk = file->cursor.disk;
    struct file_name name = file_numbered(FILE_LOG_PREFIX, file->number);
    int handle = disk->ops->open(disk, reused, true);
    if (!file_step(outcome, "create", reused, handle))
        return false;
    file->cursor.file = handle;
    file->cursor.offset = BLOCK_ALIGNMENT;
    bool ok = file_step(outcome, "shorten", reused, file_cut(disk, reused, size_limit)) &&
              file_step(outcome, "write", reused, write_header(file)) &&
              file_step(outcome, "sync", reused, disk->ops->sync(disk, handle)) &&
              file_step(outcome, "rename", reused, disk->ops->rename(disk, reused, name.text)) &&
              file_step_sync_names(outcome, disk);
    if (!ok)
        disk->ops->close(disk, handle);
    return ok;
}

static int read_header(struct log_file *file)
{
    struct block_label label;
    struct buffer header = {0};
    int result = block_read_record(&file->cursor, &label, &header);
    if (result == 0) {
        struct input in = input_of(buffer_slice(&header));
        bool is_own = input_le64(&in) == file->number;
        file->cursor.salt = input_le64(&in);
        file->first_position = input_le64(&in);
        file->epoch = label.epoch;
        result = is_own && input_finished(&in) ? 0 : -EBADMSG;
    }
    buffer_free(&header);
    return result;
}

bool log_file_open(struct log_file *file, struct disk *disk, uint64_t number, struct error *error)
{
    struct file_name name = file_numbered(FILE_LOG_PREFIX, number);
    int result = disk->ops->open(disk, name.text, false);
    if (result >= 0) {
        *file = (struct log_file){.cursor = {.disk = disk, .file = result}, .number = number};
        result = read_header(file);
        if (result < 0)
            log_file_close(file);
    }
    return result >= 0 || file_unreadable(error, disk, name.text, 0, result);
}

void log_file_close(struct log_file *file)
{
    if (file->number)
        file->cursor.disk->ops->close(file->cursor.disk, file->cursor.file);
    file->number = 0;
}
