/* Rows as messages, and messages as rows. A row is one cell for each column of its layout. */
#pragma once

#include "bus/database/layout.h"
#include "core/broker.h"
#include "core/message/message.h"

/* A persistent message. For a row that makes no good one, `fault->kind` is set, and the message has the body,
 * and the other columns as headers. */
struct message *row_to_message(const struct layout *layout, const struct cell *row, struct broker *broker,
                               struct error *fault);

/* Adds it to an INSERT, as in "($1, $2)". */
void row_put_message(struct query *query, const struct layout *layout, const struct message *message);
