/* Moves runs on: reads a run's row, hands the machine what has happened, sends what that asks for and writes
 * the row. Each call does all that within one record of the log. */
#pragma once

#include "bus/workflow/tracker.h"
#include "core/reply.h"

/* For a message from one of the workflow's queues. The caller acknowledges it if these succeed. Otherwise
 * there is no room for it yet, the error says why, and nothing has become of it. */
bool engine_take_start(struct workflow *workflow, const struct message *message, struct error *error);
bool engine_take_event(struct workflow *workflow, struct slice queue, const struct message *message,
                       struct error *error);

enum reply_fate engine_take_reply(struct workflows *all, struct vhost *vhost, const struct message *reply);

/* Its timer has fired. */
void engine_note_time(struct tracker *tracker);

/* What an operator does. Returns the run that goes on, or NULL with ERROR_CONFLICT if there is nothing to do.
 */
typedef struct tracker *engine_intervention(struct tracker *tracker, struct slice user, struct error *error);

/* Sends the command that the run waits for again, or starts a new run in place of one that has failed. */
engine_intervention engine_retry;

/* Has a running run undone, or a stuck one go on without the undo that fails. */
engine_intervention engine_cancel;
