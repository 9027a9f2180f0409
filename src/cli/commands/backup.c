/* headrace backup: writes the pieces that api/backup.h describes to a new data directory. */
#include "api/backup.h"

#include "base/input.h"
#include "cli/command.h"
#include "cli/offline.h"
#include "cli/report.h"
#include "store/copy.h"
#include "store/directory.h"
#include "store/unfinished.h"

struct backup {
    struct remote_sink sink;
    const char *path;
    struct directory directory;
    bool is_open; /* not before the broker has agreed, so that a refusal leaves nothing behind */
    bool is_whole;
    struct buffer unread;
    struct meter meter;

    struct file_name name;
    int file; /* negative while none is open */
    uint64_t offset, bytes, files;
};

static bool not_a_backup(struct error *error)
{
    return error_set(error, ERROR_SYSTEM, "the answer is not a backup that this headrace knows; check --url");
}

static bool end_file(struct backup *backup, struct error *error)
{
    struct disk *disk = &backup->directory.disk;
    if (backup->file < 0)
        return true;
    int result = disk->ops->sync(disk, backup->file);
    disk->ops->close(disk, backup->file);
    backup->file = -1;
    return result == 0 || file_error(error, disk, "sync", backup->name.text, result);
}

static bool begin_file(struct backup *backup, struct file_name name, struct error *error)
{
    struct disk *disk = &backup->directory.disk;
    if (!store_copy_has(name.text))
        return not_a_backup(error);
    if (!backup->is_open && !((backup->is_open = directory_open(&backup->directory, backup->path, error)) &&
                              unfinished_begin(disk, UNFINISHED_BACKUP, error)))
        return false;
    backup->name = name;
    backup->offset = 0;
    backup->files++;
    backup->file = disk->ops->open(disk, name.text, true);
    return backup->file >= 0 || file_error(error, disk, "create", name.text, backup->file);
}

static bool take_piece(struct backup *backup, struct file_name name, struct slice bytes, struct error *error)
{
    struct disk *disk = &backup->directory.disk;
    if (!*name.text) {
        backup->is_whole = backup->is_open && !bytes.length;
        return !bytes.length || error_set(error, ERROR_SYSTEM, "the broker gave up: %.*s", SLICE_ARGS(bytes));
    }
    if (strcmp(name.text, backup->name.text) != 0 &&
        !(end_file(backup, error) && begin_file(backup, name, error)))
        return false;
    int result = disk->ops->write(disk, backup->file, bytes, backup->offset);
    backup->offset += bytes.length;
    backup->bytes += bytes.length;
    return result == 0 || file_error(error, disk, "write", name.text, result);
}

static bool take_bytes(struct remote_sink *sink, struct slice bytes, struct error *error)
{
    struct backup *backup = container_of(sink, struct backup, sink);
    buffer_append(&backup->unread, bytes);
    while (backup->unread.length >= BACKUP_HEADER_SIZE) {
        struct input in = input_of(buffer_slice(&backup->unread));
        struct file_name name;
        slice_put((uint8_t *)name.text, input_bytes(&in, sizeof name.text));
        uint64_t done = input_le64(&in);
        uint64_t total = input_le64(&in);
        uint32_t length = input_le32(&in);
        if (name.text[sizeof name.text - 1] || length > BACKUP_PIECE_MAX)
            return not_a_backup(error);
        if (in.left < length)
            break;
        if (!take_piece(backup, name, input_bytes(&in, length), error))
            return false;
        buffer_drop(&backup->unread, BACKUP_HEADER_SIZE + length);
        if (total)
            backup->meter.progress.tell(&backup->meter.progress, done, total);
    }
    return true;
}

static bool fetch(struct backup *backup, struct remote *remote, struct error *error)
{
    remote_path(remote, "/api/backup");
    bool ok = remote_download(remote, &backup->sink, error) && (backup->is_whole || not_a_backup(error));
    report_progress_end();
    struct error unreported;
    return end_file(backup, ok ? error : &unreported) && ok &&
           unfinished_end(&backup->directory.disk, UNFINISHED_BACKUP, error);
}

static bool run_backup(struct invocation *invocation, struct error *error)
{
    const char *path = invocation->operands.items[0];
    struct backup backup = {{take_bytes}, path, .meter = meter_of("copying"), .file = -1};
    bool ok = offline_check_vacant(path, error) && fetch(&backup, &invocation->remote, error);
    if (backup.is_open)
        directory_close(&backup.directory);
    buffer_free(&backup.unread);
    if (!ok)
        return backup.is_open && error_prefix(error, "%s is unfinished, and should be removed: ", path);
    if (invocation->prints_json)
        return report_json(json_pack("{so sI sI}", "directory", json_of_slice(slice_of_string(path)), "files",
                                     (json_int_t)backup.files, "bytes", (json_int_t)backup.bytes));
    report_line("%s has a backup of %s", path, report_size((double)backup.bytes).text);
    return true;
}

const struct remote_command backup_commands[] = {
    {"backup", "DIR", 1, 1, "Copy all that the broker has on disk to a new directory", .run = run_backup},
    {0},
};
