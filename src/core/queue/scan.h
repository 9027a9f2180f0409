/* A scan goes through a queue's messages with a position of its own, a few in each run of the queue and one
 * page from the disk at a time. It covers those that are there when it begins, and by itself changes nothing.
 * Browsing, removing and redriving are built on it. */
#pragma once

#include "core/queue/delay.h"
#include "core/queue/filter.h"

enum { SCANS_PER_QUEUE_MAX = 64 };

struct sighting {
    struct entry entry; /* retain the message to keep it */
    enum message_state state;
    place_t place; /* unless it is delayed */
    uint32_t attempts;
    int64_t due; /* of a delay, a back-off or a receipt's lease; else 0 */
};

enum scan_verdict {
    SCAN_NEXT,
    SCAN_REMOVE, /* take it out of the queue, in the open record; not for one that is leased */
    SCAN_WAIT,   /* show it again in the next run, which the visitor has asked for */
    SCAN_STOP,
};

struct scan;

struct scan_ops {
    /* For each message that the filter takes. It may add messages to other queues. */
    enum scan_verdict (*visit)(struct scan *scan, const struct sighting *sighting);
    /* The scan has stopped, and may be begun again or freed. There is an error if the queue was deleted or is
     * damaged. As with a consumer's callbacks, it must not call into the rest of the core. */
    void (*ended)(struct scan *scan, const struct error *error);
};

/* Embed it, and set the first three members. */
struct scan {
    const struct scan_ops *ops;
    struct queue *queue;
    struct filter filter; /* its own */

    uint64_t examined;
    int64_t latest_due; /* the visitor may lower it: delayed messages that are due later need not be shown */

    struct link link; /* in its queue's scans, while it goes on */
    bool is_in_lanes;
    size_t index;      /* of the lane or the run; SIZE_MAX for the heap */
    uint64_t sequence; /* the next one there */
    uint64_t borrowed; /* one more than the `first` of the page that it had read for itself, or 0 */
    uint64_t *ends;    /* of the lanes */
    int64_t earliest_due;
    struct delay_view view;
};

/* The queue for a scan, if the client may read it and it has room for another. */
struct queue *scan_require_queue(const struct client *client, struct slice name, struct error *error);

/* Goes down the lanes from `first`, each in its order. SCAN_FROM_THE_TOP covers them all. */
#define SCAN_FROM_THE_TOP ((place_t)UINT8_MAX << PLACE_LANE_SHIFT)
void scan_begin_lanes(struct scan *scan, place_t first);

/* Goes through the delayed messages in no order. Those due before `earliest_due` need not be shown. */
void scan_begin_delayed(struct scan *scan, int64_t earliest_due);

/* For a visitor, before it moves or removes a message. After a no, its verdict is SCAN_WAIT. */
bool scan_may_move(struct scan *scan);

static inline bool scan_is_running(const struct scan *scan)
{
    return link_in_list(&scan->link);
}

/* Stops it, if it goes on, without calling `ended`, and frees its filter. */
void scan_close(struct scan *scan);

/* For the queue: in each of its runs, once it is damaged, and as it is freed. */
void scan_step_all(struct queue *queue);
void scan_fail_all(struct queue *queue, const struct error *error);
void scan_abandon_queue(struct queue *queue);
