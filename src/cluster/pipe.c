#include "cluster/pipe.h"

struct end {
    struct connection *connection;
    struct end *other; /* NULL before it has come and after it has gone */
    bool faces_client;
};

static void *opened(struct connection *connection, void *service)
{
    const struct connection *first = service;
    struct end *end = memory_alloc(sizeof *end);
    *end = (struct end){connection, first ? first->state : NULL, .faces_client = !first};
    if (end->other) {
        end->other->other = end;
        connection_resume(end->other->connection, PAUSE_FOR_ANSWER);
    }
    connection_establish(connection, 0, 0);
    connection_yield(connection);
    return end;
}

static size_t received(void *state, struct slice bytes)
{
    const struct end *end = state;
    if (end->other)
        connection_send(end->other->connection, bytes);
    if (!end->other || !connection_has_room(end->other->connection))
        connection_pause(end->connection, PAUSE_FOR_ANSWER);
    return end->other ? bytes.length : 0;
}

static void drained(void *state)
{
    const struct end *end = state;
    if (end->other)
        connection_resume(end->other->connection, PAUSE_FOR_ANSWER);
}

/* A client that has stopped writing is still owed its answers. The leader then closes, as it would for its
 * own. */
static bool outlasts_input(void *state)
{
    const struct end *end = state;
    if (!end->faces_client || !end->other)
        return false;
    connection_end_output(end->other->connection);
    return true;
}

static void stop(UNUSED void *state)
{
}

static void closed(void *state)
{
    struct end *end = state;
    if (end->other) {
        end->other->other = NULL;
        connection_close(end->other->connection);
    }
    free(end);
}

#define PIPE_PROTOCOL                                                                                        \
    .name = "forwarded", .has_no_goodbye = true, .opened = opened, .received = received, .drained = drained, \
    .stop = stop, .closed = closed, .outlasts_input = outlasts_input

const struct protocol pipe_protocol = {PIPE_PROTOCOL};
const struct protocol lasting_pipe_protocol = {PIPE_PROTOCOL, .outlasts_clients = true};
