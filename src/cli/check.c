#include "cli/check.h"

#include <inttypes.h>
#include <time.h>

#include "cli/command.h"
#include "cli/key_file.h"
#include "cli/offline.h"
#include "cli/report.h"
#include "core/repair/checkup.h"
#include "store/key.h"
#include "store/rekey.h"
#include "store/unfinished.h"

static void print_finding(UNUSED struct checkup *checkup, const char *sentence)
{
    report_progress_end();
    report_line("%s", sentence);
    fflush(stdout);
}

static bool salvage_into(struct checkup *checkup, const char *path, struct error *error)
{
    struct directory target;
    if (!offline_check_vacant(path, error) || !directory_open(&target, path, error))
        return false;
    target.disk.key = checkup->source->key;
    checkup->target = &target.disk;
    bool ok = checkup_run(checkup, error);
    checkup->target = NULL;
    target.disk.key = NULL;
    directory_close(&target);
    return ok;
}

/* The source must ignore writes. `salvage` may be NULL. */
static bool run_inspection(const struct settings *settings, struct disk *source, const char *salvage,
                           struct verdict *verdict, struct error *error)
{
    struct random random = random_system();
    struct meter meter = meter_of(salvage ? "salvaging" : "checking");
    struct checkup checkup = {
        .options = &settings->broker,
        .random = &random,
        .now = time(NULL) * 1000,
        .source = source,
        .progress = &meter.progress,
        .finding = print_finding,
    };
    bool ok = salvage ? salvage_into(&checkup, salvage, error) : checkup_run(&checkup, error);
    report_progress_end();
    *verdict = checkup.verdict;
    return ok;
}

static bool refuse_damaged(const struct settings *settings, struct error *error)
{
    return error_set(error, ERROR_DAMAGED,
                     "%s is damaged; restore it from a backup, or have 'headrace check --salvage NEW-DIR' "
                     "write what is readable to a new directory",
                     settings->data_dir);
}

static bool check(const struct settings *settings, const char *salvage, struct error *error)
{
    struct directory source;
    if (!offline_find_data(settings, error) || !directory_open_to_read(&source, settings->data_dir, error))
        return false;
    struct verdict result;
    bool ok = key_file_read("encryption-key-file", settings->encryption_key_file, &source.disk.key, error) &&
              run_inspection(settings, &source.disk, salvage, &result, error);
    directory_close(&source);
    if (!ok)
        return false;
    if (result.findings && !salvage)
        return refuse_damaged(settings, error);
    report_line("%s %s: %" PRIu64 " message%s in %" PRIu64 " queue%s", salvage ? salvage : settings->data_dir,
                !salvage          ? "is sound"
                : result.findings ? "has all the rest"
                                  : "has everything",
                result.messages, result.messages == 1 ? "" : "s", result.queues,
                result.queues == 1 ? "" : "s");
    return true;
}

/* The operand is another way to name data-dir. */
static bool parse(struct offline *offline, char *const *arguments, int *status)
{
    if (!offline_parse(offline, arguments, status))
        return false;
    if (offline->operand)
        snprintf(offline->settings.data_dir, sizeof offline->settings.data_dir, "%s", offline->operand);
    return true;
}

static int conclude(bool succeeded, const struct error *error)
{
    if (!succeeded)
        command_complain("%s", error->text);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

int check_run(char *const *arguments)
{
    struct offline offline = {
        .usage =
            "Usage: headrace check [DIR] [--salvage NEW-DIR] [--config FILE] [--encryption-key-file FILE]\n\n"
            "Verifies the data directory of a stopped broker, or a backup, and lists what damage has cost.\n"
            "It changes nothing there. --salvage writes all that is readable to a new directory.\n",
        .flags = {{"salvage", .takes_value = true}},
    };
    int status;
    struct error error;
    if (!parse(&offline, arguments, &status))
        return status;
    return conclude(check(&offline.settings, offline.flags[0].value, &error), &error);
}

/* Damage would be sealed in, or lost without a word. */
static bool begin_rekey(struct directory *directory, const struct settings *settings, struct error *error)
{
    struct disk *disk = &directory->disk;
    if (unfinished_is(disk, UNFINISHED_REKEY))
        return true;
    struct verdict verdict;
    directory_ignore_writes(directory, true);
    bool ok = run_inspection(settings, disk, NULL, &verdict, error);
    directory_ignore_writes(directory, false);
    return ok && (!verdict.findings || refuse_damaged(settings, error)) &&
           rekey_begin(disk, verdict.first_log_file, error);
}

static bool rekey(const struct settings *settings, struct key *key, struct error *error)
{
    struct directory directory;
    if (!offline_find_data(settings, error) || !key_file_open_directory(&directory, settings, error))
        return false;
    struct meter meter = meter_of(key ? "encrypting" : "decrypting");
    bool ok = (key_id(key) != key_id(directory.disk.key) ||
               error_set(error, ERROR_INVALID, "%s; name the present key with --encryption-key-file",
                         key ? "the new key is the same as the old one" : "there is no key to take off")) &&
              begin_rekey(&directory, settings, error) &&
              rekey_finish(&directory.disk, key, &meter.progress, error);
    report_progress_end();
    directory_close(&directory);
    if (ok && key)
        report_line("%s is encrypted; serve it with --encryption-key-file %s", settings->data_dir,
                    key_name(key));
    else if (ok)
        report_line("%s is no longer encrypted; serve it without --encryption-key-file", settings->data_dir);
    return ok;
}

int check_and_rekey(char *const *arguments)
{
    struct offline offline = {
        .usage =
            "Usage: headrace rekey [DIR] [--config FILE] [--encryption-key-file OLD] --new-key-file NEW\n"
            "       headrace rekey [DIR] [--config FILE] --encryption-key-file OLD --decrypt\n\n"
            "Encrypts the data directory of a stopped broker, changes its key, or decrypts it.\n"
            "If it is cut short, run it again.\n",
        .flags = {{"new-key-file", .takes_value = true}, {"decrypt", .takes_value = false}},
    };
    int status;
    if (!parse(&offline, arguments, &status))
        return status;
    const char *path = offline.flags[0].value;
    if (!path == !offline.flags[1].value)
        return offline_misused(&offline);
    struct key *key;
    struct error error;
    bool ok = key_file_read("new-key-file", path ? path : "", &key, &error) &&
              rekey(&offline.settings, key, &error);
    key_free(key);
    return conclude(ok, &error);
}
