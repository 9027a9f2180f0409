#include "net/dial.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>

#include "net/socket_watch.h"
#include "net/tls.h"

struct dial {
    struct loop *loop;
    struct dial_options options; /* with texts of its own */
    struct timer timer;
    int64_t deadline;

    /* While `preparing`, the rest of this group belongs to a thread of libuv's. */
    bool preparing, abandoned;
    uv_work_t work;
    struct addrinfo *addresses;
    struct tls_context context;
    struct error error;

    const struct addrinfo *next;
    struct transport transport;
    struct socket_watch *watch; /* NULL unless an address is being tried */
};

static const char *copy_text(const char *text)
{
    return text ? slice_chars(slice_copy(slice_of_string(text))) : NULL;
}

static void dial_free(struct dial *dial)
{
    const struct dial_options *options = &dial->options;
    const char *texts[] = {options->host, options->server_name, options->files.ca_file,
                           options->files.certificate_file, options->files.key_file};
    for (size_t i = 0; i < count_of(texts); i++)
        free((void *)texts[i]);
    if (dial->addresses)
        freeaddrinfo(dial->addresses);
    tls_context_free(&dial->context);
    free(dial);
}

static void hang_up(struct dial *dial)
{
    if (!dial->watch)
        return;
    socket_watch_destroy(dial->watch);
    dial->watch = NULL;
    transport_close(&dial->transport);
}

void dial_cancel(struct dial *dial)
{
    timer_stop(&dial->loop->timers, &dial->timer);
    hang_up(dial);
    dial->abandoned = true;
    if (dial->preparing)
        uv_cancel((uv_req_t *)&dial->work);
    else
        dial_free(dial);
}

static void fail(struct dial *dial, const char *cause)
{
    struct dial_options options = dial->options;
    struct error error;
    bool bracketed = strchr(options.host, ':') != NULL;
    enum error_kind kind = dial->error.kind == ERROR_DENIED ? ERROR_DENIED : ERROR_SYSTEM;
    error_format(&error, kind, "cannot connect to %s%s%s:%u: %s", bracketed ? "[" : "", options.host,
                 bracketed ? "]" : "", options.port, cause);
    dial_cancel(dial);
    options.failed(options.service, &error);
}

/* `early` is what the server sent together with the end of the TLS handshake. */
static void succeed(struct dial *dial, struct slice early)
{
    if (dial->loop->stopping) {
        fail(dial, "this broker is stopping");
        return;
    }
    socket_watch_destroy(dial->watch);
    dial->watch = NULL;
    struct connection *connection =
        connection_open(dial->loop, dial->transport, dial->options.protocol, dial->options.service);
    if (!connection) {
        fail(dial, "its socket cannot be watched");
        return;
    }
    connection_unread(connection, early);
    dial_cancel(dial);
}

/* One address after another */

static void try_next(struct dial *dial, const char *last_cause);

static void on_timeout(struct timer *timer)
{
    struct dial *dial = container_of(timer, struct dial, timer);
    if (dial->preparing)
        fail(dial, "the name was not resolved in time");
    else
        try_next(dial, dial->transport.tls ? "the TLS handshake timed out" : "it timed out");
}

static void shake_hands(struct dial *dial)
{
    struct transport *transport = &dial->transport;
    struct error fault = {0};
    uint8_t *early = dial->loop->read_buffer;
    ssize_t count = transport_receive(transport, early, LOOP_READ_MAX, &fault);
    ssize_t sent = transport_send(transport, &(struct output){0});
    if (fault.kind != ERROR_NONE)
        try_next(dial, fault.text);
    else if (tls_is_running(transport->tls))
        succeed(dial, slice_of(early, (size_t)max_i64(count, 0)));
    else if (count != -EAGAIN || (sent < 0 && sent != -EAGAIN))
        try_next(dial, "it hung up during the TLS handshake; is that port for TLS?");
    else
        socket_watch_set(dial->watch, UV_READABLE | (transport->backlog.length ? UV_WRITABLE : 0));
}

static void on_ready(void *owner, int fd, UNUSED int events)
{
    struct dial *dial = owner;
    struct transport *transport = &dial->transport;
    if (transport->tls) {
        shake_hands(dial);
        return;
    }
    int code = 0;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof code});
    getsockname(fd, &transport->local.any, &(socklen_t){sizeof transport->local});
    if (code) {
        try_next(dial, strerror(code));
    } else if (dial->options.tls || dial->options.context) {
        const struct tls_context *context = dial->options.context ? dial->options.context : &dial->context;
        transport->tls = tls_create_client(context, dial->options.server_name, &transport->backlog);
        shake_hands(dial);
    } else {
        succeed(dial, (struct slice){0});
    }
}

/* Returns an errno, or 0 if the attempt is under way. */
static int begin_attempt(struct dial *dial, const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return errno;
    dial->transport = (struct transport){.fd = fd, .scratch = &dial->loop->scratch};
    memcpy(&dial->transport.peer, address->ai_addr, address->ai_addrlen);
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(fd, address->ai_addr, address->ai_addrlen) == 0 || errno == EINPROGRESS)
        dial->watch = socket_watch_create(dial->loop, fd, on_ready, dial);
    if (!dial->watch) {
        int code = errno;
        transport_close(&dial->transport);
        return code;
    }
    socket_watch_set(dial->watch, UV_WRITABLE);
    return 0;
}

/* Each address gets an equal share of the time that is left. */
static void try_next(struct dial *dial, const char *last_cause)
{
    /* What a server said tells more than that nobody listens at its other address. */
    if (dial->transport.tls || dial->error.kind != ERROR_DENIED)
        error_format(&dial->error, dial->transport.tls ? ERROR_DENIED : ERROR_SYSTEM, "%s", last_cause);
    hang_up(dial);
    dial->transport.tls = NULL;
    if (!dial->next) {
        fail(dial, dial->error.text);
        return;
    }
    int64_t left = 0;
    for (const struct addrinfo *address = dial->next; address; address = address->ai_next)
        left++;
    struct timers *timers = &dial->loop->timers;
    timer_start(timers, &dial->timer, timers->now + (dial->deadline - timers->now) / left, on_timeout);
    const struct addrinfo *address = dial->next;
    dial->next = address->ai_next;
    int code = begin_attempt(dial, address);
    if (code)
        try_next(dial, strerror(code));
}

/* Preparing */

static int resolve(struct dial *dial, int flags)
{
    char port[sizeof "65535"];
    snprintf(port, sizeof port, "%u", dial->options.port);
    struct addrinfo hints = {.ai_flags = AI_NUMERICSERV | flags, .ai_socktype = SOCK_STREAM};
    return getaddrinfo(dial->options.host, port, &hints, &dial->addresses);
}

static void prepare(uv_work_t *work)
{
    struct dial *dial = container_of(work, struct dial, work);
    const struct dial_options *options = &dial->options;
    if (options->tls &&
        !tls_context_load_client(&dial->context, &options->files, !options->trusts_anybody, &dial->error))
        return;
    int status = resolve(dial, 0);
    if (status)
        error_format(&dial->error, ERROR_NOT_FOUND, "the name cannot be resolved: %s", gai_strerror(status));
}

static void on_resolved(struct timer *timer)
{
    struct dial *dial = container_of(timer, struct dial, timer);
    dial->next = dial->addresses;
    if (dial->addresses)
        try_next(dial, "");
    else
        fail(dial, dial->error.text);
}

static void on_prepared(uv_work_t *work, UNUSED int status)
{
    struct dial *dial = container_of(work, struct dial, work);
    dial->preparing = false;
    if (dial->abandoned)
        dial_free(dial);
    else
        timer_start(&dial->loop->timers, &dial->timer, dial->loop->timers.now, on_resolved);
}

struct dial *dial_start(struct loop *loop, const struct dial_options *options)
{
    struct dial *dial = memory_new(struct dial);
    dial->loop = loop;
    dial->deadline = time_after(loop->timers.now, options->timeout);
    dial->options = *options;
    dial->options.host = copy_text(options->host);
    dial->options.server_name =
        copy_text(options->server_name && *options->server_name ? options->server_name : options->host);
    dial->options.files = (struct tls_client_files){copy_text(options->files.ca_file),
                                                    copy_text(options->files.certificate_file),
                                                    copy_text(options->files.key_file)};
    dial->preparing = options->tls || resolve(dial, AI_NUMERICHOST) != 0;
    if (dial->preparing) {
        timer_start(&loop->timers, &dial->timer, dial->deadline, on_timeout);
        uv_queue_work(&loop->uv, &dial->work, prepare, on_prepared);
    } else {
        timer_start(&loop->timers, &dial->timer, loop->timers.now, on_resolved);
    }
    return dial;
}
