/* An intake consumes one queue for a workflow: the one that starts runs, or one of awaited events. A message
 * is acknowledged in the record that has its effects. */
#pragma once

#include "bus/workflow/workflow.h"

/* Opens and closes intakes, to suit the definition and the versions that have unfinished runs. */
void intake_review(struct workflow *workflow);

/* For the workflow's task. */
void intake_work(struct workflow *workflow);

/* Why one of them takes no messages now, or NULL. */
const char *intake_obstacle(const struct workflow *workflow);

/* What has not been handled goes back to its queue. */
void intake_close_all(struct workflow *workflow);
