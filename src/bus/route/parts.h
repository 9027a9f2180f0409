/* The messages that the steps have split from one. */
#pragma once

#include "bus/route/step/step.h"

/* Gives each an id of its own, as in "17_part2", where they have a message_id or an x-dedup-id. Otherwise an
 * inbox or a queue that deduplicates would take all but the first for repetitions. One alone keeps its id. */
void parts_tell_apart(struct messages *parts);
