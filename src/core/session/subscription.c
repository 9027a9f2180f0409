/* A session's subscriptions. Those that are its own are bindings to its one queue, so a message that matches
 * several comes once, and their options are applied as it is delivered. The others each read a queue. */
#include "core/routing/binding.h"
#include "core/session/retained.h"
#include "core/session/state.h"

enum { UNINDEXED_MAX = 8 };

static struct subscription *find(const struct session *session, struct slice name)
{
    return map_find(&session->subscriptions, name, struct subscription, terms.name);
}

/* Matching */

static void add_to_match(struct session *session, const struct subscription *subscription,
                         struct match *match)
{
    const struct subscription_request *terms = &subscription->terms;
    match->found = true;
    match->keeps_retain_flag |= terms->keeps_retain_flag;
    match->qos = (uint8_t)max_u64(match->qos, terms->qos);
    if (unlikely(terms->identifier))
        array_push(&session->vhost->sessions->identifiers, terms->identifier);
}

struct match subscriptions_match(struct session *session, const struct message *message)
{
    struct match match = {0};
    struct slice topic = message_key(message);
    bool slashed = message->flags & MESSAGE_SLASHED_KEY;
    list_each (subscription, &session->unindexed, struct subscription, link) {
        if (topic_filter_matches(subscription->terms.filter, topic, slashed))
            add_to_match(session, subscription, &match);
    }
    if (likely(!session->index))
        return match;
    struct topic_search *search = &session->vhost->sessions->search;
    topic_trie_search(session->index, topic, slashed, search);
    for (size_t i = 0; i < search->reached.count; i++) {
        list_each (subscription, topic_node_entries(search->reached.items[i]), struct subscription, link)
            add_to_match(session, subscription, &match);
    }
    return match;
}

static void index_all(struct session *session)
{
    if (!session->index) {
        session->index = memory_new(struct topic_trie);
        session->index->literals.seed = session_broker(session)->hash_seed;
    }
    for (struct subscription *one; (one = list_pop(&session->unindexed, struct subscription, link));)
        one->node = topic_trie_add(session->index, one->terms.filter, true, &one->link);
}

/* In memory */

static struct subscription *create(struct session *session, const struct subscription_request *terms)
{
    struct subscription *subscription = memory_zeroed(sizeof *subscription + terms->name.length);
    slice_put(subscription->bytes, terms->name);
    struct slice name = slice_of(subscription->bytes, terms->name.length);
    subscription->terms = *terms;
    subscription->terms.name = name;
    subscription->terms.filter = slice_after(name, name.length - terms->filter.length);
    map_add(&session->subscriptions, &subscription->terms.name);
    if (terms->kind == SUBSCRIPTION_SHARED)
        share_join(session->vhost, name);
    if (terms->kind != SUBSCRIPTION_OWN) {
        subscription->feed = memory_alloc(sizeof *subscription->feed);
        *subscription->feed = (struct feed){.session = session, .subscription = subscription};
        return subscription;
    }
    list_append(&session->unindexed, &subscription->link);
    if (session->index || session->subscriptions.count > UNINDEXED_MAX)
        index_all(session);
    return subscription;
}

static void destroy(struct session *session, struct subscription *subscription, bool for_good)
{
    if (subscription->feed)
        feed_stop(subscription->feed);
    if (subscription->terms.kind == SUBSCRIPTION_SHARED)
        share_leave(session->vhost, subscription->terms.name, for_good);
    if (subscription->node)
        topic_trie_remove(session->index, subscription->node, &subscription->link);
    link_remove(&subscription->link);
    map_remove(&session->subscriptions, &subscription->terms.name);
    free(subscription->feed);
    free(subscription);
}

static struct subscription *subscription_named(void *name)
{
    return container_of(name, struct subscription, terms.name);
}

void subscriptions_free(struct session *session, bool for_good)
{
    size_t count = session->subscriptions.count;
    void **names = map_values(&session->subscriptions);
    for (size_t i = 0; i < count; i++)
        destroy(session, subscription_named(names[i]), for_good);
    free(names);
    map_free(&session->subscriptions);
    free(session->index);
}

/* In the table */

static void store(struct session *session, const struct subscription_request *terms)
{
    uint8_t value[4 + 2 * VARINT_MAX] = {(uint8_t)terms->kind, terms->qos, terms->no_local,
                                         terms->keeps_retain_flag};
    uint8_t *end = put_varint(put_varint(value + 4, terms->identifier), terms->filter.length);
    session_put_row(session, ROW_SUBSCRIPTION, terms->name, slice_of(value, (size_t)(end - value)));
}

void subscription_restore(struct session *session, struct slice name, struct input *value)
{
    struct subscription_request terms = {.name = name};
    terms.kind = (enum subscription_kind)input_u8(value);
    terms.qos = input_u8(value);
    terms.no_local = input_u8(value);
    terms.keeps_retain_flag = input_u8(value);
    terms.identifier = (uint32_t)input_varint(value);
    terms.filter = slice_after(name, name.length - input_varint(value));
    create(session, &terms);
}

/* In effect */

static struct binding_declaration binding_of(const struct session *session,
                                             const struct subscription_request *terms)
{
    return (struct binding_declaration){.source = SLICE(TOPIC_EXCHANGE),
                                        .destination = session->queue->name,
                                        .key = terms->filter,
                                        .slashed_key = true,
                                        .no_local = terms->no_local};
}

static bool unbind(struct session *session, const struct subscription_request *terms, struct error *error)
{
    if (terms->kind != SUBSCRIPTION_OWN || !session->queue)
        return true;
    struct binding_declaration binding = binding_of(session, terms);
    return binding_delete(session->subscriber->client, &binding, error);
}

/* Declares what the subscription needs, with the rights of the present subscriber. */
static bool put_into_effect(struct session *session, const struct subscription_request *terms,
                            struct feed *feed, struct error *error)
{
    struct client *client = session->subscriber->client;
    if (terms->kind == SUBSCRIPTION_OWN) {
        if (!session_ensure_queue(session, error))
            return false;
        struct binding_declaration binding = binding_of(session, terms);
        return binding_declare(client, &binding, error);
    }
    struct queue *queue = terms->kind == SUBSCRIPTION_SHARED
                              ? share_declare(session, terms, error)
                              : queue_require_or_declare(client, terms->filter, error);
    if (queue && queue->is_backlog && terms->kind == SUBSCRIPTION_QUEUE)
        return error_set(error, ERROR_LOCKED, "queue '%.*s' belongs to subscriptions",
                         SLICE_ARGS(queue->name));
    return queue && (feed->consumer.reader || feed_start(feed, queue, error));
}

static void remove_subscription(struct session *session, struct subscription *subscription)
{
    session_delete_row(session, ROW_SUBSCRIPTION, subscription->terms.name);
    destroy(session, subscription, true);
}

/* It takes no rights to lose a binding, as it does to delete one. */
static void delete_stale_bindings(struct session *session)
{
    list_each_safe (binding, &session->queue->bindings, struct binding, in_destination) {
        if (binding->slashed_key && !find(session, binding_key(binding)))
            object_delete(session_broker(session), &binding->object);
    }
}

bool subscriptions_attach(struct session *session)
{
    size_t count = session->subscriptions.count;
    void **names = map_values(&session->subscriptions);
    for (size_t i = 0; i < count; i++) {
        struct subscription *subscription = subscription_named(names[i]);
        struct error error;
        if (put_into_effect(session, &subscription->terms, subscription->feed, &error))
            continue;
        logger_say(session_broker(session)->logger, LOG_WARNING,
                   "session '%.*s' loses its subscription to '%.*s': %s", SLICE_ARGS(session->name),
                   SLICE_ARGS(subscription->terms.name), error.text);
        remove_subscription(session, subscription);
    }
    free(names);
    bool kept_all = session->subscriptions.count == count;
    if (!kept_all && session->queue)
        delete_stale_bindings(session);
    return kept_all;
}

void subscriptions_detach(struct session *session)
{
    void *name;
    map_each (name, &session->subscriptions) {
        if (subscription_named(name)->feed)
            feed_stop(subscription_named(name)->feed);
    }
}

static bool replace(struct session *session, struct subscription *subscription,
                    const struct subscription_request *request, struct error *error)
{
    struct subscription_request terms = *request;
    terms.name = subscription->terms.name;
    terms.filter = subscription->terms.filter;
    if (!put_into_effect(session, &terms, subscription->feed, error) ||
        (terms.no_local != subscription->terms.no_local && !unbind(session, &subscription->terms, error)))
        return false;
    subscription->terms = terms;
    return true;
}

static bool add(struct session *session, const struct subscription_request *request, struct error *error)
{
    if (!session_check_room(session, request->name.length, error))
        return false;
    struct subscription *subscription = create(session, request);
    if (put_into_effect(session, &subscription->terms, subscription->feed, error))
        return true;
    destroy(session, subscription, true);
    return false;
}

struct replay {
    struct session *session;
    const struct subscription_request *terms;
};

/* The limit of a queue is otherwise applied only later in the turn, when all would have been copied. */
static bool replay_retained(void *context, struct message *message, int64_t expires)
{
    const struct replay *replay = context;
    struct queue *queue = replay->session->queue;
    if (queue_would_overflow(queue, 1, message->body_length)) {
        if (!queue->counters.refused++)
            logger_say(queue->broker->logger, LOG_WARNING,
                       "session '%.*s' misses retained messages for '%.*s': its backlog is full; see "
                       "--mqtt-online-messages and --mqtt-online-size",
                       SLICE_ARGS(replay->session->name), SLICE_ARGS(replay->terms->name));
        return false;
    }
    struct parcel parcel = {
        .message = message,
        .topic = message_key(message),
        .properties = message_properties(message),
        .expires = expires,
        .position = broker_barrier(session_broker(replay->session)),
        .qos = (uint8_t)min_u64(message_qos(message), replay->terms->qos),
        .slashed_topic = true,
        .retained = true,
    };
    session_address(replay->session, replay->terms, &parcel);
    return true;
}

/* What is owed under the present subscriptions is delivered before they change, as far as there is room. */
static void deliver_owed(struct session *session)
{
    if (session->queue && link_in_list(&session->queue->awake))
        queue_run(session->queue);
}

bool session_subscribe(struct session *session, const struct subscription_request *request,
                       enum retained_wish wish, struct error *error)
{
    struct subscription *old = find(session, request->name);
    if (old ? !replace(session, old, request, error) : !add(session, request, error))
        return false;
    store(session, request);
    if (request->kind == SUBSCRIPTION_OWN && (wish == RETAINED_ALWAYS || (wish == RETAINED_IF_NEW && !old)))
        retained_find(session->vhost, request->filter, replay_retained, &(struct replay){session, request});
    return true;
}

bool session_unsubscribe(struct session *session, struct slice name, struct error *error)
{
    struct subscription *subscription = find(session, name);
    if (!subscription)
        return error_set(error, ERROR_NOT_FOUND, "there is no subscription to '%.*s'", SLICE_ARGS(name));
    deliver_owed(session);
    if (!unbind(session, &subscription->terms, error))
        return false;
    remove_subscription(session, subscription);
    return true;
}
