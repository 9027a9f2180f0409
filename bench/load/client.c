#include "load/client.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include "load/tls.h"

enum { INPUT_SIZE = 512 << 10, CONFIRM_RING = 1 << 16, REPLY_TIMEOUT_MS = 60000 };
_Static_assert((int)CONFIRM_RING > (int)MAX_WINDOW, "the ring holds a whole window");

void client_connect(struct client *client, struct run *run, enum role role, int id)
{
    *client = (struct client){
        .run = run,
        .role = role,
        .id = id,
        .socket = socket(AF_INET, SOCK_STREAM, 0),
        .in.data = allocate(INPUT_SIZE),
        .out.data = allocate(CLIENT_OUTPUT_SIZE),
        .confirmed_early = allocate(CONFIRM_RING * sizeof(bool)),
    };
    struct sockaddr_in broker = {
        .sin_family = AF_INET,
        .sin_port = htons(run->options.port),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    if (connect(client->socket, (struct sockaddr *)&broker, sizeof broker) < 0)
        run_fail(run, "cannot connect");
    setsockopt(client->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (run->options.tls && !(client->tls = tls_connect(client->socket)))
        run_fail(run, "the TLS handshake failed");
}

void client_flush(struct client *client)
{
    size_t waiting = client->out.length - client->out_sent;
    if (!waiting)
        return;
    const uint8_t *bytes = client->out.data + client->out_sent;
    ssize_t sent = client->tls ? tls_send(client->tls, bytes, waiting)
                               : send(client->socket, bytes, waiting, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 && errno == EAGAIN)
        return;
    if (sent < 0)
        run_fail(client->run, "connection lost");
    client->out_sent += sent;
    if (client->out_sent == client->out.length)
        client->out_sent = client->out.length = 0;
}

void client_receive(struct client *client)
{
    struct bytes *in = &client->in;
    uint8_t *end = in->data + in->length;
    size_t room = INPUT_SIZE - in->length;
    ssize_t received =
        client->tls ? tls_receive(client->tls, end, room) : recv(client->socket, end, room, MSG_DONTWAIT);
    if (received < 0 && errno == EAGAIN)
        return;
    if (received <= 0)
        run_fail(client->run, "connection lost");
    run_tick(client->run);
    in->length += received;
    drop_front(in, client->run->protocol->parse(client));
}

void client_await(struct client *client, const long *counter)
{
    long before = *counter;
    while (*counter == before) {
        client_flush(client);
        struct pollfd watch = {client->socket, POLLIN | (client->out.length ? POLLOUT : 0), 0};
        if (poll(&watch, 1, REPLY_TIMEOUT_MS) < 1)
            run_fail(client->run, "no reply in 60 s");
        client_receive(client);
    }
}

bool client_reads_queue(const struct client *client, long queue)
{
    long queues = client->run->options.queues, consumers = client->run->options.consumers;
    if (client->role != CONSUMER)
        return false;
    return queues >= consumers ? queue % consumers == client->id : queue == client->id % queues;
}

int64_t client_next_due(const struct client *client)
{
    const struct run *run = client->run;
    return run->options.rate ? run->started + client->sent * SECOND / run->options.rate : run->now;
}

void client_put_body(struct client *client)
{
    struct stamp stamp = {client->id, client->sent, client_next_due(client)};
    body_put(&client->run->bodies, &client->out, stamp);
}

void client_confirm(struct client *client, long first, long last)
{
    long before = client->confirmed, confirmed = before;
    bool *ring = client->confirmed_early;
    if (last >= client->sent)
        last = client->sent - 1;
    for (long number = first > before ? first : before; number <= last; number++)
        ring[number % CONFIRM_RING] = true;
    while (ring[confirmed % CONFIRM_RING])
        ring[confirmed++ % CONFIRM_RING] = false;

    client->confirmed = confirmed;
    if (client->role == PUBLISHER)
        client->run->tally.confirmed += confirmed - before;
    client->run->last_progress = client->run->now;
}
