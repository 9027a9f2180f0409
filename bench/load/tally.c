#include "load/tally.h"

#include <stdio.h>

static bool bitmap_has(const struct bitmap *bitmap, size_t bit)
{
    return bit < bitmap->bits && bitmap->bytes[bit / 8] >> bit % 8 & 1;
}

static void bitmap_add(struct bitmap *bitmap, size_t bit)
{
    if (bit >= bitmap->bits) {
        size_t old_size = bitmap->bits / 8, size = (bit / 8 + 1) * 2;
        uint8_t *bytes = realloc(bitmap->bytes, size);
        if (!bytes)
            abort();
        memset(bytes + old_size, 0, size - old_size);
        *bitmap = (struct bitmap){bytes, size * 8};
    }
    bitmap->bytes[bit / 8] |= 1 << bit % 8;
}

/* The first bit from `bit` on that has the value, or the end of the bitmap. */
static size_t bitmap_find(const struct bitmap *bitmap, size_t bit, bool value)
{
    while (bit < bitmap->bits && bitmap_has(bitmap, bit) != value)
        bit++;
    return bit;
}

static long bitmap_count(const struct bitmap *bitmap)
{
    long count = 0;
    for (size_t i = 0; i < bitmap->bits / 8; i++)
        count += __builtin_popcount(bitmap->bytes[i]);
    return count;
}

void tally_init(struct tally *tally, const struct options *options)
{
    *tally = (struct tally){.options = options};
    if (options->groups && !options->fanout)
        tally->latest_of_group = allocate(options->groups * sizeof *tally->latest_of_group);
}

static void count_latency(struct tally *tally, int64_t ns)
{
    if (ns < LATENCY_STEPS)
        ns = LATENCY_STEPS;
    int power = 63 - __builtin_clzll(ns);
    tally->latencies[power * LATENCY_STEPS + (ns >> (power - LATENCY_STEP_BITS)) % LATENCY_STEPS]++;
}

void tally_arrival(struct tally *tally, struct stamp stamp, int64_t now_ns)
{
    struct bitmap *seen = &tally->seen[stamp.publisher];
    uint64_t number = stamp.number;
    tally->duplicates += !tally->options->fanout && bitmap_has(seen, number);
    bitmap_add(seen, number);
    if (tally->latest_of_group && stamp.publisher == 0) {
        uint64_t *latest = &tally->latest_of_group[number % tally->options->groups];
        tally->disordered += number < *latest;
        *latest = number;
    }
    count_latency(tally, now_ns - stamp.sent_ns);
}

static double percentile_us(const struct tally *tally, double share)
{
    long below = 0;
    for (int i = 0; tally->consumed && i < LATENCY_BUCKETS; i++) {
        below += tally->latencies[i];
        if (below >= share * (tally->consumed - tally->corrupt))
            return (1 + (double)(i % LATENCY_STEPS) / LATENCY_STEPS) * (1ULL << i / LATENCY_STEPS) / 1e3;
    }
    return 0;
}

void tally_print(const struct tally *tally, double seconds, const char *error)
{
    long distinct = 0;
    for (int publisher = 0; publisher < MAX_CLIENTS; publisher++)
        distinct += bitmap_count(&tally->seen[publisher]);
    size_t run_start = bitmap_find(&tally->seen[0], 0, true);
    size_t run_end = bitmap_find(&tally->seen[0], run_start, false);
    long done = tally->options->consumers ? tally->consumed : tally->confirmed;

    printf("{\"published\":%ld,\"confirmed\":%ld,\"nacked\":%ld,", tally->published, tally->confirmed,
           tally->nacked);
    printf("\"consumed\":%ld,\"requeued\":%ld,\"rejected\":%ld,", tally->consumed, tally->requeued,
           tally->rejected);
    printf("\"distinct\":%ld,\"whole_prefix\":%zu,\"run_start\":%zu,\"run_end\":%zu,", distinct,
           run_start ? 0 : run_end, run_start, run_end);
    printf("\"duplicates\":%ld,\"corrupt\":%ld,\"disordered\":%ld,", tally->duplicates, tally->corrupt,
           tally->disordered);
    printf("\"seconds\":%.3f,\"rate\":%.0f,", seconds, done / seconds);
    printf("\"p50_us\":%.0f,\"p99_us\":%.0f,\"p999_us\":%.0f,", percentile_us(tally, 0.5),
           percentile_us(tally, 0.99), percentile_us(tally, 0.999));
    printf("\"error\":\"%s\"}\n", error);
}
