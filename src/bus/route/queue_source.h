/* A queue of this broker as a source. */
#pragma once

#include "bus/route/endpoint.h"

extern const struct source_type queue_source_type;

/* Before the source is closed, for each tag that is not settled. */
void queue_source_give_back(uint64_t tag);
