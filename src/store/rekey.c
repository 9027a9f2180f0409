#include "store/rekey.h"

#include "base/input.h"
#include "store/survey.h"
#include "store/unfinished.h"

#define FILE_RESEALED "rekey.new"

struct rekeying {
    struct survey survey;
    struct key *key;
    struct progress *progress;
    struct buffer scratch;
    struct error *error;
};

/* Which of the numbers in a file's first record is the salt of the others. */
enum salt_place { SALT_OF_CHECKPOINT = 0, SALT_OF_LOG = 1 };

static bool remove_file(struct disk *disk, const char *name, struct error *error)
{
    int result = disk->ops->remove(disk, name);
    return result == 0 || result == -ENOENT || file_error(error, disk, "remove", name, result);
}

bool rekey_begin(struct disk *disk, uint64_t first_log_file, struct error *error)
{
    struct survey survey = {.disk = disk};
    /* Until the checkpoint's name is synced, a crash could bring back one that needs the spares. */
    bool ok = file_sync_directory(disk, error) && survey_list(&survey, error) &&
              remove_file(disk, FILE_SPARE, error) && remove_file(disk, FILE_NEW_LOG, error) &&
              remove_file(disk, FILE_NEW_CHECKPOINT, error);
    for (size_t i = 0; ok && i < survey.log_files.count && survey.log_files.items[i] < first_log_file; i++)
        ok = remove_file(disk, file_numbered(FILE_LOG_PREFIX, survey.log_files.items[i]).text, error);
    survey_free(&survey);
    /* The removals are synced first, or the mark could survive a crash that they do not. */
    return ok && file_sync_directory(disk, error) && unfinished_begin(disk, UNFINISHED_REKEY, error);
}

/* Copies the first record, and takes the salt from it. */
static int reseal_header(struct rekeying *rekeying, struct block_cursor *at, int copy, enum salt_place place)
{
    struct block_cursor start = *at;
    struct block_label label;
    int result = block_read_record(&start, &label, &rekeying->scratch);
    if (result < 0)
        return result;
    struct input in = input_of(buffer_slice(&rekeying->scratch));
    input_bytes(&in, place * sizeof(uint64_t));
    uint64_t salt = input_le64(&in);
    result = block_reseal(at, copy, rekeying->key, &rekeying->scratch);
    at->salt = salt;
    return result;
}

/* What is left out is a torn end, a failed write, or from the file's earlier use. Each is followed by an
 * aligned block, if by any that matters. */
static int reseal_blocks(struct rekeying *rekeying, struct block_cursor *at, int copy, uint64_t length)
{
    struct survey *survey = &rekeying->survey;
    while (at->offset < length) {
        int result = block_reseal(at, copy, rekeying->key, &rekeying->scratch);
        if (result == -EBADMSG)
            at->offset = round_up(at->offset + 1, BLOCK_ALIGNMENT);
        else if (result < 0)
            return result;
        rekeying->progress->tell(rekeying->progress, survey->done + at->offset, survey->size);
    }
    return 0;
}

/* Whether the block at the cursor is under the new key already. */
static bool is_done(struct rekeying *rekeying, struct block_cursor at, int copy)
{
    struct key *old = at.disk->key;
    at.disk->key = rekeying->key;
    int result = block_reseal(&at, copy, rekeying->key, &rekeying->scratch);
    at.disk->key = old;
    return result == 0;
}

static bool write_copy(struct rekeying *rekeying, const char *name, struct block_cursor *at, int copy)
{
    struct disk *disk = at->disk;
    struct error *error = rekeying->error;
    int64_t length = disk->ops->length(disk, at->file);
    int result = length < 0 ? (int)length : disk->ops->truncate(disk, copy, (uint64_t)length);
    if (result == 0 && !at->salt)
        result = reseal_header(rekeying, at, copy,
                               strcmp(name, FILE_CHECKPOINT) == 0 ? SALT_OF_CHECKPOINT : SALT_OF_LOG);
    if (result == 0)
        result = reseal_blocks(rekeying, at, copy, (uint64_t)length);
    rekeying->survey.done += (uint64_t)max_i64(length, 0);
    if (block_is_key_mismatch(result) && is_done(rekeying, *at, copy))
        return true;
    if (block_is_key_mismatch(result) || result == -EBADMSG || result == BLOCK_FORGED)
        return file_unreadable(error, disk, name, at->offset, result);
    if (result < 0)
        return file_error(error, disk, "rewrite", name, result);
    struct file_outcome outcome;
    return (file_step(&outcome, "sync", FILE_RESEALED, disk->ops->sync(disk, copy)) &&
            file_step(&outcome, "replace", name, disk->ops->rename(disk, FILE_RESEALED, name)) &&
            file_step_sync_names(&outcome, disk)) ||
           file_error(error, disk, outcome.action, outcome.name.text, outcome.code);
}

/* `salt` is 0 for a file that has it in its first record. */
static bool reseal_file(struct rekeying *rekeying, struct file_name name, uint64_t salt)
{
    struct disk *disk = rekeying->survey.disk;
    struct error *error = rekeying->error;
    if (!remove_file(disk, FILE_RESEALED, error))
        return false;
    struct block_cursor at = {.disk = disk, .file = disk->ops->open(disk, name.text, false), .salt = salt};
    if (at.file < 0)
        return file_error(error, disk, "open", name.text, at.file);
    int copy = disk->ops->open(disk, FILE_RESEALED, true);
    bool ok = copy < 0 ? file_error(error, disk, "create", FILE_RESEALED, copy)
                       : write_copy(rekeying, name.text, &at, copy);
    if (copy >= 0)
        disk->ops->close(disk, copy);
    disk->ops->close(disk, at.file);
    return ok;
}

bool rekey_finish(struct disk *disk, struct key *key, struct progress *progress, struct error *error)
{
    struct rekeying rekeying = {.survey.disk = disk, .key = key, .progress = progress, .error = error};
    struct survey *survey = &rekeying.survey;
    bool ok = survey_list(survey, error) &&
              (!survey->has_checkpoint || reseal_file(&rekeying, file_named(FILE_CHECKPOINT), 0));
    for (size_t i = 0; ok && i < survey->log_files.count; i++)
        ok = reseal_file(&rekeying, file_numbered(FILE_LOG_PREFIX, survey->log_files.items[i]), 0);
    for (size_t i = 0; ok && i < survey->segments.count; i++) {
        uint64_t number = survey->segments.items[i];
        ok = reseal_file(&rekeying, file_numbered(FILE_SEGMENT_PREFIX, number), number);
    }
    survey_free(survey);
    buffer_free(&rekeying.scratch);
    return ok && remove_file(disk, FILE_RESEALED, error) && unfinished_end(disk, UNFINISHED_REKEY, error);
}
