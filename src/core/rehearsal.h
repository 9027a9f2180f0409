/* A rehearsal is a copy of a broker's definitions, with no messages, no clients and no disk. A series of
 * changes can be tried on it through the core's usual functions, to learn whether all of them will succeed.
 * It has no turns, so nothing may be published to it. */
#pragma once

#include "core/broker.h"

struct broker *rehearsal_open(struct broker *original);
void rehearsal_close(struct broker *rehearsal);
