#include "bus/link/webhook.h"

#include <inttypes.h>

#include "base/hash.h"
#include "bus/link/webhook_request.h"
#include "core/identity.h"

enum { RETRY_MIN_MS = 10, RETRY_AFTER_MAX_MS = 60 * 60 * 1000 };

struct webhook {
    struct sink sink;
    struct definition *definition;
    struct webhook_settings settings;
    struct list parcels; /* the first is being sent, or waits for its next attempt */
    struct buffer id;    /* of that one */
    struct http_client client;
    struct http_fetch fetch;
    struct timer retry;
};

/* A receiver drops a message whose id it has seen. So the id stays through retries and restarts, and differs
 * between the parts that a step has made of one message. A dot would blur what is signed. */
static void choose_id(struct webhook *webhook, const struct parcel *parcel)
{
    const struct message *message = parcel->message;
    struct broker *broker = webhook->definition->bus->broker;
    struct slice given = message_property(message, PROPERTY_MESSAGE_ID);
    struct buffer *id = &webhook->id;
    id->length = 0;
    if (webhook_text_is_plain(given) && !memchr(given.data, '.', given.length)) {
        buffer_append(id, given);
    } else {
        struct hash128 hash = hash_bytes_128(given, 0);
        if (!given.length && message->epoch)
            hash = (struct hash128){message->serial, hash_bytes(identity_of(broker), message->epoch)};
        else if (!given.length)
            hash = (struct hash128){random_next(broker->random), random_next(broker->random)};
        buffer_printf(id, "msg_%016" PRIx64 "%016" PRIx64, hash.high, hash.low);
    }
    if (parcel->part && !given.length)
        buffer_printf(id, "_part%" PRIu32, parcel->part);
}

static void attempt(struct timer *timer)
{
    struct webhook *webhook = container_of(timer, struct webhook, retry);
    webhook_post(&webhook->fetch, &webhook->client, &webhook->settings, buffer_slice(&webhook->id),
                 list_first(&webhook->parcels, struct parcel, link)->message,
                 webhook->client.loop->wall_time);
}

static void begin_first(struct webhook *webhook)
{
    const struct parcel *first = list_first(&webhook->parcels, struct parcel, link);
    if (!first)
        return;
    choose_id(webhook, first);
    attempt(&webhook->retry);
}

static void finish_first(struct webhook *webhook, const struct error *refusal)
{
    parcel_complete(list_pop(&webhook->parcels, struct parcel, link), refusal);
    begin_first(webhook);
}

static void on_answer(struct http_fetch *fetch, const struct http_answer *answer)
{
    struct webhook *webhook = container_of(fetch, struct webhook, fetch);
    /* An answer that breaks off after such a status still says that the message has arrived. */
    if (answer->status / 100 == 2) {
        sink_report(&webhook->sink, NULL);
        finish_first(webhook, NULL);
        return;
    }
    struct error error;
    if (answer->failure)
        error_format(&error, ERROR_SYSTEM, "the webhook failed: %s", answer->failure->text);
    else
        error_format(&error, ERROR_SYSTEM, "the webhook answered with status %d%s", answer->status,
                     answer->status / 100 == 3 ? "; redirects are not followed, so correct its url" : "");
    sink_report(&webhook->sink, &error);
    int64_t delay = parcel_retry_delay(list_first(&webhook->parcels, struct parcel, link));
    if (delay == NEVER) {
        finish_first(webhook, &error);
        return;
    }
    struct timers *timers = &webhook->client.loop->timers;
    delay = max_i64(max_i64(delay, RETRY_MIN_MS), min_i64(answer->retry_after, RETRY_AFTER_MAX_MS));
    timer_start(timers, &webhook->retry, timers->now + delay, attempt);
}

static bool check(const json_t *settings, struct needs *needs, struct error *error)
{
    struct webhook_settings read;
    needs->reaches_outside = true;
    if (!json_check_members(settings, " webhook ", error))
        return false;
    bool sound = webhook_settings_read(&read, json_object_get(settings, "webhook"), error);
    webhook_settings_free(&read);
    return sound || error_prefix(error, "webhook: ");
}

static struct sink *open_sink(struct definition *definition, const json_t *settings)
{
    struct webhook *webhook = memory_new(struct webhook);
    struct error unused;
    webhook_settings_read(&webhook->settings, json_object_get(settings, "webhook"), &unused);
    webhook->definition = definition;
    webhook->client.loop = definition->bus->loop;
    webhook->fetch.done = on_answer;
    list_init(&webhook->parcels);
    return &webhook->sink;
}

static void send_parcels(struct sink *sink, struct list *parcels)
{
    struct webhook *webhook = container_of(sink, struct webhook, sink);
    bool was_idle = list_empty(&webhook->parcels);
    list_splice(&webhook->parcels, parcels);
    if (was_idle)
        begin_first(webhook);
}

static void close_sink(struct sink *sink)
{
    struct webhook *webhook = container_of(sink, struct webhook, sink);
    http_client_close(&webhook->client);
    timer_stop(&webhook->client.loop->timers, &webhook->retry);
    webhook_settings_free(&webhook->settings);
    buffer_free(&webhook->id);
    free(webhook);
}

const struct sink_type webhook_sink_type = {
    .key = "webhook", .check = check, .open = open_sink, .send = send_parcels, .close = close_sink};
