/* Runs a cluster in a seeded simulation: see world.h. */
#include <inttypes.h>

#include "world.h"

static const char usage[] = "Usage: simulate_cluster [FIRST-SEED [COUNT]]\n\n"
                            "With nothing, a quick pass. One seed is traced.\n";

enum { QUICK_SEEDS = 16, SEEDS_TO_NOTICE_MAX = 300 };

/* exit() has the leak checker look at this run. */
static void run_one(void *trial)
{
    chaos_run(trial);
    exit(EXIT_SUCCESS);
}

static bool passes(struct trial trial)
{
    return report_isolate(&trial.findings->report, run_one, &trial);
}

static uint64_t count_failures(struct findings *findings, uint64_t first, uint64_t count)
{
    uint64_t failures = 0;
    for (uint64_t seed = first; seed < first + count; seed++) {
        if (passes((struct trial){seed, SABOTAGE_NONE, findings}))
            continue;
        printf("FAILED: seed %" PRIu64 ": %s\n", seed, findings->report.failure);
        failures++;
    }
    printf("%" PRIu64 " passed, %" PRIu64 " failed\n", count - failures, failures);
    return failures;
}

/* False if one is 0. */
static bool print_counts(const struct findings *findings)
{
#define EVENT_ROW(name) {#name, findings->counts.name},
    const struct {
        const char *name;
        uint64_t count;
    } rows[] = {CLUSTER_EVENTS(EVENT_ROW)};
    bool has_all = true;
    for (size_t i = 0; i < count_of(rows); i++) {
        printf("%10" PRIu64 " %-17s%s", rows[i].count, rows[i].name, i % 3 == 2 ? "\n" : "");
        has_all &= rows[i].count > 0;
    }
    return has_all;
}

/* The same seed must pass without the sabotage, so that this is what it noticed. */
static bool notices(struct findings *findings, enum sabotage sabotage, const char *words)
{
    for (uint64_t seed = 1; seed <= SEEDS_TO_NOTICE_MAX; seed++) {
        if (passes((struct trial){seed, sabotage, findings}))
            continue;
        printf("with %s, seed %" PRIu64 " fails as it should: %.90s\n", words, seed,
               findings->report.failure);
        return passes((struct trial){seed, SABOTAGE_NONE, findings});
    }
    printf("FAILED: nothing noticed %s\n", words);
    return false;
}

static bool passes_quickly(struct findings *findings)
{
    return !count_failures(findings, 1, QUICK_SEEDS) && print_counts(findings) &&
           notices(findings, SABOTAGE_SYNCS, "disks that do not sync") &&
           notices(findings, SABOTAGE_ETCD, "an etcd that compares no revisions");
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0); /* or a child would repeat what its parent has not flushed */
    struct findings *findings = report_share(sizeof *findings);
    if (argc == 1)
        return passes_quickly(findings) ? EXIT_SUCCESS : EXIT_FAILURE;
    int64_t first = 0, count = 1;
    if (argc > 3 || !slice_to_integer(slice_of_string(argv[1]), &first) ||
        (argc == 3 && !slice_to_integer(slice_of_string(argv[2]), &count)) || count < 1) {
        fputs(usage, stderr);
        return 2;
    }
    findings->report.trace = count == 1 ? stdout : NULL;
    uint64_t failures = count_failures(findings, (uint64_t)first, (uint64_t)count);
    print_counts(findings);
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
