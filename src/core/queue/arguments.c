#include "core/queue/arguments.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"
#include "core/broker.h"

enum { REPORTED_MAX = 1000, NAME_MAX_LENGTH = 255 };

enum kind { INTEGER, AGE, FLAG, CHOICE, NAME, IGNORED };

enum { QUEUES = 1 << QUEUE_CLASSIC | 1 << QUEUE_QUORUM, STREAMS = 1 << QUEUE_STREAM, ALL = QUEUES | STREAMS };

/* How a policy's value combines with one that the queue has already. */
enum rule {
    GIVES_WAY,
    LOWEST,
    FIXED, /* only a declaration can set it */
};

struct argument {
    const char *name;
    enum kind kind;
    unsigned types; /* that it applies to */
    enum rule rule;
    size_t offset;
    int64_t min, max;
    bool is_capped; /* a number above `max` is taken as `max` */
    const char *unit;
    const char *choices[5]; /* in the order of their enum; the first is the default */
};

#define AT(member) offsetof(struct queue_settings, member)
#define DURATION(member, least)                                                                              \
    .offset = AT(member), .min = (least), .max = 10 * YEAR_MS, .unit = "milliseconds"
#define AMOUNT(member, least, most, of) .offset = AT(member), .min = (least), .max = (most), .unit = (of)

static const struct argument table[] = {
    {"x-queue-type", CHOICE, ALL, FIXED, .offset = AT(type), .choices = {"classic", "quorum", "stream"}},
    {"x-max-priority", INTEGER, QUEUES, FIXED, AMOUNT(max_priority, 0, 255, "levels")},
    {"x-message-ttl", INTEGER, QUEUES, LOWEST, DURATION(message_ttl, 0)},
    {"x-expires", INTEGER, ALL, LOWEST, DURATION(expires, 1)},
    {"x-max-length", INTEGER, ALL, LOWEST, AMOUNT(max_length, 0, INT64_MAX, "messages")},
    {"x-max-length-bytes", INTEGER, ALL, LOWEST, AMOUNT(max_bytes, 0, INT64_MAX, "bytes")},
    {"x-max-age", AGE, STREAMS, LOWEST, .offset = AT(max_age)},
    {"x-overflow", CHOICE, QUEUES, .offset = AT(overflow),
     .choices = {"drop-head", "reject-publish", "reject-publish-dlx"}},
    {"x-dead-letter-exchange", NAME, ALL, .offset = AT(dead_letter_exchange)},
    {"x-dead-letter-routing-key", NAME, ALL, .offset = AT(dead_letter_key)},
    {"x-dead-letter-queue", NAME, ALL, .offset = AT(dead_letter_queue)},
    {"x-dead-letter-strategy", CHOICE, ALL, .offset = AT(keeps_unroutable_dead_letters),
     .choices = {"at-most-once", "at-least-once"}},
    {"x-delivery-limit", INTEGER, ALL, LOWEST, AMOUNT(delivery_limit, INT32_MIN, INT32_MAX, "attempts"),
     .is_capped = true},
    {"x-delayed-retry-type", CHOICE, ALL, .offset = AT(retry_type),
     .choices = {"all", "disabled", "failed", "returned"}},
    {"x-delayed-retry-min", INTEGER, ALL, DURATION(retry_min, 0)},
    {"x-delayed-retry-max", INTEGER, ALL, DURATION(retry_max, 0)},
    {"x-delayed-retry-multiplier", INTEGER, ALL, AMOUNT(retry_multiplier, 1, 1000, "times")},
    {"x-consumer-timeout", INTEGER, ALL, LOWEST, DURATION(consumer_timeout, 1), .is_capped = true},
    {"x-max-delivery-rate", INTEGER, ALL, LOWEST, AMOUNT(max_rate, 1, 1000000000, "messages a second")},
    {"x-dedup-window", INTEGER, ALL, DURATION(dedup_window, 1)},
    {"x-single-active-consumer", FLAG, ALL, .offset = AT(single_active_consumer)},
    {"x-ignore-groups", FLAG, ALL, FIXED, .offset = AT(ignores_groups)},
    /* These tune RabbitMQ's storage and placement, and mean nothing here. */
    {"x-queue-mode", IGNORED, .types = ALL},
    {"x-queue-version", IGNORED, .types = ALL},
    {"x-queue-master-locator", IGNORED, .types = ALL},
    {"x-queue-leader-locator", IGNORED, .types = ALL},
    {"x-quorum-initial-group-size", IGNORED, .types = ALL},
    {"x-quorum-target-group-size", IGNORED, .types = ALL},
    {"x-initial-cluster-size", IGNORED, .types = ALL},
    {"x-max-in-memory-length", IGNORED, .types = ALL},
    {"x-max-in-memory-bytes", IGNORED, .types = ALL},
    {"x-stream-max-segment-size-bytes", IGNORED, .types = ALL},
    {"x-stream-filter-size-bytes", IGNORED, .types = ALL},
};

const char *queue_type_name(enum queue_type type)
{
    return table[0].choices[type];
}

bool argument_refuse(const struct field *field, const char *expected, struct error *error)
{
    char value[64];
    return error_set(error, ERROR_INVALID, "%.*s must be %s, not %s", SLICE_ARGS(field->name), expected,
                     field_describe(field, value, sizeof value));
}

bool argument_to_integer(const struct field *field, int64_t min, int64_t max, const char *unit,
                         int64_t *value, struct error *error)
{
    int64_t number;
    bool is_number = field_to_integer(field, &number);
    if (is_number && number >= min && number <= max) {
        *value = number;
        return true;
    }
    char expected[96];
    if (!is_number)
        snprintf(expected, sizeof expected, "a whole number%s%s", *unit ? " of " : "", unit);
    else
        snprintf(expected, sizeof expected, "at %s %" PRId64, number < min ? "least" : "most",
                 number < min ? min : max);
    return argument_refuse(field, expected, error);
}

bool argument_to_capped(const struct field *field, int64_t min, int64_t max, const char *unit, int64_t *value,
                        struct error *error)
{
    if (!argument_to_integer(field, min, INT64_MAX, unit, value, error))
        return false;
    *value = min_i64(*value, max);
    return true;
}

bool argument_to_age(const struct field *field, int64_t *value)
{
    static const char units[] = "smhDMY";
    static const int64_t seconds[] = {1, 60, 3600, 86400, 2592000, 31536000};
    struct slice text = field->bytes;
    if (field->kind != FIELD_TEXT || text.length < 2)
        return false;
    const char *unit = memchr(units, text.data[text.length - 1], count_of(seconds));
    int64_t number;
    if (!unit || !slice_to_integer(slice_of(text.data, text.length - 1), &number) || number < 0 ||
        number > 1000 * YEAR_MS / 1000 / seconds[unit - units])
        return false;
    *value = number * seconds[unit - units] * 1000;
    return true;
}

static bool parse_choice(const struct argument *argument, const struct field *field, uint8_t *value,
                         struct error *error)
{
    char expected[128] = "one of";
    for (uint8_t i = 0; argument->choices[i]; i++) {
        if (field->kind == FIELD_TEXT && slice_is(field->bytes, argument->choices[i])) {
            *value = i;
            return true;
        }
        size_t length = strlen(expected);
        snprintf(expected + length, sizeof expected - length, "%s %s", i ? "," : "", argument->choices[i]);
    }
    return argument_refuse(field, expected, error);
}

static bool parse_flag(const struct field *field, uint8_t *value, struct error *error)
{
    bool is_text =
        field->kind == FIELD_TEXT && (slice_is(field->bytes, "true") || slice_is(field->bytes, "false"));
    if (!is_text && field->kind != FIELD_BOOLEAN)
        return argument_refuse(field, "true or false", error);
    *value = is_text ? slice_is(field->bytes, "true") : field->integer != 0;
    return true;
}

static bool parse_one(const struct argument *argument, const struct field *field, void *value,
                      struct error *error)
{
    switch (argument->kind) {
    case INTEGER:
        if (argument->is_capped)
            return argument_to_capped(field, argument->min, argument->max, argument->unit, value, error);
        return argument_to_integer(field, argument->min, argument->max, argument->unit, value, error);
    case AGE:
        return argument_to_age(field, value) ||
               argument_refuse(field, "a number and one of the units Y, M, D, h, m and s, such as \"7D\"",
                               error);
    case FLAG:
        return parse_flag(field, value, error);
    case CHOICE:
        return parse_choice(argument, field, value, error);
    case NAME:
        if (field->kind != FIELD_TEXT || field->bytes.length > NAME_MAX_LENGTH ||
            !slice_is_utf8(field->bytes))
            return argument_refuse(field, "text of at most 255 bytes", error);
        *(struct slice *)value = field->bytes;
        return true;
    default:
        return true;
    }
}

/* Some clients write an absent argument as a null, and RabbitMQ an absent queue type as "undefined". */
static bool find(struct slice arguments, const struct argument *argument, struct field *field)
{
    return fields_find(arguments, slice_of_string(argument->name), field) && field->kind != FIELD_VOID &&
           !(slice_is(field->name, "x-queue-type") && field->kind == FIELD_TEXT &&
             slice_is(field->bytes, "undefined"));
}

static bool check_type(const struct argument *argument, const struct queue_settings *settings,
                       struct error *error)
{
    return argument->types & 1U << settings->type ||
           error_set(error, ERROR_INVALID, "%s does not apply to the type %s; leave it out", argument->name,
                     queue_type_name(settings->type));
}

static bool check_dead_letter_queue(struct slice name, struct error *error)
{
    return (name.length && !slice_starts_with(name, SLICE("amq."))) ||
           error_set(error, ERROR_INVALID,
                     "x-dead-letter-queue must be a queue's name, and not begin with amq.");
}

#define TWO_TARGETS                                                                                          \
    "x-dead-letter-queue and x-dead-letter-exchange both say where dead letters go; give one of them"

static bool check_together(const struct queue_settings *settings, struct error *error)
{
    const char *fault = NULL;
    if (settings->dead_letter_queue.data && settings->dead_letter_exchange.data)
        fault = TWO_TARGETS;
    else if (settings->dead_letter_key.data && !settings->dead_letter_exchange.data)
        fault = "x-dead-letter-routing-key needs x-dead-letter-exchange";
    else if (settings->dead_letter_queue.data && !check_dead_letter_queue(settings->dead_letter_queue, error))
        return false;
    else if (settings->retry_min == UNLIMITED && settings->retry_type != RETRY_DISABLED &&
             (settings->retry_max != UNLIMITED || settings->retry_multiplier != UNLIMITED))
        fault = "x-delayed-retry-max and x-delayed-retry-multiplier need x-delayed-retry-min";
    else if (settings->retry_min != UNLIMITED && settings->retry_max < settings->retry_min)
        fault = "x-delayed-retry-max must not be below x-delayed-retry-min";
    return !fault || error_set(error, ERROR_INVALID, "%s", fault);
}

bool arguments_parse(struct slice arguments, struct queue_settings *settings, struct error *error)
{
    *settings = (struct queue_settings){0};
    for (const struct argument *argument = table; argument < table + count_of(table); argument++) {
        void *value = (char *)settings + argument->offset;
        if (argument->kind == INTEGER || argument->kind == AGE)
            *(int64_t *)value = UNLIMITED;
        struct field field;
        if (!find(arguments, argument, &field))
            continue;
        if (!check_type(argument, settings, error) || !parse_one(argument, &field, value, error))
            return false;
    }
    return check_together(settings, error);
}

static bool same_setting(const struct argument *argument, const struct queue_settings *a,
                         const struct queue_settings *b)
{
    const void *left = (const char *)a + argument->offset;
    const void *right = (const char *)b + argument->offset;
    switch (argument->kind) {
    case INTEGER:
    case AGE:
        return *(const int64_t *)left == *(const int64_t *)right;
    case FLAG:
    case CHOICE:
        return *(const uint8_t *)left == *(const uint8_t *)right;
    case NAME: {
        const struct slice *first = left;
        const struct slice *second = right;
        return !first->data == !second->data && slice_equal(*first, *second);
    }
    default:
        return true;
    }
}

static const char *describe(struct slice arguments, const struct argument *argument, char *text, size_t size)
{
    struct field field;
    return find(arguments, argument, &field) ? field_describe(&field, text, size) : "none";
}

bool arguments_equivalent(struct slice current, struct slice wanted, struct slice queue, struct slice vhost,
                          struct error *error)
{
    struct queue_settings have;
    struct queue_settings want;
    if (!arguments_parse(current, &have, error) || !arguments_parse(wanted, &want, error))
        return false;
    for (const struct argument *argument = table; argument < table + count_of(table); argument++) {
        char texts[2][64];
        if (!same_setting(argument, &have, &want))
            return error_set(
                error, ERROR_CONFLICT,
                "inequivalent arg '%s' for queue '%.*s' in vhost '%.*s': received %s but current is %s",
                argument->name, SLICE_ARGS(queue), SLICE_ARGS(vhost),
                describe(wanted, argument, texts[0], sizeof texts[0]),
                describe(current, argument, texts[1], sizeof texts[1]));
    }
    return true;
}

enum { AS_ARGUMENT = 0, AS_POLICY_KEY = sizeof "x-" - 1 };

/* `form` is how much of the start of its name is left out. NULL if there is none. */
static const struct argument *named(struct slice name, size_t form)
{
    for (size_t i = 0; i < count_of(table); i++) {
        if (slice_is(name, table[i].name + form))
            return &table[i];
    }
    return NULL;
}

void arguments_put_text(struct buffer *out, struct slice name, struct slice text)
{
    const struct argument *argument = named(name, AS_ARGUMENT);
    int64_t number;
    if (!argument)
        return;
    fields_put_name(out, name);
    if (argument->kind == INTEGER && slice_to_integer(text, &number))
        fields_put_integer(out, number);
    else if (argument->kind == FLAG && (slice_is(text, "true") || slice_is(text, "false")))
        fields_put_boolean(out, slice_is(text, "true"));
    else
        fields_put_text(out, text);
}

static bool is_dead_letter_target(const struct argument *argument)
{
    return argument->offset == AT(dead_letter_exchange) || argument->offset == AT(dead_letter_queue);
}

static void set(const struct argument *argument, const struct field *field, struct queue_settings *settings)
{
    struct error unused;
    if (is_dead_letter_target(argument))
        settings->dead_letter_exchange = settings->dead_letter_queue = (struct slice){0};
    parse_one(argument, field, (char *)settings + argument->offset, &unused);
}

/* A negative limit is none. */
static void lower(const struct argument *argument, const struct field *field, struct queue_settings *settings)
{
    int64_t *value = (int64_t *)(void *)((char *)settings + argument->offset);
    int64_t before = *value;
    set(argument, field, settings);
    if (before != UNLIMITED && (uint64_t)before < (uint64_t)*value)
        *value = before;
}

static bool can_change(const struct argument *argument, const struct queue_settings *settings)
{
    return argument && argument->rule != FIXED && argument->types & 1U << settings->type;
}

/* `stronger` are the arguments that it gives way to. */
static void add_policy(struct slice definition, struct slice stronger, struct queue_settings *settings)
{
    bool has_target = stronger.length && settings_dead_letter(settings);
    struct field field, unused;
    for (struct input in = input_of(definition); fields_next(&in, &field);) {
        const struct argument *argument = named(field.name, AS_POLICY_KEY);
        if (!can_change(argument, settings))
            continue;
        if (argument->rule == LOWEST)
            lower(argument, &field, settings);
        else if (is_dead_letter_target(argument) ? !has_target : !find(stronger, argument, &unused))
            set(argument, &field, settings);
    }
}

void arguments_combine(const struct argument_layers *layers, struct queue_settings *settings)
{
    struct error unused;
    arguments_parse(layers->declared, settings, &unused);
    add_policy(layers->policy, layers->declared, settings);
    struct field field;
    for (struct input in = input_of(layers->override); fields_next(&in, &field);) {
        const struct argument *argument = named(field.name, AS_ARGUMENT);
        if (can_change(argument, settings))
            set(argument, &field, settings);
    }
    add_policy(layers->operator_policy, (struct slice){0}, settings);
}

static bool check_change(const struct field *field, const struct argument *argument, struct error *error)
{
    struct queue_settings settings = {0};
    if (argument->rule == FIXED)
        return error_set(error, ERROR_INVALID, "%.*s can be chosen only when a queue is declared",
                         SLICE_ARGS(field->name));
    return parse_one(argument, field, (char *)&settings + argument->offset, error) &&
           (!settings.dead_letter_queue.data || check_dead_letter_queue(settings.dead_letter_queue, error));
}

bool arguments_check_policy_key(const struct field *field, struct error *error)
{
    const struct argument *argument = named(field->name, AS_POLICY_KEY);
    return argument
               ? check_change(field, argument, error)
               : error_set(error, ERROR_INVALID, "'%.*s' is no key of a policy%s", SLICE_ARGS(field->name),
                           named(field->name, AS_ARGUMENT) ? "; leave out the x-" : "");
}

static void put_setting(struct buffer *out, const struct argument *argument, const void *value)
{
    char age[32];
    fields_put_name(out, slice_of_string(argument->name));
    if (argument->kind == INTEGER) {
        fields_put_integer(out, *(const int64_t *)value);
    } else if (argument->kind == AGE) {
        snprintf(age, sizeof age, "%" PRId64 "s", *(const int64_t *)value / 1000);
        fields_put_text(out, slice_of_string(age));
    } else if (argument->kind == FLAG) {
        fields_put_boolean(out, *(const uint8_t *)value);
    } else {
        fields_put_text(out, argument->kind == NAME
                                 ? *(const struct slice *)value
                                 : slice_of_string(argument->choices[*(const uint8_t *)value]));
    }
}

void arguments_of_settings(const struct queue_settings *settings, struct buffer *out)
{
    struct queue_settings defaults;
    struct error unused;
    arguments_parse((struct slice){0}, &defaults, &unused);
    for (const struct argument *argument = table; argument < table + count_of(table); argument++) {
        if (!same_setting(argument, settings, &defaults))
            put_setting(out, argument, (const char *)settings + argument->offset);
    }
}

bool arguments_key_is_idle(struct slice key)
{
    const struct argument *argument = named(key, AS_POLICY_KEY);
    return argument && argument->kind == IGNORED;
}

bool arguments_check_override(const struct argument_layers *layers, struct error *error)
{
    struct queue_settings settings;
    arguments_combine(&(struct argument_layers){layers->declared, .policy = layers->policy}, &settings);
    struct error unused;
    bool was_sound = check_together(&settings, &unused);
    size_t targets = 0;
    struct field field;
    for (struct input in = input_of(layers->override); fields_next(&in, &field);) {
        const struct argument *argument = named(field.name, AS_ARGUMENT);
        if (!argument)
            return error_set(error, ERROR_INVALID, "'%.*s' is no argument of a queue%s",
                             SLICE_ARGS(field.name),
                             named(field.name, AS_POLICY_KEY) ? "; put x- before it" : "");
        if (!check_type(argument, &settings, error) || !check_change(&field, argument, error))
            return false;
        targets += is_dead_letter_target(argument);
    }
    if (targets > 1)
        return error_set(error, ERROR_INVALID, TWO_TARGETS);
    arguments_combine(layers, &settings);
    if (settings.dead_letter_queue.data)
        settings.dead_letter_key = (struct slice){0};
    return !was_sound || check_together(&settings, error);
}

void arguments_report_unknown(struct broker *broker, struct slice queue, struct slice arguments)
{
    struct map *reported = &broker->reported_arguments;
    struct input in = input_of(arguments);
    for (struct field field; reported->count < REPORTED_MAX && fields_next(&in, &field);) {
        uint64_t hash = hash_bytes(field.name, broker->hash_seed);
        if (named(field.name, AS_ARGUMENT) || map_find_number(reported, hash))
            continue;
        map_add_number(reported, hash, broker);
        logger_say(broker->logger, LOG_WARNING,
                   "queue '%.*s': the argument '%.*s' is unknown; it is kept and has no effect",
                   SLICE_ARGS(queue), SLICE_ARGS(field.name));
    }
}
