/* A third of the runs are encrypted, and now and then change their key while the broker is down. */
#include "simulation.h"
#include "store/key.h"
#include "store/rekey.h"
#include "store/survey.h"
#include "store/unfinished.h"

static bool uses_keys(const struct simulation *simulation)
{
    return simulation->request.seed % 3 == 0;
}

static struct key *make_key(uint64_t seed)
{
    uint8_t secret[KEY_SIZE] = {0};
    put_le64(secret, seed);
    return key_create(secret, "key", random_seeded(seed));
}

void keys_init(struct simulation *simulation)
{
    if (uses_keys(simulation))
        simulation->disk.disk.key = make_key(simulation->request.seed);
}

struct check {
    struct survey survey;
    struct simulation *simulation;
};

static void skip_record(UNUSED struct survey *survey, UNUSED struct slice record, UNUSED uint64_t position)
{
}

static void refuse_loss(struct survey *survey, const char *sentence)
{
    struct simulation *simulation = container_of(survey, struct check, survey)->simulation;
    report_failure(simulation->report, "a survey takes a crash for damage: %s", sentence);
}

static void skip_progress(UNUSED struct progress *progress, UNUSED uint64_t done, UNUSED uint64_t total)
{
}

static uint64_t first_log_file(struct simulation *simulation)
{
    static const struct survey_calls calls = {skip_record, refuse_loss};
    struct check check = {{.disk = &simulation->disk.disk, .calls = &calls}, simulation};
    struct error error;
    if (!survey_list(&check.survey, &error) || !survey_read(&check.survey, &error))
        report_failure(simulation->report, "a survey fails: %s", error.text);
    survey_free(&check.survey);
    return check.survey.first_log_file;
}

static bool opens_with(struct disk *disk, struct key *key)
{
    struct key *old = disk->key;
    disk->key = key;
    struct survey survey = {.disk = disk};
    struct log_file file = {0};
    struct error error;
    bool opens = survey_list(&survey, &error) &&
                 log_file_open(&file, disk, survey.log_files.items[survey.log_files.count - 1], &error);
    log_file_close(&file);
    survey_free(&survey);
    disk->key = old;
    return opens;
}

/* One attempt, which a crash may end anywhere. */
static void try_rekey(struct simulation *simulation, struct key *key)
{
    struct fake_disk *fake = &simulation->disk;
    bool is_begun = unfinished_is(&fake->disk, UNFINISHED_REKEY);
    uint64_t first = is_begun ? 0 : first_log_file(simulation);
    fake->calls_until_crash = (uint64_t)chance_perhaps(&simulation->random, 60, 1, 400);
    struct error error;
    bool done = (is_begun || rekey_begin(&fake->disk, first, &error)) &&
                rekey_finish(&fake->disk, key, &(struct progress){skip_progress}, &error);
    if (!done && !fake->crashed)
        report_failure(simulation->report, "a rekey fails on a good disk: %s", error.text);
    fake_disk_restart(fake);
    if (!done || chance_percent(&simulation->random, 50))
        fake_disk_cut_power(fake);
}

void keys_change(struct simulation *simulation)
{
    struct fake_disk *fake = &simulation->disk;
    struct random *random = &simulation->random;
    if (!uses_keys(simulation) || fake->capacity < GiB || fake->foreign_bytes ||
        !fake_directory_find(&fake->directory, FILE_FORMAT) || !chance_percent(random, 30))
        return;
    trace(simulation, "== rekey");
    struct key *key = fake->disk.key && chance_percent(random, 20) ? NULL : make_key(random_next(random));
    while (unfinished_is(&fake->disk, UNFINISHED_REKEY) || !opens_with(&fake->disk, key))
        try_rekey(simulation, key);
    key_free(fake->disk.key);
    fake->disk.key = key;
    simulation->report->counts.rekeys++;
}
