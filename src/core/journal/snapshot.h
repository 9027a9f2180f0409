/* Takes the checkpoint: each durable object in the order of its age, a piece at a time between other work.
 * An object is written as the operations that would make it, with the position at which it was taken. */
#pragma once

#include "core/broker.h"

/* Begins one if it is due, and hands the store as many pieces as it wants. For the end of each turn. */
void snapshot_step(struct broker *broker);

/* Begins one although none is due. None may be under way. */
void snapshot_begin(struct broker *broker);
