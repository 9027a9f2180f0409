/* Takes out of a queue the ready messages that are too old, and those that are too many. */
#pragma once

#include "core/queue/page.h"

struct queue;

/* The last moment at which the message may be delivered, or NEVER. */
int64_t expiry_of(const struct queue *queue, const struct entry *entry);

bool expiry_has_passed(const struct queue *queue, const struct entry *entry);

/* Whether its time to live is 0: it goes to a consumer that is waiting as it arrives, or to none. */
bool expiry_is_immediate(const struct queue *queue, const struct entry *entry);

/* A message has arrived. */
void expiry_expect_entry(struct queue *queue, const struct entry *entry);

/* A message with this expiry has come into memory. */
void expiry_expect(struct queue *queue, int64_t expiry);

/* A message has come back, and may have expired meanwhile. */
void expiry_look_again(struct queue *queue);

/* For each run of the queue. */
void expiry_enforce(struct queue *queue);
