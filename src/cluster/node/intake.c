#include "cluster/node/intake.h"

#include <stdio.h>

#include "base/memory.h"
#include "store/copy.h"
#include "store/files.h"

struct intake {
    struct disk *disk;
    size_t steps; /* that are not done */
    uint64_t unwritten, done, total;
    bool is_finished, is_ended;
    struct file_outcome failure;

    /* The housekeeping thread's. */
    struct file_name unsynced;
    struct file_outcome outcome;
};

struct step {
    struct job job;
    struct intake *intake;
    struct file_outcome outcome;
    struct file_name file;
    uint64_t offset;
    size_t length;
    uint8_t bytes[];
};

/* On the housekeeping thread. After a step has failed the others do nothing. */

typedef ARRAY_OF(struct file_name) names_t;

static void note_file(void *context, const char *name)
{
    if (store_copy_has(name))
        array_push((names_t *)context, file_named(name));
}

static bool erase(struct disk *disk, struct file_outcome *outcome)
{
    names_t names = {0};
    bool ok = file_step(outcome, "list", ".", disk->ops->list(disk, note_file, &names));
    for (size_t i = 0; ok && i < names.count; i++)
        ok = file_step(outcome, "remove", names.items[i].text, disk->ops->remove(disk, names.items[i].text));
    free(names.items);
    return ok && file_step_sync_names(outcome, disk);
}

static void run_erase(struct job *job)
{
    struct step *step = container_of(job, struct step, job);
    erase(step->intake->disk, &step->intake->outcome);
    step->outcome = step->intake->outcome;
}

static bool sync_last_file(struct intake *intake)
{
    const char *name = intake->unsynced.text;
    return !*name || file_step(&intake->outcome, "sync", name, file_sync_by_name(intake->disk, name));
}

static void write_piece(struct intake *intake, const struct step *step)
{
    struct disk *disk = intake->disk;
    if (strcmp(step->file.text, intake->unsynced.text) != 0 && !sync_last_file(intake))
        return;
    intake->unsynced = step->file;
    int file = disk->ops->open(disk, step->file.text, true);
    if (!file_step(&intake->outcome, "create", step->file.text, file))
        return;
    file_step(&intake->outcome, "write", step->file.text,
              disk->ops->write(disk, file, slice_of(step->bytes, step->length), step->offset));
    disk->ops->close(disk, file);
}

static void run_write(struct job *job)
{
    struct step *step = container_of(job, struct step, job);
    if (!step->intake->outcome.code)
        write_piece(step->intake, step);
    step->outcome = step->intake->outcome;
}

static void run_finish(struct job *job)
{
    struct step *step = container_of(job, struct step, job);
    struct intake *intake = step->intake;
    if (!intake->outcome.code && sync_last_file(intake))
        file_step_sync_names(&intake->outcome, intake->disk);
    step->outcome = intake->outcome;
}

/* On the owner's thread. */

void intake_end(struct intake *intake)
{
    if (!intake)
        return;
    intake->is_ended = true;
    if (!intake->steps)
        free(intake);
}

static void step_done(struct job *job)
{
    struct step *step = container_of(job, struct step, job);
    struct intake *intake = step->intake;
    intake->steps--;
    intake->unwritten -= step->length;
    intake->failure = step->outcome;
    free(step);
    if (intake->is_ended)
        intake_end(intake);
}

static void submit(struct intake *intake, void (*run)(struct job *job), struct file_name file,
                   uint64_t offset, struct slice bytes)
{
    struct step *step = memory_alloc(sizeof *step + bytes.length);
    *step = (struct step){{.run = run, .done = step_done}, intake, {0}, file, offset, bytes.length};
    slice_put(step->bytes, bytes);
    intake->steps++;
    intake->unwritten += bytes.length;
    intake->disk->ops->submit(intake->disk, DISK_HOUSEKEEPING, &step->job);
}

struct intake *intake_begin(struct disk *disk)
{
    struct intake *intake = memory_new(struct intake);
    intake->disk = disk;
    submit(intake, run_erase, file_named("."), 0, (struct slice){0});
    return intake;
}

bool intake_write(struct intake *intake, const struct node_message *piece)
{
    struct file_name file;
    snprintf(file.text, sizeof file.text, "%.*s", SLICE_ARGS(piece->file));
    if (!store_copy_has(file.text))
        return false;
    intake->done = piece->done;
    intake->total = piece->total;
    submit(intake, run_write, file, piece->position, piece->bytes);
    return true;
}

void intake_finish(struct intake *intake)
{
    intake->is_finished = true;
    submit(intake, run_finish, file_named("."), 0, (struct slice){0});
}

uint64_t intake_unwritten(const struct intake *intake)
{
    return intake->unwritten;
}

unsigned intake_percent(const struct intake *intake)
{
    return (unsigned)(intake->done * 100 / max_u64(intake->total, 1));
}

bool intake_is_done(const struct intake *intake, struct error *error)
{
    const struct file_outcome *failure = &intake->failure;
    if (failure->code)
        return file_error(error, intake->disk, failure->action, failure->name.text, failure->code);
    return intake->is_finished && !intake->steps;
}

bool intake_erase(struct disk *disk, struct error *error)
{
    struct file_outcome outcome;
    return erase(disk, &outcome) || file_error(error, disk, outcome.action, outcome.name.text, outcome.code);
}
