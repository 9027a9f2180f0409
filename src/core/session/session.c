/* The life of a session: how it begins, changes hands, waits, ends and is found again after a restart. */
#include "core/session/retained.h"
#include "core/session/state.h"
#include "core/table.h"

/* As in RabbitMQ, so that permissions that were written for it apply. */
#define QUEUE_PREFIX "mqtt-subscription-"

static struct sessions *sessions_of(struct vhost *vhost)
{
    if (!vhost->sessions) {
        vhost->sessions = memory_new(struct sessions);
        vhost->sessions->by_name.seed = vhost->sessions->shares.seed = vhost->broker->hash_seed;
    }
    return vhost->sessions;
}

static struct session *find(struct vhost *vhost, struct slice name)
{
    return map_find(&sessions_of(vhost)->by_name, name, struct session, name);
}

static struct session *create(struct vhost *vhost, struct slice name, bool durable)
{
    struct session *session = memory_alloc(sizeof *session);
    *session = (struct session){
        .vhost = vhost,
        .name = slice_copy(name),
        .durable = durable,
        .subscriptions.seed = vhost->broker->hash_seed,
        .feed.session = session,
    };
    list_init(&session->unindexed);
    list_init(&session->starved);
    list_init(&session->flights_by_age);
    map_add(&sessions_of(vhost)->by_name, &session->name);
    return session;
}

static void adopt_queue(struct session *session, struct queue *queue)
{
    session->queue = queue;
    queue->session = session;
    queue->is_backlog = true;
}

bool session_ensure_queue(struct session *session, struct error *error)
{
    if (session->lost_queue)
        return error_set(error, ERROR_CONFLICT, "the session's queue was deleted; connect again");
    if (!session->queue) {
        struct queue_name name = session_name_queue(QUEUE_PREFIX, session->name);
        struct queue_declaration declaration = {.name = slice_of_string(name.text),
                                                .arguments = SLICE(BACKLOG_ARGUMENTS),
                                                .durable = session->durable,
                                                .exclusive = !session->durable};
        struct queue *queue = queue_declare(session->subscriber->client, &declaration, error);
        if (!queue)
            return false;
        if (queue->session)
            return error_set(error, ERROR_LOCKED, "queue '%s' belongs to another session", name.text);
        adopt_queue(session, queue);
    }
    return session->feed.consumer.reader || feed_start(&session->feed, session->queue, error);
}

static void store(struct session *session)
{
    if (!session->durable)
        return;
    struct buffer value = {0};
    buffer_varint(&value, (uint64_t)session->lifetime);
    buffer_varint(&value, (uint64_t)session->left_at);
    buffer_append(&value, session->name);
    session_put_row(session, ROW_SESSION, (struct slice){0}, buffer_slice(&value));
    buffer_free(&value);
}

/* Ending */

static void detach(struct session *session)
{
    feed_stop(&session->feed);
    subscriptions_detach(session);
    flights_return(session);
    session->subscriber->session = NULL;
    session->subscriber = NULL;
}

static void destroy(struct session *session, bool for_good)
{
    flights_free(session);
    subscriptions_free(session, for_good);
    if (session->queue) {
        session->queue->session = NULL;
        if (for_good)
            queue_remove(session->queue);
    }
    if (session->will)
        message_release(session->will);
    timer_stop(&session_broker(session)->timers, &session->timer);
    map_remove(&session->vhost->sessions->by_name, &session->name);
    map_free(&session->incoming_ids);
    slice_free(&session->name);
    free(session);
}

static void end(struct session *session)
{
    will_publish(session);
    destroy(session, true);
}

static void timer_fired(struct timer *timer);

static bool is_over(const struct session *session)
{
    return session->lost_queue ||
           time_after(session->left_at, session->lifetime) <= broker_now(session_broker(session));
}

/* For one that is offline: does what is due, which may be to end it, and sets the timer for the rest. */
static void pass_time(struct session *session)
{
    struct broker *broker = session_broker(session);
    if (is_over(session)) {
        end(session);
        return;
    }
    if (time_after(session->left_at, session->will_delay) <= broker_now(broker))
        will_publish(session);
    int64_t wait = session->will ? min_i64(session->will_delay, session->lifetime) : session->lifetime;
    timer_start(&broker->timers, &session->timer, time_after(session->left_at, wait), timer_fired);
}

/* The client's rights may have changed since it made its will. */
static void confirm_will(struct session *session)
{
    struct error error;
    struct message *will = will_prepare(session->subscriber->client, session->will, &error);
    if (will)
        message_release(will);
    else
        session_revoke_will(session);
}

void session_leave(struct subscriber *subscriber)
{
    struct session *session = subscriber->session;
    if (!session)
        return;
    if (session->will)
        confirm_will(session);
    detach(session);
    session->left_at = broker_now(session_broker(session));
    store(session);
    pass_time(session);
}

static void evict(struct subscriber *subscriber, enum eviction eviction)
{
    session_leave(subscriber);
    subscriber->ops->evicted(subscriber, eviction);
}

static void timer_fired(struct timer *timer)
{
    struct session *session = container_of(timer, struct session, timer);
    if (session->subscriber)
        evict(session->subscriber, EVICTION_DELETED);
    else
        pass_time(session);
}

static void attend_soon(struct session *session)
{
    struct broker *broker = session_broker(session);
    timer_start(&broker->timers, &session->timer, broker_now(broker), timer_fired);
}

void session_lose_feed(struct session *session)
{
    attend_soon(session);
}

void session_review(struct client *client)
{
    struct session *session = client->id.length ? find(client->vhost, client->id) : NULL;
    if (session && session->subscriber && session->subscriber->client == client &&
        !subscriptions_attach(session))
        attend_soon(session);
}

void session_lose_queue(struct session *session)
{
    session->queue = NULL;
    session->lost_queue = true;
    attend_soon(session);
}

/* Beginning */

/* A session that outlives its connection is only for a client that may declare its queue. */
static bool check_claim(struct client *client, const struct session *session, struct error *error)
{
    if (!session || !session->durable || !session->queue)
        return true;
    struct queue_declaration declaration = {
        .name = session->queue->name, .arguments = session->queue->arguments, .durable = true};
    return queue_declare(client, &declaration, error) != NULL;
}

/* The session of this name, if there is one to go on with. */
static struct session *take_over(struct vhost *vhost, const struct session_request *request)
{
    struct session *session = find(vhost, request->name);
    if (session && session->subscriber)
        evict(session->subscriber, EVICTION_TAKEN_OVER);
    else if (session)
        pass_time(session);
    session = find(vhost, request->name);
    if (!session || !request->fresh)
        return session;
    end(session);
    return NULL;
}

static bool attach(struct session *session, struct subscriber *subscriber, struct error *error)
{
    session->subscriber = subscriber;
    if (session->durable && !session_ensure_queue(session, error)) {
        session->subscriber = NULL;
        return false;
    }
    subscriber->session = session;
    session->left_at = 0;
    timer_stop(&session_broker(session)->timers, &session->timer);
    subscriptions_attach(session);
    return true;
}

static bool open_session(struct subscriber *subscriber, const struct session_request *request,
                         bool *was_present, struct error *error)
{
    struct client *client = subscriber->client;
    size_t bytes = request->name.length + (request->will ? request->will->size : 0);
    struct session *session = find(client->vhost, request->name);
    bool needs_room = request->lifetime && (!session || request->will);
    if (!check_claim(client, session, error) ||
        (needs_room && !table_check_room(client->broker, bytes, error)))
        return false;
    session = take_over(client->vhost, request);
    *was_present = session != NULL;
    if (!session)
        session = create(client->vhost, request->name, request->lifetime != 0);
    if (!attach(session, subscriber, error)) {
        if (!*was_present)
            destroy(session, true);
        return false;
    }
    session_revoke_will(session);
    session_set_lifetime(session, request->lifetime);
    return true;
}

bool session_open(struct subscriber *subscriber, const struct session_request *request, bool *was_present,
                  struct error *error)
{
    struct message *will = NULL;
    if (request->will && !(will = will_prepare(subscriber->client, request->will, error)))
        return error_prefix(error, "the will: ");
    bool opened = open_session(subscriber, request, was_present, error);
    if (will && opened)
        will_set(subscriber->session, will, request->will_delay);
    else if (will)
        message_release(will);
    return opened;
}

void session_set_lifetime(struct session *session, int64_t lifetime)
{
    assert(session->durable || !lifetime);
    session->lifetime = lifetime;
    store(session);
}

int64_t session_lifetime(const struct session *session)
{
    return session->lifetime;
}

/* Restarts */

static void restore_row(struct session *session, const struct row *row)
{
    struct input key = input_of(row->key);
    struct input value = input_of(row_value(row));
    switch (input_u8(&key)) {
    case ROW_WILL:
        session->will_delay = (int64_t)input_varint(&value);
        session->will = message_load(&session_broker(session)->pool, &value);
        break;
    case ROW_SUBSCRIPTION:
        subscription_restore(session, input_rest(&key), &value);
        break;
    case ROW_INCOMING:
        map_add_number(&session->incoming_ids, input_be16(&key), session);
        break;
    case ROW_OUTGOING:
        flight_restore(session, input_be16(&key), &value);
        break;
    default:
        break;
    }
}

static const struct row *find_row(const struct queue *queue, uint8_t kind)
{
    return queue->table ? table_get(queue->table, slice_of(&kind, 1)) : NULL;
}

/* One that had a subscriber when the broker ended is taken to have been left now. */
static void restore(struct queue *queue, struct input value)
{
    int64_t lifetime = (int64_t)input_varint(&value);
    int64_t left_at = (int64_t)input_varint(&value);
    struct session *session = create(queue->vhost, input_rest(&value), true);
    adopt_queue(session, queue);
    session->lifetime = lifetime;
    session->left_at = left_at ? left_at : broker_now(queue->broker);
    list_each (row, &queue->table->by_age, struct row, link) {
        if (row->expires == NEVER) /* the others are deduplication keys */
            restore_row(session, row);
    }
    if (!left_at)
        store(session);
    attend_soon(session);
}

void sessions_restore(struct vhost *vhost)
{
    ARRAY_OF(struct queue *) shared = {0};
    struct slice *name;
    map_each (name, &vhost->queues) {
        struct queue *queue = container_of(name, struct queue, name);
        const struct row *row = find_row(queue, ROW_SESSION);
        if (row)
            restore(queue, input_of(row_value(row)));
        else if (find_row(queue, ROW_SHARE))
            array_push(&shared, queue);
    }
    for (size_t i = 0; i < shared.count; i++) {
        shared.items[i]->is_backlog = true;
        share_collect(shared.items[i]);
    }
    free(shared.items);
    retained_restore(vhost);
}

void sessions_free(struct vhost *vhost)
{
    retained_free(vhost);
    struct sessions *sessions = vhost->sessions;
    if (!sessions)
        return;
    size_t count = sessions->by_name.count;
    void **names = map_values(&sessions->by_name);
    for (size_t i = 0; i < count; i++) {
        struct session *session = container_of(names[i], struct session, name);
        struct subscriber *subscriber = session->subscriber;
        if (subscriber) {
            detach(session);
            subscriber->ops->evicted(subscriber, EVICTION_DELETED);
        }
        destroy(session, false);
    }
    free(names);
    map_free(&sessions->by_name);
    map_free(&sessions->shares);
    topic_search_free(&sessions->search);
    free(sessions->identifiers.items);
    free(sessions);
}
