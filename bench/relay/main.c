/* Not a broker: the least that any broker must do for the scoreboard's AMQP rows. It parses frames, copies
 * each body to its reader and, for a persistent one, writes and syncs it before anything leaves. No queues,
 * no acknowledgement state, no checksums. Its figures are the limit of the machine and the load generator. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "relay/relay.h"

enum { AMQP_PORT = 5672, INPUT_SIZE = 512 << 10, OUTPUT_SIZE = 64 << 20 };
enum { WATCH_LISTENER = MAX_CONNECTIONS, WATCH_JOURNAL, WATCHES };

static bool listen_on(struct relay *relay, long port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons(port),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    int listener = relay->listener = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
           listen(listener, MAX_CONNECTIONS) == 0;
}

static void accept_connection(struct relay *relay)
{
    int accepted = accept(relay->listener, NULL, NULL);
    if (accepted < 0)
        return;
    for (int i = 0; i < MAX_CONNECTIONS; i++) {
        if (!relay->connections[i].socket) {
            relay->connections[i].socket = accepted;
            return;
        }
    }
    close(accepted);
}

static void close_connection(struct relay *relay, struct connection *connection)
{
    for (int queue = 0; queue < MAX_QUEUES; queue++)
        if (relay->readers[queue] == connection)
            relay->readers[queue] = NULL;
    close(connection->socket);
    *connection = (struct connection){.in.data = connection->in.data, .out.data = connection->out.data};
}

static void receive(struct relay *relay, struct connection *connection)
{
    struct bytes *in = &connection->in;
    ssize_t received = read(connection->socket, in->data + in->length, INPUT_SIZE - in->length);
    if (received <= 0) {
        close_connection(relay, connection);
        return;
    }
    in->length += received;
    relay_handle_input(relay, connection);
}

static void send_released(struct connection *connection)
{
    if (connection->sent == connection->released)
        return;
    ssize_t sent = send(connection->socket, connection->out.data + connection->sent,
                        connection->released - connection->sent, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent > 0)
        connection->sent += sent;
    if (connection->sent < connection->released)
        return;
    drop_front(&connection->out, connection->sent);
    connection->syncing = connection->syncing > connection->sent ? connection->syncing - connection->sent : 0;
    connection->sent = connection->released = 0;
}

static void on_synced(struct relay *relay)
{
    journal_complete(&relay->journal);
    for (int i = 0; i < MAX_CONNECTIONS; i++)
        relay->connections[i].released = relay->connections[i].syncing;
}

/* The output so far waits for the batch that is filling. If that is empty, it need not wait. */
static void start_batch(struct relay *relay)
{
    bool must_sync = relay->journal.filling.length > 0;
    for (int i = 0; i < MAX_CONNECTIONS; i++) {
        struct connection *connection = &relay->connections[i];
        if (must_sync)
            connection->syncing = connection->out.length;
        else
            connection->released = connection->out.length;
    }
    if (must_sync)
        journal_submit(&relay->journal);
}

static void turn(struct relay *relay)
{
    struct pollfd watches[WATCHES] = {
        [WATCH_LISTENER] = {relay->listener, POLLIN, 0},
        [WATCH_JOURNAL] = {relay->journal.done_event, POLLIN, 0},
    };
    for (int i = 0; i < MAX_CONNECTIONS; i++) {
        const struct connection *connection = &relay->connections[i];
        watches[i].fd = connection->socket ? connection->socket : -1;
        watches[i].events = POLLIN | (connection->sent < connection->released ? POLLOUT : 0);
    }
    poll(watches, WATCHES, -1);

    for (int i = 0; i < MAX_CONNECTIONS; i++)
        if (watches[i].revents & ~POLLOUT)
            receive(relay, &relay->connections[i]);
    if (watches[WATCH_LISTENER].revents)
        accept_connection(relay);
    if (watches[WATCH_JOURNAL].revents)
        on_synced(relay);
    if (journal_is_idle(&relay->journal))
        start_batch(relay);
    for (int i = 0; i < MAX_CONNECTIONS; i++)
        send_released(&relay->connections[i]);
}

int main(int argc, char **argv)
{
    if (argc != 6) {
        fputs("usage: relay serve --data-dir NEW-DIRECTORY --port-offset N\n", stderr);
        return 2;
    }
    struct relay relay = {0};
    if (!journal_open(&relay.journal, argv[3]) || !listen_on(&relay, AMQP_PORT + strtol(argv[5], NULL, 10))) {
        perror("relay: cannot start");
        return 1;
    }
    for (int i = 0; i < MAX_CONNECTIONS; i++) {
        relay.connections[i].in.data = allocate(INPUT_SIZE);
        relay.connections[i].out.data = allocate(OUTPUT_SIZE);
    }
    for (;;)
        turn(&relay);
}
