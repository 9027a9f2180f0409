/* An HTTP endpoint as a sink: {webhook: {url, secret}}. Each message is one POST, signed as Standard Webhooks
 * 1.0.0 describes. They go one at a time, so that they arrive in order. */
#pragma once

#include "bus/route/endpoint.h"

extern const struct sink_type webhook_sink_type;
