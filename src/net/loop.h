/* The event loop. It works in turns:
 *
 *     read the clock; read once from each connection that is ready; fire timers; let the owner do its work;
 *     write once to each connection that has output past the gate; sleep, unless there is work left.
 *
 * One thread uses it, and everything else in this folder. */
#pragma once

#include <uv.h>

#include "base/error.h"
#include "base/list.h"
#include "base/logger.h"
#include "base/timer.h"
#include "net/transport.h"

enum { LOOP_READ_MAX = 256 * KiB, LOOP_CARRY_MAX = 4 * KiB };

struct loop;

/* Embed the loop, and get back to its owner with container_of. */
struct loop_owner {
    /* Before any event of a turn is handled. `wall_time` is new. */
    void (*begin_turn)(struct loop *loop);
    /* After the events, and before the writing. It calls loop_set_durable. */
    void (*end_turn)(struct loop *loop);
    /* After the writing: the `wall_time` at which a turn is due even if nothing happens, or NEVER. */
    int64_t (*next_turn)(struct loop *loop);
    /* On SIGTERM or SIGINT, before the connections are asked to stop. */
    void (*stopping)(struct loop *loop);
    /* On SIGHUP. */
    void (*reload)(struct loop *loop);
};

struct loop_options {
    int64_t handshake_timeout;
    uint32_t max_connections; /* loop_open lowers it to what the limit on open files allows */
};

struct loop {
    const struct loop_owner *owner;
    const struct logger *logger;
    struct loop_options options;

    struct timers timers; /* on the monotonic clock */
    int64_t wall_time;    /* since 1970; if the system's clock is set back, this one runs on */
    uint64_t durable;     /* the gate is open up to this position */
    uint64_t output_bytes;

    struct list listeners;
    struct list connections;
    struct list pending; /* connections with input to go on with, or a close to tell their protocol of */
    struct list dirty;   /* those to write to at the end of this turn */
    struct list gated;   /* those with output that waits for a position */
    uint32_t connection_count;

    uint8_t *read_buffer; /* shared: LOOP_CARRY_MAX bytes left from an earlier read, and a new one */
    struct spare_chunks spare_chunks;
    struct transport_scratch scratch;
    bool in_turn, stopping, halted;

    uv_loop_t uv;
    uv_prepare_t turn_end;
    uv_idle_t stay_awake;
    uv_timer_t alarm;
    uv_signal_t signals[3];
};

/* Calls back whenever a descriptor is readable. Embed it; it must last until the loop is closed. */
struct watcher {
    uv_poll_t poll;
    void (*readable)(struct watcher *watcher);
};

/* The loop must stay at its address. If this fails there is nothing to close. */
bool loop_open(struct loop *loop, const struct loop_owner *owner, struct loop_options options,
               const struct logger *logger, struct error *error);

/* Drops the listeners and connections that are left, sending nothing more. */
void loop_close(struct loop *loop);

bool loop_watch(struct loop *loop, struct watcher *watcher, int fd, void (*readable)(struct watcher *watcher),
                struct error *error);

/* From now on SIGTERM and SIGINT stop the loop politely; a second signal halts it. SIGHUP reloads. */
void loop_catch_signals(struct loop *loop);

/* Returns when the last connection has gone after a signal, or when the loop is halted. */
void loop_run(struct loop *loop);

/* Ends loop_run with this turn, and nothing more is sent. */
void loop_halt(struct loop *loop);

void loop_set_durable(struct loop *loop, uint64_t position);

/* For this folder: each libuv callback begins with it. Returns the handle's loop, with the time set. */
struct loop *loop_enter(const void *handle);
