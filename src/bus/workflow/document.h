/* The JSON that passes between a run and its workers. What they send is checked and then kept as text, so
 * no number in it is ever rounded. */
#pragma once

#include "bus/workflow/run.h"
#include "core/selector/value.h"

enum verdict {
    VERDICT_SUCCESS,
    VERDICT_SETBACK, /* an error that is worth another attempt */
    VERDICT_FAILURE,
};

/* A message's body as a JSON value: itself if it is JSON, null if it is empty, a string if it is other text,
 * and otherwise a string of its base64. */
struct content {
    struct slice json; /* no data if it takes more than RUN_DATA_MAX */
    struct buffer converted;
    json_t *parsed; /* with its integers as reals; NULL unless the body was JSON */
};

/* It may borrow from `body`. */
struct content content_of(struct slice body);
void content_free(struct content *content);

/* Looks for x-error and x-retry. The words of an error, cut to RUN_REASON_MAX, go into `reason`. */
enum verdict document_judge_reply(const struct message *reply, const struct content *content,
                                  struct buffer *reason);

/* The body of the run's latest command. */
void document_put_command(const struct run *run, struct slice message_id, struct slice reply_to,
                          struct buffer *out);

/* The final body, which is also what `when` and `equals` see on the way. */
void document_put_run(const struct run *run, struct buffer *out);

/* What an event and the run that awaits it have in common. False unless `value` is text or a whole number,
 * which equals its digits. */
bool document_match_key(const struct await_rule *rule, struct value value, uint8_t key[MATCH_KEY_SIZE]);
