#include "core/repair/checkup.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "core/journal/snapshot.h"
#include "core/repair/repair.h"
#include "store/unfinished.h"

static const struct logger silence;

void repair_say(struct repair *repair, const char *format, ...)
{
    char sentence[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    repair->checkup->verdict.findings++;
    repair->checkup->finding(repair->checkup, sentence);
}

void repair_tell_progress(struct repair *repair)
{
    struct progress *progress = repair->checkup->progress;
    progress->tell(progress, repair->survey.done, repair->survey.size);
}

struct phrase repair_title(const struct queue *queue)
{
    struct phrase title;
    snprintf(title.text, sizeof title.text, "queue '%.*s' in vhost '%.*s'", SLICE_ARGS(queue->name),
             SLICE_ARGS(queue->vhost->name));
    return title;
}

struct phrase repair_time(int64_t time)
{
    struct phrase stamp;
    struct tm parts = {0};
    gmtime_r(&(time_t){time / 1000}, &parts);
    size_t length = strftime(stamp.text, sizeof stamp.text, "%FT%T", &parts);
    snprintf(stamp.text + length, sizeof stamp.text - length, ".%03dZ", (int)(time % 1000));
    return stamp;
}

void repair_lose_messages(struct repair *repair, const struct queue *queue, place_t first, place_t end,
                          uint64_t count, const char *detail)
{
    char lane[32] = "";
    if (place_lane(first))
        snprintf(lane, sizeof lane, " of lane %zu", place_lane(first));
    repair_say(repair, "%s loses %" PRIu64 " message%s: %snumbers %" PRIu64 " to %" PRIu64 "%s%s",
               repair_title(queue).text, count, count == 1 ? "" : "s",
               count < end - first ? "those left of " : "", place_sequence(first), place_sequence(end) - 1,
               lane, detail);
}

static void take_record(struct survey *survey, struct slice record, uint64_t position)
{
    struct repair *repair = container_of(survey, struct repair, survey);
    if (repair->strays)
        pages_adopt_record(repair, record);
    else
        mend_record(repair, record, position);
    repair_tell_progress(repair);
}

static void take_loss(struct survey *survey, const char *sentence)
{
    struct repair *repair = container_of(survey, struct repair, survey);
    repair->losses++;
    repair_say(repair, "%s", sentence);
}

/* Only a start can say for certain that a start would succeed. */
static bool start_and_stop(const struct checkup *checkup, struct disk *disk, struct error *error)
{
    struct broker broker;
    if (!broker_open(&broker, checkup->options, disk, checkup->random, &silence, checkup->now, error))
        return false;
    broker_begin_stop(&broker);
    return broker_close(&broker, error);
}

/* The new directory has the whole state in its checkpoint, and a log that goes on from the old one's end. */
static bool write_checkpoint(struct repair *repair, struct error *error)
{
    struct broker *broker = &repair->broker;
    struct store *store = &broker->store;
    log_buffer(&store->log)->length = 0;
    store->checkpoint.first_log_file = 1;
    if (!log_start(&store->log, 1, repair->survey.position + 1, repair->survey.epoch + 1, error))
        return false;
    snapshot_begin(broker);
    while (store->checkpoint.state != CHECKPOINT_IDLE && !store->failure.kind) {
        snapshot_step(broker);
        checkpoint_advance(store);
        store->disk->ops->drain(store->disk);
    }
    const struct file_outcome *outcome = &store->checkpoint.outcome;
    return !outcome->code ||
           file_error(error, store->disk, outcome->action, outcome->name.text, outcome->code);
}

static bool rebuild(struct repair *repair, struct error *error)
{
    struct survey *survey = &repair->survey;
    if (!survey_list(survey, error))
        return false;
    if (survey->segments.count)
        repair->broker.store.segments.last_number = survey->segments.items[survey->segments.count - 1];
    bool ok = survey_read(survey, error);
    mend_finish(repair);
    if (!ok)
        return false;
    if (survey->lost_pieces)
        pages_adopt_strays(repair);
    stand_in_finish(repair);
    repair->checkup->verdict.first_log_file = survey->first_log_file;
    return pages_verify(repair, error) && (!repair->checkup->target || write_checkpoint(repair, error));
}

bool checkup_run(struct checkup *checkup, struct error *error)
{
    static const struct survey_calls calls = {take_record, take_loss};
    struct disk *target = checkup->target;
    struct error refusal = {0};
    if (!start_and_stop(checkup, checkup->source, &refusal) && refusal.kind != ERROR_DAMAGED &&
        refusal.kind != ERROR_SYSTEM) {
        *error = refusal;
        return false;
    }
    if (target && !unfinished_begin(target, UNFINISHED_SALVAGE, error))
        return false;

    struct repair repair = {.checkup = checkup, .survey = {.disk = checkup->source, .calls = &calls}};
    struct broker *broker = &repair.broker;
    broker_init(broker, checkup->options, target ? target : checkup->source, checkup->random, &silence,
                checkup->now);
    broker_begin_stop(broker);
    bool ok = rebuild(&repair, error);
    if (ok && refusal.kind && !repair.losses)
        repair_say(&repair, "%s", refusal.text);
    store_stop(&broker->store);
    broker_free(broker);
    if (ok && broker_failure(broker)) {
        *error = *broker_failure(broker);
        ok = false;
    }
    survey_free(&repair.survey);
    return ok && (!target || (unfinished_end(target, UNFINISHED_SALVAGE, error) &&
                              start_and_stop(checkup, target, error)));
}
