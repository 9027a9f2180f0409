#include "protocol/xmpp/topics.h"

#include "base/base64.h"
#include "core/queue/queue.h"
#include "core/routing/binding.h"
#include "core/routing/router.h"
#include "core/session/session.h"
#include "protocol/translate.h"
#include "protocol/xmpp/connection.h"

#define FEED "xmpp-nodes"

enum { BATCH_MAX = 256, RETRY_MS = 10000 };

/* A delivery may not change the core, so its message waits here for the timer. */
struct pending {
    struct message *message;
    struct lease *lease;
};

struct xmpp_feed {
    struct xmpp_domain *domain;
    struct consumer consumer;
    struct timer timer;
    struct pending waiting[BATCH_MAX];
    size_t count;
};

/* To the topic */

static bool choose_body(const struct xml_element *payload, struct buffer *body, struct slice *content_type)
{
    if (xml_is(payload, NS_BODY, "body")) {
        *content_type = xml_attribute(payload, "content-type");
        if (slice_is(xml_attribute(payload, "encoding"), "base64"))
            return base64_decode(body, payload->text);
        buffer_append(body, payload->text);
    } else if (xml_is(payload, NS_JSON, "json")) {
        *content_type = SLICE("application/json");
        buffer_append(body, payload->text);
    } else {
        *content_type = SLICE("application/xml");
        xml_extract(body, payload);
    }
    return true;
}

static struct message *make_message(struct broker *broker, struct slice node, struct slice id,
                                    const struct xml_element *payload, struct error *error)
{
    struct buffer body = {0}, encoded = {0};
    struct slice content_type;
    struct message *message = NULL;
    if (!choose_body(payload, &body, &content_type)) {
        error_format(error, ERROR_INVALID, "the body says that it is base64, and is not");
    } else if (id.length > PROPERTY_TEXT_MAX || content_type.length > PROPERTY_TEXT_MAX) {
        error_format(error, ERROR_INVALID, "an item's id and its content type may each have at most %d bytes",
                     PROPERTY_TEXT_MAX);
    } else {
        struct properties properties = {0};
        if (content_type.length)
            properties_set(&properties, PROPERTY_CONTENT_TYPE, content_type);
        properties_set(&properties, PROPERTY_DELIVERY_MODE, SLICE("\2"));
        properties_set(&properties, PROPERTY_MESSAGE_ID, id);
        properties_encode(&properties, &encoded);
        struct message_parts parts = {SLICE(TOPIC_EXCHANGE), node, .slashed_key = true,
                                      .properties = buffer_slice(&encoded), .body = buffer_slice(&body)};
        message = message_create(&broker->pool, &parts, error);
    }
    buffer_free(&body);
    buffer_free(&encoded);
    return message;
}

bool xmpp_topic_publish(struct xmpp_session *publisher, struct slice node, struct slice id,
                        const struct xml_element *payload, struct error *error)
{
    struct broker *broker = publisher->domain->broker;
    struct message *message = make_message(broker, node, id, payload, error);
    if (!message)
        return false;
    struct publish_result result;
    struct error missing;
    router_set_origin(broker->router, queue_locate(&publisher->client, SLICE(FEED), &missing));
    bool published = publish_message(&publisher->client, message, (struct slice){0}, &result, error);
    router_set_origin(broker->router, NULL);
    message_release(message);
    if (!published)
        return false;
    if (result.slow_down)
        hold_slow_down(&publisher->xmpp->hold);
    if (result.withheld)
        return error_set(error, ERROR_INVALID, "the item does not fit the topic's schema");
    return !result.refused ||
           error_set(error, ERROR_LIMIT, "a queue for '%.*s' is full and refuses messages", SLICE_ARGS(node));
}

/* From the topic */

/* However a body looks, it is text within the payload. */
static void put_payload(struct buffer *out, const struct message *message)
{
    struct slice body = message_body(message);
    xml_put(out, "<body xmlns='" NS_BODY "'");
    xml_put_attribute(out, "content-type", message_property(message, PROPERTY_CONTENT_TYPE));
    if (xml_is_text(body)) {
        xml_put(out, ">%", body);
    } else {
        xml_put(out, " encoding='base64'>");
        base64_encode(out, body);
    }
    xml_put(out, "</body>");
}

/* False if it is too large for a stanza. */
static bool take(struct xmpp_domain *domain, const struct message *message)
{
    uint8_t name[XMPP_NODE_NAME_MAX];
    if (message->key_length > sizeof name)
        return true;
    translate_key(name, message, true);
    const struct xmpp_node *node = xmpp_node_find(domain, slice_of(name, message->key_length));
    if (!node)
        return true;
    if (message->body_length > XMPP_STANZA_MAX)
        return false;
    struct xmpp_token token = xmpp_serial_token(domain);
    struct slice id = message_property(message, PROPERTY_MESSAGE_ID);
    struct buffer payload = {0};
    put_payload(&payload, message);
    xmpp_node_add_item(domain, node,
                       &(struct xmpp_item){id.length && xml_is_text(id) ? id : slice_of_string(token.text),
                                           .payload = buffer_slice(&payload)});
    buffer_free(&payload);
    return true;
}

static void start_reading(struct xmpp_feed *feed);

static void attend(struct timer *timer)
{
    struct xmpp_feed *feed = container_of(timer, struct xmpp_feed, timer);
    for (const struct pending *pending = feed->waiting; pending < feed->waiting + feed->count; pending++) {
        lease_settle(pending->lease, take(feed->domain, pending->message) ? OUTCOME_ACK : OUTCOME_REJECT);
        message_release(pending->message);
    }
    feed->count = 0;
    if (feed->consumer.reader)
        consumer_wake(&feed->consumer);
    else
        start_reading(feed);
}

static void attend_in(struct xmpp_feed *feed, int64_t delay)
{
    struct broker *broker = feed->domain->broker;
    timer_start(&broker->timers, &feed->timer, broker_now(broker) + delay, attend);
}

static bool has_room(struct consumer *consumer)
{
    return container_of(consumer, struct xmpp_feed, consumer)->count < BATCH_MAX;
}

static void deliver(struct consumer *consumer, const struct delivery *delivery)
{
    struct xmpp_feed *feed = container_of(consumer, struct xmpp_feed, consumer);
    feed->waiting[feed->count++] = (struct pending){message_retain(delivery->message), delivery->lease};
    attend_in(feed, 0);
}

static void queue_was_deleted(struct consumer *consumer)
{
    attend_in(container_of(consumer, struct xmpp_feed, consumer), 0);
}

/* The queue and its bindings */

static struct binding_declaration binding_of(struct slice node)
{
    return (struct binding_declaration){SLICE(TOPIC_EXCHANGE), SLICE(FEED), .key = node, .slashed_key = true,
                                        .no_local = true};
}

static bool bind_node(struct xmpp_domain *domain, struct slice node, struct error *error)
{
    struct binding_declaration binding = binding_of(node);
    return binding_declare(&domain->clerk, &binding, error);
}

/* Somebody may have deleted the queue, so it is made whole again. */
static bool ensure_reading(struct xmpp_feed *feed, struct error *error)
{
    static const struct consumer_ops ops = {has_room, deliver, .stopped = queue_was_deleted};
    if (feed->consumer.reader)
        return true;
    struct client *clerk = xmpp_clerk(feed->domain, error);
    struct queue *queue = clerk ? queue_require_or_declare(clerk, SLICE(FEED), error) : NULL;
    if (!queue)
        return false;
    void *name;
    map_each (name, &feed->domain->nodes) {
        if (!bind_node(feed->domain, *(const struct slice *)name, error))
            return false;
    }
    return consumer_start(&feed->consumer, clerk, queue, &(struct consumer_request){.ops = &ops}, error);
}

static void start_reading(struct xmpp_feed *feed)
{
    struct error error;
    if (!feed->domain->nodes.count || ensure_reading(feed, &error))
        return;
    logger_say(feed->domain->broker->logger, LOG_WARNING, "XMPP's nodes get nothing from other protocols: %s",
               error.text);
    attend_in(feed, RETRY_MS);
}

bool xmpp_topic_follow(struct xmpp_domain *domain, struct slice node, struct error *error)
{
    return ensure_reading(domain->feed, error) && bind_node(domain, node, error);
}

void xmpp_topic_leave(struct xmpp_domain *domain, struct slice node)
{
    struct binding_declaration binding = binding_of(node);
    struct error gone_already;
    struct client *clerk = xmpp_clerk(domain, &gone_already);
    uint64_t discarded;
    if (clerk && domain->nodes.count)
        binding_delete(clerk, &binding, &gone_already);
    else if (clerk)
        queue_delete(clerk, SLICE(FEED), false, false, &discarded, &gone_already);
}

void xmpp_topics_open(struct xmpp_domain *domain)
{
    domain->feed = memory_new(struct xmpp_feed);
    domain->feed->domain = domain;
    start_reading(domain->feed);
}

void xmpp_topics_close(struct xmpp_domain *domain)
{
    struct xmpp_feed *feed = domain->feed;
    consumer_stop(&feed->consumer);
    for (const struct pending *pending = feed->waiting; pending < feed->waiting + feed->count; pending++) {
        lease_settle(pending->lease, OUTCOME_UNTRIED);
        message_release(pending->message);
    }
    timer_stop(&domain->broker->timers, &feed->timer);
    free(feed);
}
