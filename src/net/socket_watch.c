#include "net/socket_watch.h"

struct socket_watch {
    uv_poll_t poll;
    int fd;
    socket_ready_fn *ready;
    void *owner;
};

struct socket_watch *socket_watch_create(struct loop *loop, int fd, socket_ready_fn *ready, void *owner)
{
    struct socket_watch *watch = memory_alloc(sizeof *watch);
    *watch = (struct socket_watch){.fd = fd, .ready = ready, .owner = owner};
    if (uv_poll_init(&loop->uv, &watch->poll, fd) == 0)
        return watch;
    free(watch);
    return NULL;
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    struct socket_watch *watch = container_of(poll, struct socket_watch, poll);
    if (!loop_enter(poll)->halted)
        watch->ready(watch->owner, watch->fd, status < 0 ? UV_READABLE | UV_WRITABLE : events);
}

void socket_watch_set(struct socket_watch *watch, int events)
{
    uv_poll_start(&watch->poll, events, on_ready);
}

static void on_closed(uv_handle_t *handle)
{
    free(container_of(handle, struct socket_watch, poll));
}

void socket_watch_destroy(struct socket_watch *watch)
{
    uv_close((uv_handle_t *)&watch->poll, on_closed);
}
