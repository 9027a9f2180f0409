/* Decides which messages stay in memory. A queue that is being consumed may use the whole cache, so that a
 * message which is taken promptly is written once, to the log; any other keeps a few pages. When all
 * together outgrow the cache, each queue is cut back to an equal share. */
#pragma once

#include "core/broker.h"

struct queue;

/* For the end of each run of the queue. */
void cache_fit(struct queue *queue);

/* In place of their runs, while the log is being replayed. */
void cache_fit_awake(struct broker *broker);

/* For the end of each turn: cuts back queues that have gone quiet. */
void cache_balance(struct broker *broker);

void cache_forget(struct queue *queue);

/* A few messages that stay behind must not keep a whole segment on disk. So segments that have lost most of
 * their messages are looked for, a while after any has lost one, and the rest is brought into memory. */
void rescue_schedule(struct broker *broker);

static inline void rescue_consider(struct broker *broker)
{
    if (!timer_running(&broker->rescue.timer))
        rescue_schedule(broker);
}

/* For each turn, before the queues run and might evict what it has had read. */
void rescue_step(struct broker *broker);
