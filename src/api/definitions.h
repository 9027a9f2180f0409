/* Definitions: a broker's vhosts, users, policies and topology as one JSON document, in RabbitMQ's format. */
#pragma once

#include "base/json.h"
#include "core/broker.h"

/* Checks the document as a whole and applies it in one log record, with every right, deleting nothing.
 * It logs what changed. If it fails, nothing has changed, and the error names the place and the cause. */
bool definitions_apply_at_start(struct broker *broker, json_t *document, struct error *error);
