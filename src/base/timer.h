/* Timers on a clock that is handed in. Zeroed, a set of timers is empty and a timer is stopped. */
#pragma once

#include "base/memory.h"

struct timer;
typedef void timer_fn(struct timer *timer);

/* Embed it, and get back to the owner with container_of. */
struct timer {
    timer_fn *fire;
    size_t slot; /* its place in the heap plus one; 0 while stopped */
};

struct timer_slot {
    int64_t due;
    struct timer *timer;
};

struct timers {
    int64_t now; /* set by the owner, once for each batch of work; it never goes back */
    ARRAY_OF(struct timer_slot) heap;
};

void timers_free(struct timers *timers);

/* When the first timer is due, or NEVER. */
int64_t timers_next(const struct timers *timers);

/* Fires the timers that are due, earliest first, but not more than `most`. Each is stopped before it fires.
 */
void timers_fire(struct timers *timers, size_t most);

/* Starts the timer or moves it. NEVER stops it. */
void timer_start(struct timers *timers, struct timer *timer, int64_t due, timer_fn *fire);

/* The same, unless it will fire by `due` anyway. */
void timer_start_by(struct timers *timers, struct timer *timer, int64_t due, timer_fn *fire);

void timer_stop(struct timers *timers, struct timer *timer);

static inline bool timer_running(const struct timer *timer)
{
    return timer->slot != 0;
}
