/* Where runs and the events that they await meet. Whichever comes first waits, under their match key. An
 * event goes to one run, the one that has waited longest. */
#pragma once

#include "bus/workflow/tracker.h"

void awaiting_join(struct tracker *tracker, const uint8_t key[MATCH_KEY_SIZE]);
void awaiting_leave(struct tracker *tracker);

/* NULL if there is none. */
struct tracker *awaiting_find_run(const struct workflow *workflow, const uint8_t key[MATCH_KEY_SIZE]);

/* Keeps an event for a run that is yet to await it. If none has by the rule's `keep`, it is diverted. */
void awaiting_keep_event(struct workflow *workflow, const struct await_rule *rule,
                         const uint8_t key[MATCH_KEY_SIZE], const struct message *event);

/* The oldest event that was kept for what the run awaits, which is kept no longer. NULL if there is none. */
struct message *awaiting_take_event(struct tracker *tracker);

/* For workflow.c. The trackers are freed first. */

bool awaiting_restore(struct workflow *workflow, uint64_t number, struct slice row);
void awaiting_free_all(struct workflow *workflow);
