/* A vhost's disk quota. What its queues hold is estimated from above as messages are published, and is
 * measured only when the estimate passes the quota, and from time to time while the vhost is over it. */
#pragma once

#include "core/vhost.h"

struct queue;

/* The bytes of its messages, on disk and in memory, with their properties. It visits every queue. */
uint64_t quota_measure(const struct vhost *vhost);
uint64_t quota_measure_queue(const struct queue *queue);

/* Has it measured soon. */
void quota_review(struct vhost *vhost);

static inline void quota_note_arrival(struct vhost *vhost, uint64_t bytes)
{
    vhost->quota.estimate += bytes;
    if (unlikely(vhost->quota.estimate > (uint64_t)vhost->limits[LIMIT_DISK_BYTES]))
        quota_review(vhost);
}
