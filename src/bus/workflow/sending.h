/* The messages that a workflow makes. Each goes into the open record, with the change to its run, so none can
 * be refused: a queue takes it whatever its limits, and a queue that is missing is declared again. */
#pragma once

#include "bus/workflow/workflow.h"

struct queue *sending_provide_queue(struct workflow *workflow, struct slice name);

/* The run's latest command. */
struct ticket sending_command(struct workflow *workflow, const struct run *run);

/* Its final body, if the plan has a place for that. */
void sending_ending(struct workflow *workflow, const struct run *run);

/* A message that came from `source` and is of no use goes, with the reason in a header, to the dead-letter
 * target of that queue, or else to the workflow's own. */
void sending_divert(struct workflow *workflow, struct slice source, const struct message *message,
                    const char *reason);
