#include "base/timer.h"

void timers_free(struct timers *timers)
{
    free(timers->heap.items);
    *timers = (struct timers){0};
}

int64_t timers_next(const struct timers *timers)
{
    return timers->heap.count ? timers->heap.items[0].due : NEVER;
}

static void set(struct timers *timers, size_t index, struct timer_slot slot)
{
    timers->heap.items[index] = slot;
    slot.timer->slot = index + 1;
}

/* Puts `slot` into the hole at `index`, then up or down to where it belongs. */
static void sift(struct timers *timers, size_t index, struct timer_slot slot)
{
    const struct timer_slot *heap = timers->heap.items;
    for (; index > 0 && slot.due < heap[(index - 1) / 2].due; index = (index - 1) / 2)
        set(timers, index, heap[(index - 1) / 2]);
    for (size_t child; (child = index * 2 + 1) < timers->heap.count; index = child) {
        if (child + 1 < timers->heap.count && heap[child + 1].due < heap[child].due)
            child++;
        if (heap[child].due >= slot.due)
            break;
        set(timers, index, heap[child]);
    }
    set(timers, index, slot);
}

APART void timer_stop(struct timers *timers, struct timer *timer)
{
    if (!timer_running(timer))
        return;
    struct timer_slot last = timers->heap.items[--timers->heap.count];
    if (last.timer != timer)
        sift(timers, timer->slot - 1, last);
    timer->slot = 0;
}

APART void timer_start(struct timers *timers, struct timer *timer, int64_t due, timer_fn *fire)
{
    if (due == NEVER) {
        timer_stop(timers, timer);
        return;
    }
    struct timer_slot slot = {due, timer};
    timer->fire = fire;
    if (!timer_running(timer)) {
        array_push(&timers->heap, slot);
        timer->slot = timers->heap.count;
    }
    sift(timers, timer->slot - 1, slot);
}

APART void timer_start_by(struct timers *timers, struct timer *timer, int64_t due, timer_fn *fire)
{
    if (!timer_running(timer) || due < timers->heap.items[timer->slot - 1].due)
        timer_start(timers, timer, due, fire);
}

void timers_fire(struct timers *timers, size_t most)
{
    for (; most > 0 && timers_next(timers) <= timers->now; most--) {
        struct timer *timer = timers->heap.items[0].timer;
        timer_stop(timers, timer);
        timer->fire(timer);
    }
}
