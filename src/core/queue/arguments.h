/* A queue's arguments: one table says what each may be, and turns them into settings. */
#pragma once

#include "base/error.h"
#include "core/message/fields.h"

struct broker;

#define YEAR_MS ((int64_t)366 * 24 * 3600 * 1000)

/* An absent number. As a limit or a duration, it is never reached. */
#define UNLIMITED INT64_MAX

enum queue_type { QUEUE_CLASSIC, QUEUE_QUORUM, QUEUE_STREAM };
enum overflow { OVERFLOW_DROP_HEAD, OVERFLOW_REJECT, OVERFLOW_REJECT_TO_DEAD_LETTERS };
enum retry_type { RETRY_ALL, RETRY_DISABLED, RETRY_FAILED, RETRY_RETURNED };

/* Texts point into the arguments, and have no data if they are absent. Durations are in milliseconds. */
struct queue_settings {
    uint8_t type;       /* enum queue_type */
    uint8_t overflow;   /* enum overflow */
    uint8_t retry_type; /* enum retry_type */
    uint8_t keeps_unroutable_dead_letters;
    uint8_t single_active_consumer;
    uint8_t ignores_groups;
    int64_t max_priority;
    int64_t message_ttl;
    int64_t expires;
    int64_t max_length, max_bytes, max_age;
    int64_t delivery_limit; /* negative: none, whatever the type's default */
    int64_t retry_min, retry_max, retry_multiplier;
    int64_t consumer_timeout;
    int64_t max_rate;
    int64_t dedup_window;
    struct slice dead_letter_exchange, dead_letter_key, dead_letter_queue;
};

/* As in "quorum". */
const char *queue_type_name(enum queue_type type);

/* The error names the argument and the reason. */
bool arguments_parse(struct slice arguments, struct queue_settings *settings, struct error *error);

/* Whether declaring `wanted` finds `current`. Arguments that are not in the table make no difference. */
bool arguments_equivalent(struct slice current, struct slice wanted, struct slice queue, struct slice vhost,
                          struct error *error);

/* For a protocol that has only text: writes the argument with the type that it should have. Writes nothing if
 * the name is not in the table. */
void arguments_put_text(struct buffer *out, struct slice name, struct slice text);

/* All that a queue's settings come from. Each is valid fields, and the policies' keys have no x-. */
struct argument_layers {
    struct slice declared, policy, override, operator_policy;
};

/* Of a declared limit and a policy's, the lower holds; otherwise the declaration wins. An override beats
 * both, and an operator policy has the last word, except that it never raises a limit. */
void arguments_combine(const struct argument_layers *layers, struct queue_settings *settings);

/* Writes the arguments that would give these settings. */
void arguments_of_settings(const struct queue_settings *settings, struct buffer *out);

bool arguments_check_override(const struct argument_layers *layers, struct error *error);
bool arguments_check_policy_key(const struct field *field, struct error *error);

/* Whether a policy's key is one of those that tune RabbitMQ's storage, and mean nothing here. */
bool arguments_key_is_idle(struct slice key);

/* Logs each name that is not in the table, the first time that this broker sees it. */
void arguments_report_unknown(struct broker *broker, struct slice queue, struct slice arguments);

/* For the arguments of consumers too. Each leaves `value` alone if it fails. */
bool argument_to_integer(const struct field *field, int64_t min, int64_t max, const char *unit,
                         int64_t *value, struct error *error);

/* Takes a number above `max` as `max`: programs write the largest that they have to mean "no limit". */
bool argument_to_capped(const struct field *field, int64_t min, int64_t max, const char *unit, int64_t *value,
                        struct error *error);

/* A number and one of Y, M, D, h, m and s, as in "7D". */
bool argument_to_age(const struct field *field, int64_t *value);

/* Says what the argument must be and what it is. False. */
bool argument_refuse(const struct field *field, const char *expected, struct error *error);

static inline bool settings_dead_letter(const struct queue_settings *settings)
{
    return settings->dead_letter_exchange.data || settings->dead_letter_queue.data;
}
