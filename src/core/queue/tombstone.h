/* Delayed messages that are cancelled but still lie in the heap or in a run. Each tombstone stands for one
 * such message, and goes when that is met. They are kept in a map, which is empty when zeroed. */
#pragma once

#include "core/queue/delay.h"

void tombstone_add(struct map *tombstones, const struct delay_key *key, bool durable);
bool tombstone_covers(const struct map *tombstones, const struct delay_key *key);

/* Removes it. False if there is none. */
bool tombstone_take(struct map *tombstones, const struct delay_key *key);

/* Writes OP_CANCEL: for one key, or for all the durable ones. */
void tombstone_write(struct journal *out, uint64_t queue, const struct delay_key *key);
void tombstone_save_all(const struct map *tombstones, struct journal *out, uint64_t queue);

void tombstone_free_all(struct map *tombstones);
