/* A message as the messaging routes show it. */
#pragma once

#include "base/json.h"
#include "core/message/message.h"

/* The publisher's message-id, or else the broker's. */
json_t *message_json_id(const struct message *message);

/* An object with its ids, its properties and at most `body_max` bytes of its body. */
json_t *message_json(const struct message *message, size_t body_max);
