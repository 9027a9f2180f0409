/* The messages, queues and consumers that a run makes up: as plain values for the model, and encoded for the
 * broker. Throughout, 0 means that an argument is absent. Times are milliseconds. */
#pragma once

#include "core/selector/subject.h"

enum { COLOURS = 10, GROUPS = 8, DEDUP_KEYS = 12, LONGEST_DELAY = 20000, NO_TIMEOUT = 1000000000 };

/* The exchange that every queue may be bound to, and the one for dead letters. */
#define FAN_EXCHANGE "fan"
#define DEAD_EXCHANGE "dead"

/* Each run has only some of these, so that rare combinations get their turn. */
enum feature {
    FEATURE_PRIORITY = 1 << 0,
    FEATURE_EXPIRY = 1 << 1,
    FEATURE_LENGTH_LIMIT = 1 << 2,
    FEATURE_DEAD_LETTERS = 1 << 3,
    FEATURE_DELAY = 1 << 4,
    FEATURE_RETRY = 1 << 5,
    FEATURE_TIMEOUT = 1 << 6,
    FEATURE_RATE = 1 << 7,
    FEATURE_DEDUP = 1 << 8,
    FEATURE_GROUPS = 1 << 9,
    FEATURE_SELECTORS = 1 << 10,
    FEATURE_SINGLE_ACTIVE = 1 << 11,
    FEATURE_STREAMS = 1 << 12,
    FEATURE_SHORT_LIVES = 1 << 13, /* exclusive, auto-delete and expiring queues */
    FEATURE_DELIVERY_LIMIT = 1 << 14,
    FEATURE_HUGE_MESSAGES = 1 << 15,
};

struct scenario {
    struct random *random;
    uint32_t features;
};

struct letter {
    uint32_t id, size;
    uint8_t colour; /* what selectors test */
    uint8_t priority, group, key;
    bool persistent;
    int64_t time_to_live, delay;
};

/* A selector for the colours from `least` up to `end`. */
struct filter {
    uint8_t least, end;
    bool on_body;
};

static inline bool filter_passes(struct filter filter, const struct letter *letter)
{
    bool is_readable = !filter.on_body || letter->size <= SUBJECT_JSON_MAX;
    return !filter.end || (is_readable && letter->colour >= filter.least && letter->colour < filter.end);
}

enum queue_kind { KIND_CLASSIC, KIND_QUORUM, KIND_STREAM };
enum when_full { FULL_DROP_HEAD, FULL_REJECT, FULL_REJECT_TO_TARGET };
enum dead_route { DEAD_NOWHERE, DEAD_BY_EXCHANGE, DEAD_BY_NAME };

struct plan {
    enum queue_kind kind;
    bool durable, exclusive, auto_delete, single_active;
    enum when_full when_full;
    enum dead_route dead_route;
    int64_t max_priority, time_to_live, expires, max_length, max_bytes, max_age, delivery_limit;
    int64_t retry_min, retry_max, retry_multiplier, timeout, rate, dedup_window;
};

enum stream_start { START_FIRST, START_NEXT, START_OFFSET, START_TIME, START_GROUP };

struct subscription {
    struct filter filter;
    uint32_t prefetch;
    bool no_ack, fetches;
    int64_t priority, timeout;
    enum stream_start start;
    int64_t start_at; /* an offset, or seconds since 1970 */
};

struct letter scenario_letter(const struct scenario *scenario, uint32_t id);
struct filter scenario_filter(const struct scenario *scenario);
struct plan scenario_plan(const struct scenario *scenario);
struct plan scenario_target_plan(const struct scenario *scenario, const struct plan *source);
struct subscription scenario_subscription(const struct scenario *scenario, const struct plan *plan);

struct message *encode_letter(const struct letter *letter, struct pool *pool, const char *exchange,
                              const char *key);

/* The id in a message's body, or 0. */
uint32_t letter_id_of(const struct message *message);

/* Whether the message has the body and the properties of this letter. */
bool letter_matches(const struct letter *letter, const struct message *message);

void encode_plan(const struct plan *plan, const char *target, struct buffer *arguments);
void encode_filter(struct filter filter, struct buffer *arguments);
void encode_subscription(const struct subscription *subscription, const struct plan *plan,
                         struct buffer *arguments);
