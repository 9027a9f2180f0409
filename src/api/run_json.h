/* A workflow's run as the API shows it. docs/workflows.md lists the members. */
#pragma once

#include "bus/workflow/tracker.h"

/* A line of a list. */
json_t *run_json_summary(const struct tracker *tracker);

/* The same with its input, results, steps and history. */
json_t *run_json_whole(const struct tracker *tracker);
