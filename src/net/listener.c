#include "net/listener.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "net/tls.h"

enum { ACCEPTS_PER_TURN = 64, BACKLOG = 65535, RETRY_MS = 100, COMPLAINT_INTERVAL_MS = 10000 };

/* So that clients cannot crowd out the links between nodes. */
enum { CONNECTIONS_ABOVE_LIMIT = 64 };

static bool explain(struct error *error, const struct listener_options *options, const union address *address,
                    int code)
{
    if (code == EADDRNOTAVAIL || code == EAFNOSUPPORT)
        error_format(error, ERROR_NOT_FOUND,
                     "this machine has no such address; choose another with --listen");
    else if (code == EADDRINUSE)
        error_format(error, ERROR_SYSTEM,
                     "the port is in use; stop what is using it, or choose another "
                     "--port-offset, or another --%s-port (or off)",
                     options->name);
    else
        error_format(error, ERROR_SYSTEM, "%s", strerror(code));
    return error_prefix(error, "cannot listen for %s on %s: ", options->protocol->name,
                        address_format(address).text);
}

static bool enable(int fd, int level, int option)
{
    return setsockopt(fd, level, option, &(int){1}, sizeof(int)) == 0;
}

/* Returns a socket or a negated errno. The sockets that it accepts inherit its options. */
static int bound_socket(const union address *address)
{
    bool v6 = address->any.sa_family == AF_INET6;
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    if (enable(fd, SOL_SOCKET, SO_REUSEADDR) && enable(fd, SOL_SOCKET, SO_KEEPALIVE) &&
        enable(fd, IPPROTO_TCP, TCP_NODELAY) && (!v6 || enable(fd, IPPROTO_IPV6, IPV6_V6ONLY)) &&
        bind(fd, &address->any, v6 ? sizeof address->v6 : sizeof address->v4) == 0)
        return fd;
    int code = errno;
    close(fd);
    return -code;
}

bool listener_bind(struct loop *loop, const char *host, uint16_t port, const struct listener_options *options,
                   struct error *error)
{
    union address address;
    if (!address_parse(&address, host, port))
        return error_set(error, ERROR_INVALID, "cannot listen on '%s': it is not an IP address", host);
    int fd = bound_socket(&address);
    if (fd < 0)
        return explain(error, options, &address, -fd);

    struct listener *listener = memory_alloc(sizeof *listener);
    *listener = (struct listener){.loop = loop, .options = *options, .address = address, .fd = fd};
    int status = uv_poll_init(&loop->uv, &listener->poll, fd);
    if (status < 0) {
        close(fd);
        free(listener);
        return explain(error, options, &address, -status);
    }
    list_append(&loop->listeners, &listener->link);
    return true;
}

/* A crowd that is turned away must not flood the log as well. */
static bool may_complain(struct listener *listener)
{
    int64_t now = listener->loop->timers.now;
    if (now < listener->quiet_until)
        return false;
    listener->quiet_until = now + COMPLAINT_INTERVAL_MS;
    return true;
}

static void admit(struct listener *listener, struct transport transport)
{
    struct loop *loop = listener->loop;
    uint32_t spare = listener->options.protocol->outlasts_clients ? CONNECTIONS_ABOVE_LIMIT : 0;
    if (loop->connection_count < loop->options.max_connections + spare) {
        transport.scratch = &loop->scratch;
        transport.expects_proxy = listener->options.expects_proxy;
        transport.tls = listener->options.tls ? tls_create(listener->options.tls) : NULL;
        if (listener->options.usher)
            listener->options.usher->admit(listener->options.usher, transport);
        else
            connection_open(loop, transport, listener->options.protocol, listener->options.service);
        return;
    }
    if (may_complain(listener))
        logger_say(loop->logger, LOG_WARNING,
                   "%s client %s: refused, because the limit of %u connections is reached; raise "
                   "--max-connections, or the limit on open files",
                   listener->options.protocol->name, address_format(&transport.peer).text,
                   loop->connection_count);
    transport_close(&transport);
}

static void on_ready(uv_poll_t *poll, int status, int events);

static void on_retry(struct timer *timer)
{
    uv_poll_start(&container_of(timer, struct listener, retry)->poll, UV_READABLE, on_ready);
}

/* The client stays in the backlog, so the port stays readable: to go on watching it would be to spin. */
static void rest(struct listener *listener, int code)
{
    struct loop *loop = listener->loop;
    if (may_complain(listener))
        logger_say(loop->logger, LOG_WARNING, "cannot accept clients on %s: %s",
                   address_format(&listener->address).text, strerror(code));
    uv_poll_stop(&listener->poll);
    timer_start(&loop->timers, &listener->retry, loop->timers.now + RETRY_MS, on_retry);
}

static void on_ready(uv_poll_t *poll, UNUSED int status, UNUSED int events)
{
    struct listener *listener = container_of(poll, struct listener, poll);
    loop_enter(poll);
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        struct transport transport = {0};
        socklen_t length = sizeof transport.peer;
        transport.fd = accept4(listener->fd, &transport.peer.any, &length, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (transport.fd < 0) {
            if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM)
                rest(listener, errno);
            return;
        }
        length = sizeof transport.local;
        getsockname(transport.fd, &transport.local.any, &length);
        admit(listener, transport);
    }
}

bool listener_start_all(struct loop *loop, struct error *error)
{
    for (struct link *link = loop->listeners.ring.previous; link != &loop->listeners.ring;
         link = link->previous) {
        struct listener *listener = container_of(link, struct listener, link);
        if (listen(listener->fd, BACKLOG) < 0)
            return explain(error, &listener->options, &listener->address, errno);
        uv_poll_start(&listener->poll, UV_READABLE, on_ready);
    }
    return true;
}

static void on_closed(uv_handle_t *handle)
{
    free(container_of(handle, struct listener, poll));
}

void listener_close(struct listener *listener)
{
    link_remove(&listener->link);
    timer_stop(&listener->loop->timers, &listener->retry);
    uv_close((uv_handle_t *)&listener->poll, on_closed);
    close(listener->fd);
}
