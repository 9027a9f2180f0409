#include "core/history.h"

void history_free(struct history *history)
{
    free(history->samples.items);
    *history = (struct history){0};
}

void history_record(struct history *history, const struct sample *sample)
{
    struct sample *items = history->samples.items;
    size_t count = history->samples.count;
    if (count && items[count - 1].time / HISTORY_INTERVAL_MS == sample->time / HISTORY_INTERVAL_MS) {
        items[count - 1] = *sample;
        return;
    }
    size_t stale = 0;
    while (stale + 1 < count && items[stale + 1].time < sample->time - HISTORY_SPAN_MS)
        stale++;
    if (stale)
        memmove(items, items + stale, (count - stale) * sizeof *items);
    history->samples.count -= stale;
    array_push(&history->samples, *sample);
}

void history_shrink(struct history *history)
{
    struct sample latest = history_at(history, NEVER);
    history_free(history);
    history_record(history, &latest);
}

struct sample history_at(const struct history *history, int64_t time)
{
    size_t count = history->samples.count;
    while (count && history->samples.items[count - 1].time > time)
        count--;
    return count ? history->samples.items[count - 1] : (struct sample){0};
}

struct rates history_rates_since(const struct history *history, int64_t start, int64_t now)
{
    struct sample then = history_at(history, start - 1);
    struct sample latest = history_at(history, NEVER);
    double seconds = (double)(now - start) / 1000;
    return (struct rates){
        .published = (double)(latest.published - then.published) / seconds,
        .delivered = (double)(latest.delivered - then.delivered) / seconds,
        .acknowledged = (double)(latest.acknowledged - then.acknowledged) / seconds,
        .growth = (double)(int64_t)(latest.ready - then.ready) / seconds,
    };
}

struct rates history_rates(const struct history *history, int64_t now)
{
    return history_rates_since(history, now - now % HISTORY_INTERVAL_MS - HISTORY_INTERVAL_MS, now);
}
