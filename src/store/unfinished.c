#include "store/unfinished.h"

#include <errno.h>

#include "store/files.h"

static const struct {
    const char *name, *refusal;
} marks[UNFINISHED_COUNT] = {
    [UNFINISHED_BACKUP] = {"unfinished-backup",
                           "is a backup that was not finished; remove it, and use another"},
    [UNFINISHED_SALVAGE] = {"unfinished-salvage",
                            "is a salvage that was not finished; remove it, and salvage again"},
    [UNFINISHED_REKEY] = {"unfinished-rekey",
                          "is halfway to another key; run 'headrace rekey' again, with the same keys"},
};

/* Returns 0 or -errno. */
static int touch(struct disk *disk, enum unfinished work, bool create)
{
    int file = disk->ops->open(disk, marks[work].name, create);
    if (file < 0)
        return file;
    disk->ops->close(disk, file);
    return 0;
}

bool unfinished_begin(struct disk *disk, enum unfinished work, struct error *error)
{
    int result = touch(disk, work, true);
    return result == 0 ? file_sync_directory(disk, error)
                       : file_error(error, disk, "create", marks[work].name, result);
}

bool unfinished_end(struct disk *disk, enum unfinished work, struct error *error)
{
    if (!file_sync_directory(disk, error))
        return false;
    int result = disk->ops->remove(disk, marks[work].name);
    return result == 0 ? file_sync_directory(disk, error)
                       : file_error(error, disk, "remove", marks[work].name, result);
}

bool unfinished_is(struct disk *disk, enum unfinished work)
{
    return touch(disk, work, false) == 0;
}

bool unfinished_check(struct disk *disk, struct error *error)
{
    for (enum unfinished work = 0; work < UNFINISHED_COUNT; work++) {
        int result = touch(disk, work, false);
        if (result == 0)
            return error_set(error, ERROR_CONFLICT, "%s %s", disk->path, marks[work].refusal);
        if (result != -ENOENT)
            return file_error(error, disk, "open", marks[work].name, result);
    }
    return true;
}
