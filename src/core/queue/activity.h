/* What an operator wants to know of a queue beyond its counters: rates, processing time, and what is stuck.
 */
#pragma once

#include "base/histogram.h"
#include "base/list.h"
#include "core/history.h"

struct queue;

/* A queue gets one with its first message. */
struct activity {
    struct link link; /* in the broker's list of those that have more than one sample, least recent first */
    struct history history;
    struct histogram *processing; /* from delivery to acknowledgement; NULL until there has been one */
    uint64_t processed;           /* its count */
    int64_t dead_letter_at;       /* when it last took one in since the start, or 0 */
};

/* Brings the histories of the queue and of the broker up to date. For the end of each run of the queue. */
void activity_record(struct queue *queue);

/* The same for the messages that recovery has found, which are no growth. */
void activity_record_recovered(struct queue *queue);

/* A message that was delivered at this time has been acknowledged. */
void activity_note_processed(struct queue *queue, int64_t delivered_at);

/* It has taken in a dead letter. */
void activity_note_dead_letter(struct queue *queue);

void activity_free(struct queue *queue);

const struct history *activity_history(const struct queue *queue);

/* When the oldest message in its lanes arrived, or NEVER. If that is on disk, its page's oldest counts. */
int64_t activity_oldest_arrival(const struct queue *queue);
