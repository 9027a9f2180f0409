/* Neither library can be interrupted everywhere: not in a sync, and not in looking up a host. So closing does
 * not wait for the thread. It abandons it, and the thread frees what the two have shared. */
#include "bus/database/database.h"

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>

#include "net/loop.h"

enum { STALLED_AFTER_MS = 30000, PARTING_MS = 200 };

struct desk {
    struct slice uri;
    const struct driver *driver;
    void *connection; /* the thread's own */

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t wake;
    struct query *asked, *answered;
    uv_async_t *bell; /* NULL once it is abandoned */
};

struct database {
    struct broker *broker;
    const struct database_owner *owner;
    void *context;
    struct desk *desk;
    pthread_t thread;
    bool has_thread, is_busy;
    uv_async_t bell;
    struct timer patience;
};

/* On the thread */

static bool change(struct desk *desk, struct query *query)
{
    const struct driver *driver = desk->driver;
    if (!driver->command(desk->connection, driver->begin, &query->error) ||
        !driver->execute(desk->connection, query))
        return false;
    if (query->changes > query->most_changes)
        return error_set(&query->error, ERROR_CONFLICT,
                         "%" PRIu64 " rows have the ids of %" PRIu64 "; the column of ids must be unique",
                         query->changes, query->most_changes);
    return driver->command(desk->connection, "COMMIT", &query->error);
}

static void hang_up(struct desk *desk)
{
    if (desk->connection)
        desk->driver->disconnect(desk->connection);
    desk->connection = NULL;
}

static void answer(struct desk *desk, struct query *query)
{
    const struct driver *driver = desk->driver;
    if (!desk->connection)
        desk->connection = driver->connect(slice_chars(desk->uri), &query->error);
    if (!desk->connection ||
        (query->most_changes ? change(desk, query) : driver->execute(desk->connection, query)))
        return;
    struct error unreported;
    if (query->error.kind != ERROR_INVALID || !driver->command(desk->connection, "ROLLBACK", &unreported))
        hang_up(desk);
}

static void free_desk(struct desk *desk)
{
    hang_up(desk);
    query_free(desk->asked);
    query_free(desk->answered);
    slice_free(&desk->uri);
    free(desk);
}

/* Hands in the last query, and waits for the next. NULL once it is abandoned. */
static struct query *exchange(struct desk *desk, struct query *answered)
{
    pthread_mutex_lock(&desk->lock);
    desk->answered = answered;
    if (answered && desk->bell)
        uv_async_send(desk->bell);
    while (desk->bell && !desk->asked)
        pthread_cond_wait(&desk->wake, &desk->lock);
    struct query *next = desk->bell ? desk->asked : NULL;
    if (next)
        desk->asked = NULL;
    pthread_mutex_unlock(&desk->lock);
    return next;
}

static void *work(void *argument)
{
    struct desk *desk = argument;
    sigset_t signals;
    sigfillset(&signals);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    for (struct query *query = NULL; (query = exchange(desk, query));)
        answer(desk, query);
    free_desk(desk);
    return NULL;
}

/* On the loop */

static void collect(uv_async_t *bell)
{
    struct database *database = container_of(bell, struct database, bell);
    struct desk *desk = database->desk;
    loop_enter(bell);
    pthread_mutex_lock(&desk->lock);
    struct query *query = desk->answered;
    desk->answered = NULL;
    pthread_mutex_unlock(&desk->lock);
    if (!query)
        return;
    database->is_busy = false;
    timer_stop(&database->broker->timers, &database->patience);
    database->owner->done(database->context, query);
}

static void lose_patience(struct timer *timer)
{
    struct database *database = container_of(timer, struct database, patience);
    struct error error;
    error_format(&error, ERROR_SYSTEM, "the database has not answered for %d seconds; is the table locked?",
                 STALLED_AFTER_MS / 1000);
    database->owner->stalled(database->context, &error);
}

struct database *database_open(struct bus *bus, struct slice uri, const struct database_owner *owner,
                               void *context)
{
    struct database *database = memory_alloc(sizeof *database);
    *database = (struct database){bus->broker, owner, context, .desk = memory_alloc(sizeof *database->desk)};
    *database->desk = (struct desk){slice_copy(uri), driver_for(uri), .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .wake = PTHREAD_COND_INITIALIZER, .bell = &database->bell};
    uv_async_init(&bus->loop->uv, &database->bell, collect);
    return database;
}

static bool ensure_thread(struct database *database, struct error *error)
{
    if (database->has_thread)
        return true;
    int code = pthread_create(&database->thread, NULL, work, database->desk);
    if (code)
        return error_set(error, ERROR_SYSTEM, "cannot start a thread: %s", strerror(code));
    pthread_setname_np(database->thread, "database");
    database->has_thread = true;
    return true;
}

void database_run(struct database *database, struct query *query)
{
    struct desk *desk = database->desk;
    struct broker *broker = database->broker;
    assert(!database->is_busy);
    database->is_busy = true;
    if (!ensure_thread(database, &query->error)) {
        desk->answered = query;
        uv_async_send(&database->bell);
        return;
    }
    timer_start(&broker->timers, &database->patience, broker_now(broker) + STALLED_AFTER_MS, lose_patience);
    pthread_mutex_lock(&desk->lock);
    desk->asked = query;
    pthread_cond_signal(&desk->wake);
    pthread_mutex_unlock(&desk->lock);
}

bool database_is_busy(const struct database *database)
{
    return database->is_busy;
}

/* A process that is about to end gives the thread a moment to part from the server politely. */
static void abandon(struct database *database)
{
    struct desk *desk = database->desk;
    pthread_mutex_lock(&desk->lock);
    desk->bell = NULL;
    pthread_cond_signal(&desk->wake);
    pthread_mutex_unlock(&desk->lock);

    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    long nanoseconds = deadline.tv_nsec + PARTING_MS * 1000000L;
    deadline = (struct timespec){deadline.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
    if (!database->broker->stopping || pthread_timedjoin_np(database->thread, NULL, &deadline) != 0)
        pthread_detach(database->thread);
}

static void free_database(uv_handle_t *bell)
{
    free(container_of(bell, struct database, bell));
}

void database_close(struct database *database)
{
    timer_stop(&database->broker->timers, &database->patience);
    if (database->has_thread)
        abandon(database);
    else
        free_desk(database->desk);
    uv_close((uv_handle_t *)&database->bell, free_database);
}
