/* What the commands share that work on a stopped broker's data directory. They take the broker's settings, so
 * that --config, --data-dir and --encryption-key-file mean what they do for serve. */
#pragma once

#include "cli/settings.h"
#include "store/progress.h"

struct offline_flag {
    const char *name;
    bool takes_value;
    const char *value; /* as given; "" if it takes none; else NULL */
};

struct offline {
    const char *usage;
    struct offline_flag flags[2];
    const char *operand; /* NULL if none is given */
    struct settings settings;
};

/* Set `usage` and the flags' names first. False if the command is over, with this exit status. */
bool offline_parse(struct offline *offline, char *const *arguments, int *status);

/* Prints the usage as a failure, and returns the exit status. */
int offline_misused(const struct offline *offline);

/* False unless data-dir has been a broker's, so that a misspelt one is not created. */
bool offline_find_data(const struct settings *settings, struct error *error);

/* False unless there is nothing at `path`, or an empty directory. */
bool offline_check_vacant(const char *path, struct error *error);

/* Shows a percentage on a terminal. End it with report_progress_end. */
struct meter {
    struct progress progress;
    const char *doing;
    uint64_t shown;
};

struct meter meter_of(const char *doing);
