#include "store/survey.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/input.h"
#include "store/log.h"

#define UNKNOWN UINT64_MAX

/* Reading one file. */
struct reading {
    struct survey *survey;
    struct file_name name;
    struct block_cursor at;
    struct block_label label;
    struct buffer record;
    uint64_t offset; /* of `record` */
    int fault;       /* why the last block could not be read */
};

/* What the checkpoint says of the log. */
struct bounds {
    struct log_point start;
    uint64_t first_position, last_position;
};

/* A file that this user may not read is not lost. */
static uint64_t length_of(struct survey *survey, const char *name)
{
    struct disk *disk = survey->disk;
    int file = disk->ops->open(disk, name, false);
    if (file == -EACCES)
        file_step(&survey->access, "read", name, file);
    if (file < 0)
        return 0;
    int64_t length = disk->ops->length(disk, file);
    disk->ops->close(disk, file);
    return (uint64_t)max_i64(length, 0);
}

static void note_file(void *context, const char *name)
{
    struct survey *survey = context;
    uint64_t log_file = file_number(name, FILE_LOG_PREFIX);
    uint64_t segment = file_number(name, FILE_SEGMENT_PREFIX);
    bool is_checkpoint = strcmp(name, FILE_CHECKPOINT) == 0;
    if (log_file)
        array_push(&survey->log_files, log_file);
    if (segment)
        array_push(&survey->segments, segment);
    survey->has_checkpoint |= is_checkpoint;
    if (log_file || segment || is_checkpoint)
        survey->size += length_of(survey, name);
}

static int compare_numbers(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static void sort(uint64_t *numbers, size_t count)
{
    if (count)
        qsort(numbers, count, sizeof *numbers, compare_numbers);
}

bool survey_list(struct survey *survey, struct error *error)
{
    struct file_outcome *access = &survey->access;
    file_step(access, "list", ".", survey->disk->ops->list(survey->disk, note_file, survey));
    sort(survey->log_files.items, survey->log_files.count);
    sort(survey->segments.items, survey->segments.count);
    return !access->code || file_error(error, survey->disk, access->action, access->name.text, access->code);
}

void survey_free(struct survey *survey)
{
    free(survey->log_files.items);
    free(survey->segments.items);
}

static bool begin_reading(struct reading *reading, struct survey *survey, struct file_name name)
{
    struct disk *disk = survey->disk;
    int file = disk->ops->open(disk, name.text, false);
    *reading = (struct reading){survey, name, {.disk = disk, .file = file}, .fault = file < 0 ? file : 0};
    return file >= 0;
}

static void end_reading(struct reading *reading)
{
    if (reading->at.file >= 0)
        reading->at.disk->ops->close(reading->at.disk, reading->at.file);
    buffer_free(&reading->record);
}

static bool read_record(struct reading *reading)
{
    reading->offset = reading->at.offset;
    reading->fault = block_read_record(&reading->at, &reading->label, &reading->record);
    if (!reading->fault)
        reading->survey->done += reading->at.offset - reading->offset;
    return !reading->fault;
}

/* Reads the next whole record behind a bad block, stepping over what the disk cannot read. */
static bool read_behind_damage(struct reading *reading)
{
    struct block_cursor *at = &reading->at;
    int64_t length = at->disk->ops->length(at->disk, at->file);
    for (at->offset = reading->offset + 1; (int64_t)at->offset < length; at->offset++) {
        int found = block_find_record(at);
        if (found == 0)
            break;
        if (found < 0)
            at->offset = round_up(at->offset + 1, BLOCK_ALIGNMENT) - 1;
        else if (read_record(reading))
            return true;
        else
            at->offset = reading->offset;
    }
    return false;
}

static struct error fault_of(const struct reading *reading)
{
    struct error fault;
    file_unreadable(&fault, reading->at.disk, reading->name.text, reading->at.offset, reading->fault);
    return fault;
}

/* Of the records from `first` up to `end`. */
static void report_loss(struct survey *survey, const struct error *cause, const char *whole, uint64_t first,
                        uint64_t end)
{
    char sentence[sizeof cause->text + 128];
    if (end == UNKNOWN)
        snprintf(sentence, sizeof sentence, "%s; the rest of the %s is lost, from record %" PRIu64 " on",
                 cause->text, whole, first);
    else if (end == first + 1)
        snprintf(sentence, sizeof sentence, "%s; record %" PRIu64 " of the %s is lost", cause->text, first,
                 whole);
    else
        snprintf(sentence, sizeof sentence, "%s; records %" PRIu64 " to %" PRIu64 " of the %s are lost",
                 cause->text, first, end - 1, whole);
    survey->calls->loss(survey, sentence);
}

/* The checkpoint */

static void lose_pieces(struct survey *survey, const struct error *cause, uint64_t first, uint64_t end)
{
    survey->lost_pieces = true;
    report_loss(survey, cause, "checkpoint", first, end);
}

static void read_pieces(struct reading *reading, struct bounds *bounds)
{
    struct survey *survey = reading->survey;
    for (uint64_t piece = 1;; piece = reading->label.position + 1) {
        if (!read_record(reading)) {
            struct error cause = fault_of(reading);
            bool goes_on = read_behind_damage(reading);
            lose_pieces(survey, &cause, piece, goes_on ? reading->label.position : UNKNOWN);
            if (!goes_on)
                return;
        }
        if (reading->label.flags & BLOCK_FINAL) {
            struct input in = input_of(buffer_slice(&reading->record));
            bounds->last_position = input_le64(&in);
            return;
        }
        survey->calls->record(survey, buffer_slice(&reading->record), 0);
    }
}

/* Without its first record nothing of it can be read, and every log file that is left will have to do. */
static bool read_checkpoint(struct survey *survey, struct bounds *bounds, struct error *error)
{
    struct reading reading;
    if (begin_reading(&reading, survey, file_named(FILE_CHECKPOINT)) && read_record(&reading)) {
        struct input in = input_of(buffer_slice(&reading.record));
        reading.at.salt = input_le64(&in);
        survey->first_log_file = bounds->start.file = input_le64(&in);
        bounds->start.offset = input_le64(&in);
        bounds->start.position = input_le64(&in);
        bounds->first_position = input_le64(&in);
        read_pieces(&reading, bounds);
    } else {
        *error = fault_of(&reading);
        if (!block_is_key_mismatch(reading.fault))
            lose_pieces(survey, error, 0, UNKNOWN);
        *bounds = (struct bounds){0};
    }
    end_reading(&reading);
    return bounds->start.file || !block_is_key_mismatch(reading.fault);
}

/* The log */

/* How far one file is to be read. */
struct reach {
    uint64_t end;     /* where a later file takes over, or UNKNOWN */
    bool is_followed; /* no file between is lost, so it must get there */
};

/* One for each of the survey's log files. */
static struct reach *find_reaches(const struct survey *survey)
{
    struct reach *reaches = memory_alloc((survey->log_files.count + 1) * sizeof *reaches);
    struct reach reach = {UNKNOWN, false};
    for (size_t i = survey->log_files.count; i-- > 0;) {
        uint64_t number = survey->log_files.items[i];
        reaches[i] = reach;
        struct log_file file = {0};
        struct error unused;
        bool opens = log_file_open(&file, survey->disk, number, &unused);
        reach.end = opens ? min_u64(reach.end, file.first_position) : reach.end;
        reach.is_followed = opens && i > 0 && survey->log_files.items[i - 1] == number - 1;
        log_file_close(&file);
    }
    return reaches;
}

static bool is_torn_end(const struct reading *reading, const struct bounds *bounds)
{
    uint64_t position = reading->survey->position;
    return reading->fault == -EBADMSG && position > bounds->last_position &&
           block_find_synced(reading->at, position) == 0;
}

static void read_log_records(struct reading *reading, const struct bounds *bounds, struct reach reach)
{
    struct survey *survey = reading->survey;
    uint64_t end = reach.end;
    while (survey->position < end) {
        if (!read_record(reading)) {
            if (!reach.is_followed && is_torn_end(reading, bounds))
                return;
            struct error cause = fault_of(reading);
            uint64_t next = read_behind_damage(reading) ? min_u64(reading->label.position, end) : end;
            report_loss(survey, &cause, "log", survey->position, next);
            survey->position = next == UNKNOWN ? survey->position : next;
            if (next == end)
                return;
        }
        if (reading->label.position >= max_u64(survey->position, bounds->first_position))
            survey->calls->record(survey, buffer_slice(&reading->record), reading->label.position);
        survey->position = max_u64(survey->position, reading->label.position + 1);
        survey->epoch = (uint32_t)max_u64(survey->epoch, reading->label.epoch);
        if (reading->label.flags & BLOCK_FINAL)
            return;
    }
}

static void read_log_file(struct survey *survey, struct log_file *file, const struct bounds *bounds,
                          struct reach reach)
{
    struct reading reading = {survey, file_numbered(FILE_LOG_PREFIX, file->number), .at = file->cursor};
    bool is_start = file->number == bounds->start.file;
    if (is_start)
        reading.at.offset = bounds->start.offset;
    survey->position = is_start ? bounds->start.position : file->first_position;
    survey->epoch = (uint32_t)max_u64(survey->epoch, file->epoch);

    read_log_records(&reading, bounds, reach);
    end_reading(&reading);
}

/* Files are missing or have no header, up to the one whose first record is `end`. */
static void lose_files(struct survey *survey, const struct error *cause, uint64_t end)
{
    if (end > survey->position)
        report_loss(survey, cause, "log", survey->position, end);
    else
        survey->calls->loss(survey, cause->text);
}

static bool read_log(struct survey *survey, const struct bounds *bounds, const struct reach *reaches,
                     struct error *error)
{
    uint64_t expected = bounds->start.file; /* 0 while any file will do */
    survey->position = bounds->start.position;
    struct error cause = {0};
    for (size_t i = 0; i < survey->log_files.count; i++) {
        uint64_t number = survey->log_files.items[i];
        if (number < expected)
            continue;
        if (expected && number > expected && !cause.kind)
            file_unreadable(&cause, survey->disk, file_numbered(FILE_LOG_PREFIX, expected).text, 0, -ENOENT);
        expected = number + 1;
        struct log_file file = {0};
        if (log_file_open(&file, survey->disk, number, error)) {
            if (cause.kind)
                lose_files(survey, &cause, file.first_position);
            cause.kind = ERROR_NONE;
            read_log_file(survey, &file, bounds, reaches[i]);
        } else if (error->kind == ERROR_DENIED) {
            return false;
        } else if (!cause.kind) {
            cause = *error;
        }
        /* Each start begins a file, so this is enough where a header is lost. */
        survey->epoch += cause.kind != ERROR_NONE;
    }
    if (expected && expected == bounds->start.file)
        file_unreadable(&cause, survey->disk, file_numbered(FILE_LOG_PREFIX, expected).text, 0, -ENOENT);
    if (cause.kind) {
        lose_files(survey, &cause, UNKNOWN);
        survey->epoch = (uint32_t)max_u64(survey->epoch, expected);
    }
    return true;
}

bool survey_read(struct survey *survey, struct error *error)
{
    struct bounds bounds = {.start = {.position = 1, .file = 1, .offset = BLOCK_ALIGNMENT}};
    bool needs_none = !survey->has_checkpoint && survey->log_files.count && survey->log_files.items[0] == 1;
    struct reach *reaches = find_reaches(survey);
    bool ok =
        (needs_none || read_checkpoint(survey, &bounds, error)) && read_log(survey, &bounds, reaches, error);
    free(reaches);
    return ok;
}

void survey_read_segment(struct survey *survey, uint64_t number)
{
    struct reading reading;
    if (begin_reading(&reading, survey, file_numbered(FILE_SEGMENT_PREFIX, number))) {
        uint64_t length = length_of(survey, reading.name.text);
        for (reading.at.salt = number; reading.at.offset < length;) {
            if (read_record(&reading))
                survey->calls->record(survey, buffer_slice(&reading.record), 0);
            else
                reading.at.offset = reading.offset + BLOCK_ALIGNMENT;
        }
    }
    end_reading(&reading);
}
