/* Runs the core and the store in a seeded simulation: see simulation.h. */
#include <getopt.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "simulation.h"

static const char usage[] =
    "Usage: simulate [--seed FIRST] [--count N] [--trace] [--rot] [--ignore-sync WHAT]\n\n"
    "With no flags, a quick pass over every mode.\n\n"
    "  --seed FIRST        The first seed [1]\n"
    "  --count N           How many seeds to run [1]\n"
    "  --trace             Print every step\n"
    "  --rot               End each run by flipping a bit on the disk\n"
    "  --ignore-sync WHAT  Have the disk ignore syncs of log, segments, checkpoint or directory\n";

static const char *const sync_names[] = {"none", "log", "segments", "checkpoint", "directory"};

enum { QUICK_SEEDS = 30, QUICK_ROT_SEEDS = 30, SEEDS_TO_NOTICE_MAX = 200 };

struct tally {
    uint64_t passed, failed;
};

/* exit() has the leak checker look at this run. */
static void run_one(void *request)
{
    simulation_run(request);
    exit(EXIT_SUCCESS);
}

static void run_seeds(struct run_request request, uint64_t count, struct tally *tally)
{
    for (; count > 0; count--, request.seed++) {
        bool ok = report_isolate(request.report, run_one, &request);
        *(ok ? &tally->passed : &tally->failed) += 1;
        if (!ok)
            printf("FAILED --seed %" PRIu64 "%s: %s\n", request.seed, request.rots ? " --rot" : "",
                   request.report->failure);
    }
}

static void expect(struct tally *tally, bool ok, const char *complaint, const char *subject)
{
    *(ok ? &tally->passed : &tally->failed) += 1;
    if (!ok)
        printf("FAILED: %s %s\n", complaint, subject);
}

/* The same seed must pass on an honest disk, so that the missing sync is what it noticed. */
static bool notices_missing_sync(enum ignored_sync ignored)
{
    struct report *report = report_share(sizeof *report);
    struct run_request request = {.seed = 1, .ignored = ignored, .report = report};
    while (request.seed <= SEEDS_TO_NOTICE_MAX && report_isolate(report, run_one, &request))
        request.seed++;
    bool noticed = request.seed <= SEEDS_TO_NOTICE_MAX;
    if (noticed)
        printf("without syncs of the %s, seed %" PRIu64 " fails as it should: %.90s\n", sync_names[ignored],
               request.seed, report->failure);
    request.ignored = IGNORE_NONE;
    noticed = noticed && report_isolate(report, run_one, &request);
    munmap(report, sizeof *report);
    return noticed;
}

/* Returns the name of one that is 0, or NULL. */
static const char *print_counts(const struct report *report)
{
#define EVENT_ROW(name) {#name, report->counts.name},
#define DISK_ROW(name) {#name, report->disk.name},
    const struct {
        const char *name;
        uint64_t count;
    } rows[] = {EVENTS(EVENT_ROW) DISK_EVENTS(DISK_ROW)};
    const char *missing = NULL;
    for (size_t i = 0; i < count_of(rows); i++) {
        printf("%10" PRIu64 " %-19s%s", rows[i].count, rows[i].name,
               i % 4 == 3 || i + 1 == count_of(rows) ? "\n" : "");
        missing = rows[i].count ? missing : rows[i].name;
    }
    if (report->rot_refused + report->rot_stopped_queue + report->rot_harmless)
        printf("rot: %" PRIu64 " refusals to start, %" PRIu64 " stopped queues, %" PRIu64 " harmless\n",
               report->rot_refused, report->rot_stopped_queue, report->rot_harmless);
    return missing;
}

static void run_quick_pass(struct report *report, struct tally *tally)
{
    run_seeds((struct run_request){.seed = 1, .report = report}, QUICK_SEEDS, tally);
    run_seeds((struct run_request){.seed = 1 + QUICK_SEEDS, .rots = true, .report = report}, QUICK_ROT_SEEDS,
              tally);
    const char *missing = print_counts(report);
    expect(tally, !missing, "the runs had no", missing);
    expect(tally, report->rot_refused && report->rot_stopped_queue, "rot did not hit",
           "both the log and a segment");
    for (enum ignored_sync ignored = IGNORE_LOG; ignored <= IGNORE_DIRECTORY; ignored++)
        expect(tally, notices_missing_sync(ignored), "nothing noticed the missing syncs of the",
               sync_names[ignored]);
}

static bool parse_number(const char *text, uint64_t *number)
{
    int64_t value = 0;
    bool ok = slice_to_integer(slice_of_string(text), &value) && value >= 0;
    *number = (uint64_t)value;
    return ok;
}

static bool parse_sync(const char *text, enum ignored_sync *ignored)
{
    for (*ignored = IGNORE_LOG; *ignored <= IGNORE_DIRECTORY; ++*ignored) {
        if (strcmp(text, sync_names[*ignored]) == 0)
            return true;
    }
    return false;
}

static bool parse_flags(int argc, char **argv, struct run_request *request, uint64_t *count)
{
    static const struct option flags[] = {
        {"seed", required_argument, NULL, 's'},
        {"count", required_argument, NULL, 'c'},
        {"trace", no_argument, NULL, 't'},
        {"rot", no_argument, NULL, 'r'},
        {"ignore-sync", required_argument, NULL, 'i'},
        {0},
    };
    for (int flag; (flag = getopt_long(argc, argv, "", flags, NULL)) != -1;) {
        if (flag == '?' || (flag == 's' && !parse_number(optarg, &request->seed)) ||
            (flag == 'c' && !parse_number(optarg, count)) ||
            (flag == 'i' && !parse_sync(optarg, &request->ignored)))
            return false;
        request->rots |= flag == 'r';
        if (flag == 't')
            request->report->trace = stdout;
    }
    return optind == argc;
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0); /* or a child would repeat what its parent has not flushed */
    struct report *report = report_share(sizeof *report);
    struct run_request request = {.seed = 1, .report = report};
    uint64_t count = 1;
    if (!parse_flags(argc, argv, &request, &count)) {
        fputs(usage, stderr);
        return 2;
    }
    struct tally tally = {0};
    if (argc == 1) {
        run_quick_pass(report, &tally);
    } else {
        run_seeds(request, count, &tally);
        print_counts(report);
    }
    printf("%" PRIu64 " passed, %" PRIu64 " failed\n", tally.passed, tally.failed);
    return tally.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
