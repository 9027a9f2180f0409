#include "core/access/quota.h"

#include <inttypes.h>

#include "core/queue/delay.h"

/* Together they keep measuring to a small share of the broker's time. */
enum { QUEUES_PER_PAUSE_MS = 500, BYTES_PER_PAUSE_MS = 256 * MiB, BLOCKED_PAUSE_MS = 50 };

uint64_t quota_measure_queue(const struct queue *queue)
{
    uint64_t bytes = delay_footprint(queue);
    for (size_t i = 0; i < queue->lane_count; i++)
        bytes += queue->lanes[i] ? lane_footprint(queue->lanes[i]) : 0;
    return bytes;
}

uint64_t quota_measure(const struct vhost *vhost)
{
    uint64_t bytes = 0;
    struct slice *name;
    map_each (name, &vhost->queues)
        bytes += quota_measure_queue(container_of(name, struct queue, name));
    return bytes;
}

static void report(const struct vhost *vhost)
{
    const struct logger *logger = vhost->broker->logger;
    if (vhost->over_quota)
        logger_say(logger, LOG_WARNING,
                   "vhost '%.*s' holds more than its max-disk-bytes of %" PRId64
                   "; its publishers are blocked until messages are consumed or the limit is raised",
                   SLICE_ARGS(vhost->name), vhost->limits[LIMIT_DISK_BYTES]);
    else
        logger_say(logger, LOG_INFO, "vhost '%.*s' is within its disk quota again; its publishers may go on",
                   SLICE_ARGS(vhost->name));
}

static void judge(struct timer *timer)
{
    struct vhost *vhost = container_of(timer, struct vhost, quota.timer);
    struct broker *broker = vhost->broker;
    uint64_t limit = (uint64_t)vhost->limits[LIMIT_DISK_BYTES];
    uint64_t used = vhost->quota.estimate = quota_measure(vhost);
    bool over = used > (vhost->over_quota ? limit - limit / 16 : limit);
    if (over != vhost->over_quota) {
        vhost->over_quota = over;
        report(vhost);
    }
    uint64_t pause = vhost->queues.count / QUEUES_PER_PAUSE_MS + used / BYTES_PER_PAUSE_MS;
    vhost->quota.rests_until = broker_now(broker) + (int64_t)pause;
    if (over)
        timer_start(&broker->timers, timer, vhost->quota.rests_until + BLOCKED_PAUSE_MS, judge);
    else
        list_splice(&broker->waiting_clients, &vhost->quota.waiting);
}

APART void quota_review(struct vhost *vhost)
{
    timer_start_by(&vhost->broker->timers, &vhost->quota.timer, vhost->quota.rests_until, judge);
}
