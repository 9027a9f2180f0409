/* `headrace serve`: joins a data directory, a broker, the loop and the protocols, and runs them. */
#pragma once

#include "cli/settings.h"

/* Runs until SIGTERM or SIGINT, or until the disk fails. Reports its own errors; returns the exit status. */
int serve_run(const struct settings *settings);
