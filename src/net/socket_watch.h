/* Waits for a socket that is not a connection's, and that may be closed long before the loop is. */
#pragma once

#include "net/loop.h"

struct socket_watch;

/* `events` has UV_READABLE and UV_WRITABLE; both, if the socket has failed. */
typedef void socket_ready_fn(void *owner, int fd, int events);

/* NULL if the descriptor cannot be watched. */
struct socket_watch *socket_watch_create(struct loop *loop, int fd, socket_ready_fn *ready, void *owner);

void socket_watch_set(struct socket_watch *watch, int events);

/* Before the socket is closed, and before the loop is. It may be called from `ready`. */
void socket_watch_destroy(struct socket_watch *watch);
