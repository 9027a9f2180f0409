/* RabbitMQ's stream filters: a consumer names the values of the header x-stream-filter-value that it wants.
 */
#pragma once

#include "core/selector/selector.h"

/* Makes a selector of a consumer's x-stream-filter and x-stream-match-unfiltered. If it has no filter,
 * `selector` is left alone. */
bool stream_filter_compile(struct slice arguments, struct selector **selector, struct error *error);
