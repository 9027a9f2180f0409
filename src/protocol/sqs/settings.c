#include "protocol/sqs/settings.h"

#include "core/policy/tuning.h"
#include "core/table.h"

static const struct slice numbers_key = SLICE_INIT("sqs:numbers");
static const struct slice document_keys[SQS_DOCUMENT_COUNT] = {
    [SQS_POLICY] = SLICE_INIT("sqs:policy"),
    [SQS_REDRIVE_ALLOW_POLICY] = SLICE_INIT("sqs:redrive-allow-policy"),
    [SQS_TAGS] = SLICE_INIT("sqs:tags"),
};

bool sqs_has_fifo_suffix(struct slice name)
{
    size_t length = strlen(SQS_FIFO_SUFFIX);
    return name.length >= length && slice_is(slice_after(name, name.length - length), SQS_FIFO_SUFFIX);
}

static struct slice read_row(const struct queue *queue, struct slice key)
{
    const struct row *row = queue && queue->table ? table_get(queue->table, key) : NULL;
    return row ? row_value(row) : (struct slice){0};
}

static void write_row(struct queue *queue, struct slice key, struct slice value)
{
    if (value.length)
        table_put(table_of_queue(queue), &(struct row_draft){key, value, NEVER, .durable = true});
    else if (queue->table)
        table_delete(queue->table, key);
}

struct sqs_settings sqs_settings_of(const struct queue *queue)
{
    struct sqs_settings settings = {.numbers = {[SQS_VISIBILITY] = 30,
                                                [SQS_SIZE_LIMIT] = SQS_MESSAGE_MAX,
                                                [SQS_RETENTION] = SQS_RETENTION_DEFAULT_S}};
    if (!queue)
        return settings;
    struct input in = input_of(read_row(queue, numbers_key));
    for (size_t i = 0; i < SQS_STORED_COUNT && in.left; i++)
        settings.numbers[i] = (int64_t)input_varint(&in);
    const struct queue_settings *core = &queue->settings;
    settings.numbers[SQS_RETENTION] =
        core->message_ttl == UNLIMITED ? SQS_RETENTION_MAX_S : core->message_ttl / 1000;
    settings.numbers[SQS_IS_FIFO] = core->dedup_window != UNLIMITED && sqs_has_fifo_suffix(queue->name);
    if (core->dead_letter_queue.data && core->delivery_limit >= 0 && core->delivery_limit != UNLIMITED) {
        settings.dead_letter_queue = core->dead_letter_queue;
        settings.numbers[SQS_MAX_RECEIVES] = core->delivery_limit + 1;
    }
    return settings;
}

static bool is_replaced(const struct sqs_settings *settings, struct slice argument)
{
    if (slice_is(argument, "x-message-ttl"))
        return settings->sets_retention;
    return settings->sets_redrive &&
           (slice_is(argument, "x-delivery-limit") || slice_starts_with(argument, SLICE("x-dead-letter-")));
}

static void put_overrides(struct buffer *out, const struct queue *queue, const struct sqs_settings *settings)
{
    const int64_t *numbers = settings->numbers;
    struct input in = input_of(queue->override ? queue->override->arguments : (struct slice){0});
    for (struct field field; fields_next(&in, &field);) {
        if (!is_replaced(settings, field.name))
            fields_put_field(out, &field);
    }
    if (settings->sets_retention)
        fields_add_integer(out, "x-message-ttl", numbers[SQS_RETENTION] * 1000);
    if (numbers[SQS_IS_FIFO] && !sqs_settings_of(queue).numbers[SQS_IS_FIFO])
        fields_add_integer(out, "x-dedup-window", SQS_DEDUP_WINDOW_MS);
    if (settings->sets_redrive && numbers[SQS_MAX_RECEIVES]) {
        fields_add_integer(out, "x-delivery-limit",
                           numbers[SQS_MAX_RECEIVES] - 1); /* it counts the returns */
        fields_add_text(out, "x-dead-letter-queue", settings->dead_letter_queue);
    }
}

bool sqs_settings_store(struct queue *queue, const struct sqs_settings *settings, struct error *error)
{
    struct buffer overrides = {0}, numbers = {0};
    put_overrides(&overrides, queue, settings);
    for (size_t i = 0; i < SQS_STORED_COUNT; i++)
        buffer_varint(&numbers, (uint64_t)settings->numbers[i]);
    bool is_stored = table_check_room(queue->broker, numbers.length, error) &&
                     tuning_override(queue, buffer_slice(&overrides), queue->paused, error);
    if (is_stored)
        write_row(queue, numbers_key, buffer_slice(&numbers));
    buffer_free(&overrides);
    buffer_free(&numbers);
    return is_stored;
}

struct slice sqs_document_of(const struct queue *queue, enum sqs_document document)
{
    return read_row(queue, document_keys[document]);
}

void sqs_document_store(struct queue *queue, enum sqs_document document, struct slice text)
{
    write_row(queue, document_keys[document], text);
}

json_t *sqs_document_load(const struct queue *queue, enum sqs_document document)
{
    struct slice text = sqs_document_of(queue, document);
    json_t *value = json_loadb(slice_chars(text), text.length, 0, NULL);
    return value ? value : json_object();
}

bool sqs_document_save(struct queue *queue, enum sqs_document document, const json_t *value,
                       struct error *error)
{
    char *text = value ? json_dumps(value, JSON_COMPACT) : NULL;
    struct slice bytes = slice_of_string(text ? text : "");
    bool fits = bytes.length <= SQS_DOCUMENT_MAX
                    ? !text || table_check_room(queue->broker, bytes.length, error)
                    : error_set(error, ERROR_LIMIT, "A policy may take at most %d bytes.", SQS_DOCUMENT_MAX);
    if (fits)
        sqs_document_store(queue, document, bytes);
    free(text);
    return fits;
}
