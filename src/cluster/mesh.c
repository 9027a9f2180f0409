#include "cluster/mesh.h"

#include <stdio.h>

#include "cluster/cluster.h"
#include "cluster/forward.h"
#include "net/dial.h"

/* In percent of the timeout. */
enum { REDIAL = 10, REDIAL_AFTER_REFUSAL = 100, DIAL_MOST = 200, DUPLICATE_FOR = 200 };

struct node_link {
    struct cluster *cluster;
    struct connection *connection;
    struct contact *dialler; /* whose dial it came from, until it is greeted */
    bool was_dialled;
    struct peer *peer; /* once the node has been told of it */
};

static int64_t span(const struct cluster *cluster, int64_t percent)
{
    return cluster->node.options.timeout * percent / 100;
}

struct contact *mesh_contact(struct cluster *cluster, const struct peer *peer)
{
    return &cluster->mesh.contacts[peer - cluster->node.peers];
}

static struct peer *peer_of(const struct contact *contact)
{
    return &contact->cluster->node.peers[contact - contact->cluster->mesh.contacts];
}

struct peer *mesh_learn(struct cluster *cluster, const struct node_name *name,
                        const struct node_address *address)
{
    struct peer *peer = node_add_peer(&cluster->node, name);
    if (peer && !peer->is_linked) {
        mesh_contact(cluster, peer)->cluster = cluster;
        mesh_contact(cluster, peer)->address = *address;
    }
    return peer;
}

static void note_trouble(struct contact *contact, enum error_kind kind, const char *cause)
{
    struct cluster *cluster = contact->cluster;
    struct error trouble;
    error_format(&trouble, kind, "no link to node '%s': %s", peer_of(contact)->name.text, cause);
    if (strcmp(trouble.text, contact->trouble.text) != 0 && !cluster->node.stopping)
        logger_say(cluster->loop->logger, LOG_WARNING, "cluster: %s", trouble.text);
    contact->trouble = trouble;
    contact->dial_at =
        cluster->node.now + span(cluster, kind == ERROR_DENIED ? REDIAL_AFTER_REFUSAL : REDIAL);
}

/* Links */

static void leave_dialler(struct node_link *link)
{
    if (link->dialler)
        link->dialler->dialled = NULL;
    link->dialler = NULL;
}

static void detach(struct node_link *link)
{
    if (link->peer)
        mesh_contact(link->cluster, link->peer)->link = NULL;
    link->peer = NULL;
    leave_dialler(link);
}

/* The listeners of one port, at its several addresses, follow each other. */
static void note_ports(struct hello *hello, const struct loop *loop)
{
    hello->port_count = 0;
    list_each (listener, &loop->listeners, struct listener, link) {
        char host[INET6_ADDRSTRLEN];
        struct open_port port = {.number = address_split(&listener->address, host),
                                 .has_tls = listener->options.tls};
        snprintf(port.name, sizeof port.name, "%s", listener->options.name);
        bool is_new = !hello->port_count || hello->ports[hello->port_count - 1].number != port.number;
        if (is_new && hello->port_count < OPEN_PORTS_MAX)
            hello->ports[hello->port_count++] = port;
    }
}

static void send_hello(struct node_link *link)
{
    note_ports(&link->cluster->mesh.hello, link->cluster->loop);
    struct buffer frame = {0};
    buffer_u8(&frame, GREETING_HELLO);
    hello_write(&link->cluster->mesh.hello, &frame);
    wire_send(link->connection, buffer_slice(&frame), (struct slice){0});
    buffer_free(&frame);
}

static void report_refusal(struct cluster *cluster, const struct error *refusal)
{
    if (strcmp(refusal->text, cluster->mesh.last_refusal.text) != 0)
        logger_say(cluster->loop->logger, LOG_WARNING, "cluster: refused a node: %s", refusal->text);
    cluster->mesh.last_refusal = *refusal;
}

static void refuse(struct node_link *link, const struct error *refusal)
{
    uint8_t head[] = {GREETING_REFUSAL, refusal->kind == ERROR_LOCKED};
    wire_send(link->connection, slice_of(head, sizeof head), slice_of_string(refusal->text));
    if (link->dialler)
        note_trouble(link->dialler, ERROR_DENIED, refusal->text);
    else
        report_refusal(link->cluster, refusal);
    connection_close(link->connection);
}

static bool has_any_link(const struct node *node)
{
    node_each_peer (peer, node) {
        if (peer->is_linked)
            return true;
    }
    return false;
}

/* The link of a namesake that has just lost power takes the timeout to go, so one refusal proves nothing. */
static void take_refusal(struct node_link *link, struct slice rest)
{
    struct cluster *cluster = link->cluster;
    struct contact *contact = link->dialler;
    struct error reason;
    connection_close(link->connection);
    if (!contact || !rest.length)
        return;
    error_format(&reason, ERROR_CONFLICT, "%.*s", SLICE_ARGS(slice_after(rest, 1)));
    note_trouble(contact, ERROR_DENIED, reason.text);
    if (!rest.data[0] || has_any_link(&cluster->node) || !contact->refused_since)
        contact->refused_since = rest.data[0] ? cluster->node.now : 0;
    else if (cluster->node.now - contact->refused_since >= span(cluster, DUPLICATE_FOR))
        cluster->node.failure = reason;
}

static bool check_name(struct cluster *cluster, const struct hello *hello, struct error *refusal)
{
    const struct hello *holder = &cluster->mesh.hello;
    const struct peer *peer = node_find_peer(&cluster->node, &hello->name);
    if (peer && peer->is_linked)
        holder = &mesh_contact(cluster, peer)->hello;
    if (node_name_equal(&holder->name, &hello->name) && holder->process != hello->process)
        return error_set(
            refusal, ERROR_LOCKED,
            "duplicate node name: '%s' is already in use by the node at %s:%u; stop that, or choose "
            "another --node",
            hello->name.text, holder->address.host, holder->address.port);
    return mesh_learn(cluster, &hello->name, &hello->address) ||
           error_set(refusal, ERROR_LIMIT, "a cluster has at most %d nodes; see 'headrace cluster remove'",
                     NODES_MAX);
}

static bool was_dialled_by_lower(const struct node_link *link, const struct node_name *other)
{
    return link->was_dialled == (strcmp(link->cluster->mesh.hello.name.text, other->text) < 0);
}

static void adopt(struct node_link *link, const struct hello *hello)
{
    struct cluster *cluster = link->cluster;
    struct peer *peer = node_find_peer(&cluster->node, &hello->name);
    struct contact *contact = mesh_contact(cluster, peer);
    bool is_news = !contact->link;
    if (contact->link && was_dialled_by_lower(contact->link, &hello->name) &&
        !was_dialled_by_lower(link, &hello->name)) {
        connection_close(link->connection);
        return;
    }
    if (contact->link) {
        mesh_hang_up(peer);
        node_link_closed(peer);
    }
    leave_dialler(link);
    link->peer = peer;
    contact->link = link;
    contact->hello = *hello;
    contact->refused_since = 0;
    contact->trouble = (struct error){0};
    connection_establish(link->connection, 0, 0);
    node_link_opened(peer);
    if (is_news)
        logger_say(
            cluster->loop->logger, LOG_INFO, "cluster: linked to node '%s', which runs headrace %s%s",
            hello->name.text, hello->release,
            hello->key_id == cluster->mesh.hello.key_id
                ? ""
                : " with another --encryption-key-file, so neither can open a copy of the other's files");
}

static void take_hello(struct node_link *link, struct slice bytes)
{
    struct cluster *cluster = link->cluster;
    struct hello hello;
    struct error refusal;
    if (!hello_read(&hello, bytes) || hello.process == cluster->mesh.hello.process ||
        cluster->node.stopping) {
        connection_close(link->connection);
    } else if (!hello_check(&cluster->mesh.hello, &hello, &refusal) ||
               !check_name(cluster, &hello, &refusal)) {
        refuse(link, &refusal);
    } else {
        if (!link->was_dialled)
            send_hello(link);
        adopt(link, &hello);
    }
}

/* False if the connection is no longer the link's. */
static bool take_greeting(struct node_link *link, struct slice frame)
{
    enum greeting greeting = frame.length ? frame.data[0] : 0;
    if (greeting == GREETING_TUNNEL && !link->was_dialled) {
        forward_accept(link->cluster, link->connection, slice_after(frame, 1));
        return false;
    }
    if (greeting == GREETING_HELLO)
        take_hello(link, slice_after(frame, 1));
    else if (greeting == GREETING_REFUSAL)
        take_refusal(link, slice_after(frame, 1));
    else
        connection_close(link->connection);
    return true;
}

static size_t received(void *state, struct slice bytes)
{
    struct node_link *link = state;
    struct connection *connection = link->connection;
    struct slice rest = bytes;
    for (struct slice frame; connection_is_reading(connection) && wire_take(&rest, &frame);) {
        if (link->peer)
            node_receive(link->peer, frame);
        else if (!take_greeting(link, frame))
            return bytes.length - rest.length;
    }
    if (link->peer)
        link->peer->heard_at = link->cluster->node.now;
    else if (rest.length > WIRE_GREETING_MAX)
        connection_close(connection);
    return bytes.length - rest.length;
}

static void *opened(struct connection *connection, void *service)
{
    struct node_link *link = memory_alloc(sizeof *link);
    *link = (struct node_link){.cluster = service, .connection = connection};
    return link;
}

static void closed(void *state)
{
    struct node_link *link = state;
    struct peer *peer = link->peer;
    detach(link);
    if (peer)
        node_link_closed(peer);
    free(link);
}

static void explained(void *state, const char *cause)
{
    struct node_link *link = state;
    const struct transport *transport = &link->connection->transport;
    if (link->peer || link->was_dialled || !transport->ended)
        return;
    char host[INET6_ADDRSTRLEN];
    struct error refusal;
    address_split(&transport->peer, host);
    error_format(&refusal, ERROR_DENIED, "%s does not have this node's cluster secret (%s)", host, cause);
    report_refusal(link->cluster, &refusal);
}

static void do_nothing(UNUSED void *state)
{
}

const struct protocol mesh_protocol = {
    .name = "other nodes",
    .has_no_goodbye = true,
    .outlasts_clients = true,
    .opened = opened,
    .received = received,
    .drained = do_nothing,
    .stop = do_nothing,
    .closed = closed,
    .explained = explained,
};

void mesh_send(struct peer *peer, struct slice head, struct slice rest)
{
    wire_send(mesh_contact(cluster_of(peer->node), peer)->link->connection, head, rest);
}

void mesh_hang_up(struct peer *peer)
{
    struct contact *contact = mesh_contact(cluster_of(peer->node), peer);
    struct node_link *link = contact->link;
    contact->dial_at = peer->node->now + span(contact->cluster, REDIAL);
    detach(link);
    link->was_dialled = true; /* how it ends is of no interest */
    connection_drop(link->connection);
}

/* Dialling */

static void *dialled(struct connection *connection, void *service)
{
    struct contact *contact = service;
    struct node_link *link = opened(connection, contact->cluster);
    connection->protocol = &mesh_protocol;
    connection->deadline = contact->cluster->node.now + span(contact->cluster, DIAL_MOST);
    contact->dial = NULL;
    contact->dialled = link;
    link->dialler = contact;
    link->was_dialled = true;
    /* The other's dial came first. To replace that link would part a follower from its clients. */
    if (contact->link)
        connection_close(connection);
    else
        send_hello(link);
    return link;
}

static void dial_failed(void *service, const struct error *error)
{
    struct contact *contact = service;
    struct error trouble = *error;
    contact->dial = NULL;
    if (error->kind == ERROR_DENIED && !strstr(error->text, "timed out") && !strstr(error->text, "hung up"))
        error_format(&trouble, ERROR_DENIED, "its cluster secret is not this node's (%s)", error->text);
    else
        trouble.kind = ERROR_SYSTEM;
    if (!contact->link)
        note_trouble(contact, trouble.kind, trouble.text);
}

static const struct protocol dialled_protocol = {.name = "other nodes", .opened = dialled};

void mesh_step(struct cluster *cluster)
{
    node_each_peer (peer, &cluster->node) {
        struct contact *contact = mesh_contact(cluster, peer);
        if (contact->link || contact->dial || contact->dialled || cluster->node.now < contact->dial_at ||
            cluster->node.stopping)
            continue;
        contact->dial_at = cluster->node.now + span(cluster, REDIAL);
        contact->dial = dial_start(cluster->loop,
                                   &(struct dial_options){contact->address.host, contact->address.port,
                                                          span(cluster, DIAL_MOST), .context = &cluster->tls,
                                                          .protocol = &dialled_protocol, .service = contact,
                                                          .failed = dial_failed});
    }
}

static void cancel_dial(struct contact *contact)
{
    if (contact->dial)
        dial_cancel(contact->dial);
    contact->dial = NULL;
}

void mesh_forget(struct cluster *cluster, struct peer *peer)
{
    struct contact *contact = mesh_contact(cluster, peer);
    cancel_dial(contact);
    if (contact->dialled) {
        connection_drop(contact->dialled->connection);
        detach(contact->dialled);
    }
    *contact = (struct contact){0};
    node_forget_peer(peer);
}

void mesh_cancel_dials(struct cluster *cluster)
{
    for (size_t i = 0; i < count_of(cluster->mesh.contacts); i++)
        cancel_dial(&cluster->mesh.contacts[i]);
}
