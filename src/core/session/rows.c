/* What a session stores, and under which names. */
#include <inttypes.h>
#include <stdio.h>

#include "core/session/state.h"
#include "core/table.h"

static bool is_stored(const struct session *session)
{
    return session->durable && session->queue;
}

static struct buffer key_of(enum session_row kind, struct slice subject)
{
    struct buffer key = {0};
    buffer_u8(&key, (uint8_t)kind);
    buffer_append(&key, subject);
    return key;
}

void session_put_row(struct session *session, enum session_row kind, struct slice subject, struct slice value)
{
    if (!is_stored(session))
        return;
    struct buffer key = key_of(kind, subject);
    table_put(table_of_queue(session->queue), &(struct row_draft){buffer_slice(&key), value, NEVER, true});
    buffer_free(&key);
}

void session_delete_row(struct session *session, enum session_row kind, struct slice subject)
{
    if (!is_stored(session))
        return;
    struct buffer key = key_of(kind, subject);
    table_delete(table_of_queue(session->queue), buffer_slice(&key));
    buffer_free(&key);
}

bool session_check_room(const struct session *session, size_t bytes, struct error *error)
{
    return !session->durable || table_check_room(session_broker(session), bytes, error);
}

uint64_t session_barrier(const struct session *session)
{
    return session->durable ? broker_barrier(session_broker(session)) : 0;
}

struct queue_name session_name_queue(const char *prefix, struct slice name)
{
    enum { WHOLE_MAX = 200, BEGINNING = 180 };
    struct queue_name queue;
    if (name.length <= WHOLE_MAX) {
        snprintf(queue.text, sizeof queue.text, "%s%.*s", prefix, SLICE_ARGS(name));
        return queue;
    }
    struct hash128 hash = hash_bytes_128(name, 0);
    name.length = BEGINNING;
    while (name.length && !slice_is_utf8(name))
        name.length--;
    snprintf(queue.text, sizeof queue.text, "%s%.*s-%016" PRIx64 "%016" PRIx64, prefix, SLICE_ARGS(name),
             hash.high, hash.low);
    return queue;
}
