#include "cluster/forward.h"

#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/input.h"
#include "cluster/cluster.h"
#include "cluster/pipe.h"
#include "net/dial.h"

enum { REDIAL_MS = 20 };

struct visitor {
    struct door *door;
    struct connection *connection;
    struct link link; /* once it has spoken: only then are its address and certificate known */
    struct dial *dial;
    int64_t dial_at;
    struct buffer first;
};

static const struct protocol visitor_protocol;

static const struct peer *serving_leader(const struct cluster *cluster)
{
    const struct peer *leader = cluster->node.following.leader;
    return leader && leader->status.serves ? leader : NULL;
}

bool forward_has_leader(const struct cluster *cluster)
{
    return serving_leader(cluster) != NULL;
}

/* The tunnel's greeting */

static void put_address(struct buffer *out, const union address *address)
{
    char host[INET6_ADDRSTRLEN];
    buffer_varint(out, address_split(address, host));
    buffer_counted(out, slice_of_string(host));
}

static bool read_address(struct input *in, union address *address)
{
    uint16_t port = (uint16_t)input_varint(in);
    struct slice text = input_counted(in);
    char host[INET6_ADDRSTRLEN];
    snprintf(host, sizeof host, "%.*s", SLICE_ARGS(text));
    return address_parse(address, host, port);
}

static void greet(struct connection *tunnel, const struct visitor *visitor)
{
    const struct connection *client = visitor->connection;
    struct buffer frame = {0};
    buffer_u8(&frame, GREETING_TUNNEL);
    buffer_counted(&frame, slice_of_string(visitor->door->name));
    put_address(&frame, &client->transport.peer);
    put_address(&frame, &client->transport.local);
    buffer_u8(&frame, client->transport.foreign);
    buffer_u8(&frame, connection_is_tls(client));
    buffer_counted(&frame, connection_certificate_name(client));
    buffer_counted(&frame, slice_of_string(visitor->door->cluster->node.options.name.text));
    wire_send(tunnel, buffer_slice(&frame), (struct slice){0});
    buffer_free(&frame);
}

static struct door *find_door(struct cluster *cluster, struct slice name)
{
    list_each (door, &cluster->forwarding.doors, struct door, link) {
        if (slice_is(name, door->name))
            return door;
    }
    return NULL;
}

/* NULL if it makes no sense. */
static struct door *read_greeting(struct cluster *cluster, struct slice fields, struct transport *transport)
{
    struct input in = input_of(fields);
    struct door *door = find_door(cluster, input_counted(&in));
    bool has_addresses = read_address(&in, &transport->peer) && read_address(&in, &transport->local);
    transport->foreign = input_u8(&in);
    bool has_tls = input_u8(&in);
    struct slice certificate_name = input_counted(&in);
    struct slice node = input_counted(&in);
    if (!door || !has_addresses || !input_ok(&in))
        return NULL;
    transport->relay = memory_alloc(sizeof *transport->relay);
    *transport->relay = (struct relay){slice_copy(node), has_tls, slice_copy(certificate_name)};
    return door;
}

/* The leader's side */

static void admit(struct usher *usher, struct transport transport)
{
    struct door *door = container_of(usher, struct door, usher);
    if (node_serves(&door->cluster->node))
        connection_open(door->cluster->loop, transport, door->protocol, door->service);
    else
        connection_open(door->cluster->loop, transport, &visitor_protocol, door);
}

void forward_accept(struct cluster *cluster, struct connection *tunnel, struct slice fields)
{
    struct loop *loop = cluster->loop;
    int pair[2];
    if (cluster->node.role != NODE_LEADING || loop->stopping ||
        loop->connection_count >= loop->options.max_connections ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) < 0) {
        connection_close(tunnel);
        return;
    }
    struct transport inner = {.fd = pair[0], .scratch = &loop->scratch};
    struct door *door = read_greeting(cluster, fields, &inner);
    struct transport outer = {.fd = pair[1], .peer = tunnel->transport.peer, .scratch = &loop->scratch};
    connection_hand_over(tunnel, &lasting_pipe_protocol, NULL);
    if (!connection_open(loop, outer, &lasting_pipe_protocol, tunnel))
        connection_close(tunnel);
    if (door)
        admit(&door->usher, inner);
    else
        transport_close(&inner);
}

/* The follower's side */

static void *open_tunnel(struct connection *tunnel, void *service)
{
    struct visitor *visitor = service;
    struct connection *client = visitor->connection;
    visitor->dial = NULL;
    greet(tunnel, visitor);
    connection_send(tunnel, buffer_slice(&visitor->first));
    connection_hand_over(client, &pipe_protocol, NULL);
    tunnel->protocol = &pipe_protocol;
    return pipe_protocol.opened(tunnel, client);
}

/* The leader may be gone, and another on its way. */
static void tunnel_failed(void *service, UNUSED const struct error *error)
{
    struct visitor *visitor = service;
    visitor->dial = NULL;
    visitor->dial_at = visitor->door->cluster->node.now + REDIAL_MS;
}

static void dial_leader(struct visitor *visitor, const struct peer *leader)
{
    static const struct protocol tunnel_protocol = {.name = "forwarded", .opened = open_tunnel};
    struct cluster *cluster = visitor->door->cluster;
    const struct node_address *address = &mesh_contact(cluster, leader)->address;
    visitor->dial = dial_start(cluster->loop,
                               &(struct dial_options){address->host, address->port,
                                                      cluster->loop->options.handshake_timeout,
                                                      .context = &cluster->tls, .protocol = &tunnel_protocol,
                                                      .service = visitor, .failed = tunnel_failed});
}

static void cancel_dial(struct visitor *visitor)
{
    if (visitor->dial)
        dial_cancel(visitor->dial);
    visitor->dial = NULL;
}

static void let_in(struct visitor *visitor)
{
    struct connection *connection = visitor->connection;
    connection_unread(connection, buffer_slice(&visitor->first));
    connection_resume(connection, PAUSE_FOR_ANSWER);
    connection_hand_over(connection, visitor->door->protocol, visitor->door->service);
}

/* A client is forwarded once at most, so that two nodes never pass it to and fro. */
static void attend_to(struct visitor *visitor, const struct peer *leader)
{
    const struct node *node = &visitor->door->cluster->node;
    if (visitor->connection->phase != CONNECTION_OPEN)
        return;
    if (node_serves(node))
        let_in(visitor);
    else if (visitor->connection->transport.relay && node->role != NODE_LEADING)
        connection_close(visitor->connection);
    else if (leader && !visitor->dial && node->now >= visitor->dial_at)
        dial_leader(visitor, leader);
}

static void end_pipes(struct cluster *cluster)
{
    list_each (visitor, &cluster->forwarding.visitors, struct visitor, link)
        cancel_dial(visitor);
    list_each (connection, &cluster->loop->connections, struct connection, link) {
        if (connection->protocol == &pipe_protocol)
            connection_close(connection);
    }
}

void forward_step(struct cluster *cluster)
{
    struct forwarding *forwarding = &cluster->forwarding;
    const struct following *following = &cluster->node.following;
    if (forwarding->leader &&
        (forwarding->leader != following->leader || forwarding->epoch != following->epoch))
        end_pipes(cluster);
    forwarding->leader = following->leader;
    forwarding->epoch = following->epoch;
    list_each_safe (visitor, &forwarding->visitors, struct visitor, link)
        attend_to(visitor, serving_leader(cluster));
}

/* Visitors */

static void *opened(struct connection *connection, void *service)
{
    struct visitor *visitor = memory_alloc(sizeof *visitor);
    *visitor = (struct visitor){.door = service, .connection = connection};
    return visitor;
}

static size_t received(void *state, UNUSED struct slice bytes)
{
    struct visitor *visitor = state;
    connection_pause(visitor->connection, PAUSE_FOR_ANSWER);
    list_include(&visitor->door->cluster->forwarding.visitors, &visitor->link);
    return 0;
}

static void do_nothing(UNUSED void *state)
{
}

static void closed(void *state)
{
    struct visitor *visitor = state;
    cancel_dial(visitor);
    link_remove(&visitor->link);
    buffer_free(&visitor->first);
    free(visitor);
}

static const struct protocol visitor_protocol = {
    .name = "forwarded",
    .has_no_goodbye = true,
    .opened = opened,
    .received = received,
    .drained = do_nothing,
    .stop = do_nothing,
    .closed = closed,
};

void forward_take_over(struct door *door, struct connection *connection, struct slice first)
{
    struct buffer kept = {0};
    buffer_append(&kept, first);
    connection_hand_over(connection, &visitor_protocol, door);
    struct visitor *visitor = connection->state;
    visitor->first = kept;
    received(visitor, first);
}

void forward_init(struct forwarding *forwarding)
{
    list_init(&forwarding->doors);
    list_init(&forwarding->visitors);
}

void forward_add_door(struct cluster *cluster, struct door *door)
{
    door->usher.admit = admit;
    door->cluster = cluster;
    list_append(&cluster->forwarding.doors, &door->link);
}

bool forward_owns(const struct connection *connection)
{
    const struct protocol *protocol = connection->protocol;
    return protocol == &visitor_protocol || protocol == &pipe_protocol || protocol == &lasting_pipe_protocol;
}
