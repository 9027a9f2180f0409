#include "net/loop.h"

#include <sys/resource.h>
#include <time.h>

#include "net/connection.h"
#include "net/listener.h"

enum { FILES_RESERVED_MAX = 1024, TIMERS_PER_TURN = 4096 };

static int64_t clock_milliseconds(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static void read_clocks(struct loop *loop)
{
    /* In this order, a delay between the two cannot push the wall time ahead. */
    int64_t wall = clock_milliseconds(CLOCK_REALTIME);
    int64_t monotonic = clock_milliseconds(CLOCK_MONOTONIC);
    loop->wall_time = max_i64(wall, loop->wall_time + (monotonic - loop->timers.now));
    loop->timers.now = monotonic;
}

struct loop *loop_enter(const void *handle)
{
    struct loop *loop = container_of(uv_handle_get_loop(handle), struct loop, uv);
    if (!loop->in_turn) {
        loop->in_turn = true;
        read_clocks(loop);
        loop->owner->begin_turn(loop);
    }
    return loop;
}

void loop_set_durable(struct loop *loop, uint64_t position)
{
    if (position == loop->durable)
        return;
    loop->durable = position;
    for (struct connection *connection; (connection = list_pop(&loop->gated, struct connection, gated));)
        list_include(&loop->dirty, &connection->dirty);
}

/* Both lists are taken as they stand: a connection that rejoins one waits for the next turn. */
static void attend_to_pending(struct loop *loop)
{
    struct list batch;
    list_init(&batch);
    list_splice(&batch, &loop->pending);
    for (struct connection *connection; (connection = list_pop(&batch, struct connection, pending));)
        connection_attend(connection);
}

static void flush_dirty(struct loop *loop)
{
    struct list batch;
    list_init(&batch);
    list_splice(&batch, &loop->dirty);
    for (struct connection *connection; (connection = list_pop(&batch, struct connection, dirty));)
        connection_flush(connection);
}

/* These two only keep libuv from sleeping. The turn's end, which comes next, does the work. */
static void on_alarm(UNUSED uv_timer_t *alarm)
{
}

static void on_idle(UNUSED uv_idle_t *idle)
{
}

static int64_t time_to_sleep(struct loop *loop)
{
    int64_t owner_due = loop->owner->next_turn(loop);
    int64_t timer_due = timers_next(&loop->timers);
    if (!list_empty(&loop->pending) || !list_empty(&loop->dirty))
        return 0;
    return min_i64(owner_due == NEVER ? NEVER : owner_due - loop->wall_time,
                   timer_due == NEVER ? NEVER : timer_due - loop->timers.now);
}

static void plan_next_turn(struct loop *loop)
{
    int64_t sleep = time_to_sleep(loop);
    if (sleep <= 0) {
        uv_idle_start(&loop->stay_awake, on_idle);
        return;
    }
    uv_idle_stop(&loop->stay_awake);
    if (sleep == NEVER)
        uv_timer_stop(&loop->alarm);
    else
        uv_timer_start(&loop->alarm, on_alarm, (uint64_t)sleep, 0);
}

static void on_turn_end(uv_prepare_t *handle)
{
    struct loop *loop = loop_enter(handle);
    timers_fire(&loop->timers, TIMERS_PER_TURN);
    attend_to_pending(loop);
    loop->owner->end_turn(loop);
    if (loop->halted)
        return;
    flush_dirty(loop);
    plan_next_turn(loop);
    if (loop->stopping && list_empty(&loop->connections))
        loop_halt(loop);
    loop->in_turn = false;
}

static void close_listeners(struct loop *loop)
{
    list_each_safe (listener, &loop->listeners, struct listener, link)
        listener_close(listener);
}

static void on_signal(uv_signal_t *handle, UNUSED int number)
{
    struct loop *loop = loop_enter(handle);
    if (loop->stopping) {
        loop_halt(loop);
        return;
    }
    loop->stopping = true;
    loop->owner->stopping(loop);
    close_listeners(loop);
    list_each (connection, &loop->connections, struct connection, link) {
        if (!connection->protocol->outlasts_clients)
            connection_stop(connection);
    }
}

static void on_hangup(uv_signal_t *handle, UNUSED int number)
{
    struct loop *loop = loop_enter(handle);
    loop->owner->reload(loop);
}

void loop_catch_signals(struct loop *loop)
{
    uv_signal_start(&loop->signals[0], on_signal, SIGTERM);
    uv_signal_start(&loop->signals[1], on_signal, SIGINT);
    uv_signal_start(&loop->signals[2], on_hangup, SIGHUP);
}

static void on_watched(uv_poll_t *poll, UNUSED int status, UNUSED int events)
{
    struct watcher *watcher = container_of(poll, struct watcher, poll);
    loop_enter(poll);
    watcher->readable(watcher);
}

bool loop_watch(struct loop *loop, struct watcher *watcher, int fd, void (*readable)(struct watcher *watcher),
                struct error *error)
{
    int status = uv_poll_init(&loop->uv, &watcher->poll, fd);
    if (status < 0)
        return error_set(error, ERROR_SYSTEM, "cannot watch a descriptor: %s", uv_strerror(status));
    watcher->readable = readable;
    uv_poll_start(&watcher->poll, UV_READABLE, on_watched);
    return true;
}

/* Raises the limit on open files as far as it goes. Clients must never take the files that the disk needs. */
static uint64_t files_for_connections(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    uint64_t files = setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
    return files - min_u64(files / 2, FILES_RESERVED_MAX);
}

bool loop_open(struct loop *loop, const struct loop_owner *owner, struct loop_options options,
               const struct logger *logger, struct error *error)
{
    *loop = (struct loop){.owner = owner, .logger = logger, .options = options};
    loop->options.max_connections = (uint32_t)min_u64(options.max_connections, files_for_connections());
    int status = uv_loop_init(&loop->uv);
    if (status < 0)
        return error_set(error, ERROR_SYSTEM, "cannot start the event loop: %s", uv_strerror(status));

    list_init(&loop->listeners);
    list_init(&loop->connections);
    list_init(&loop->pending);
    list_init(&loop->dirty);
    list_init(&loop->gated);
    loop->read_buffer = memory_alloc(LOOP_CARRY_MAX + LOOP_READ_MAX);
    loop->timers.now = clock_milliseconds(CLOCK_MONOTONIC);
    read_clocks(loop);

    uv_idle_init(&loop->uv, &loop->stay_awake);
    uv_timer_init(&loop->uv, &loop->alarm);
    for (size_t i = 0; i < count_of(loop->signals); i++)
        uv_signal_init(&loop->uv, &loop->signals[i]);
    uv_prepare_init(&loop->uv, &loop->turn_end);
    uv_prepare_start(&loop->turn_end, on_turn_end);
    return true;
}

void loop_run(struct loop *loop)
{
    uv_run(&loop->uv, UV_RUN_DEFAULT);
}

void loop_halt(struct loop *loop)
{
    loop->halted = true;
    uv_stop(&loop->uv);
}

static void close_handle(uv_handle_t *handle, UNUSED void *context)
{
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

void loop_close(struct loop *loop)
{
    close_listeners(loop);
    list_each_safe (connection, &loop->connections, struct connection, link)
        connection_destroy(connection);
    uv_walk(&loop->uv, close_handle, NULL);
    uv_run(&loop->uv, UV_RUN_DEFAULT);
    uv_loop_close(&loop->uv);
    timers_free(&loop->timers);
    spare_chunks_free(&loop->spare_chunks);
    transport_scratch_free(&loop->scratch);
    free(loop->read_buffer);
}
