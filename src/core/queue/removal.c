#include "core/queue/removal.h"

static enum scan_verdict visit(struct scan *scan, const struct sighting *sighting)
{
    struct removal *removal = container_of(scan, struct removal, scan);
    if (sighting->state == STATE_LEASED) {
        removal->leased++;
        return SCAN_NEXT;
    }
    if (!scan_may_move(scan))
        return SCAN_WAIT;
    removal->removed++;
    scan->queue->counters.purged++;
    return SCAN_REMOVE;
}

static void ended(struct scan *scan, const struct error *error)
{
    struct removal *removal = container_of(scan, struct removal, scan);
    if (error || scan->is_in_lanes)
        removal->done(removal, error);
    else
        scan_begin_lanes(scan, SCAN_FROM_THE_TOP);
}

bool removal_start(struct removal *removal, const struct client *client, struct slice queue,
                   struct error *error)
{
    static const struct scan_ops ops = {visit, ended};
    struct scan *scan = &removal->scan;
    scan->ops = &ops;
    scan->queue = scan_require_queue(client, queue, error);
    if (!scan->queue)
        return false;
    if (scan->queue->settings.type == QUEUE_STREAM)
        return error_set(error, ERROR_CONFLICT,
                         "queue '%.*s' is a stream, from which nothing can be removed; limit it with "
                         "x-max-age or x-max-length-bytes",
                         SLICE_ARGS(queue));
    /* The delayed come first, so that one which falls due meanwhile is met in its lane. */
    scan_begin_delayed(scan, INT64_MIN);
    return true;
}
