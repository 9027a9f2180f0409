/* The node's alarms, for the routes that tell of them. */
#pragma once

#include "base/json.h"
#include "core/broker.h"

/* An array of sentences that go on from "the broker is up, but". They name nothing, so anybody may read them.
 */
json_t *health_alarms(const struct broker *broker);
