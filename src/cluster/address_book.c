#include "cluster/address_book.h"

#include <inttypes.h>
#include <stdio.h>

#include "cluster/cluster.h"

/* In timeouts. A node that has just started dials the others, so there is no hurry to learn of it. */
enum { READ_WHEN_LINKED = 5 };

static struct cluster *cluster_of_call(struct etcd_call *call)
{
    return container_of(call, struct cluster, address_book.call);
}

struct entry_name {
    char text[sizeof ADDRESS_BOOK_FOLDER + NODE_NAME_MAX];
};

static struct entry_name entry_of(const struct node_name *name)
{
    struct entry_name entry;
    snprintf(entry.text, sizeof entry.text, ADDRESS_BOOK_FOLDER "%s", name->text);
    return entry;
}

static json_t *own_entry(const struct cluster *cluster)
{
    const struct node_address *address = &cluster->mesh.hello.address;
    return json_pack("{s:s, s:i, s:o}", "host", address->host, "port", address->port, "directory",
                     json_sprintf("%016" PRIx64, cluster->node.identity.self.directory));
}

static bool read_address(json_t *entry, struct node_address *address)
{
    const char *host;
    int port;
    if (json_unpack(entry, "{s:s, s:i}", "host", &host, "port", &port) != 0)
        return false;
    snprintf(address->host, sizeof address->host, "%s", host);
    address->port = (uint16_t)port;
    return true;
}

static bool read_name(struct slice key, struct node_name *name)
{
    const uint8_t *slash = memrchr(key.data, '/', key.length);
    struct error unused;
    return slash && node_name_parse(name, slice_after(key, (size_t)(slash + 1 - key.data)), &unused);
}

static size_t count_links(const struct node *node)
{
    size_t count = 0;
    node_each_peer (peer, node)
        count += peer->is_linked;
    return count;
}

static void written(UNUSED struct etcd_call *call, UNUSED const json_t *answer,
                    UNUSED const struct error *failure)
{
}

/* Another directory's entry is replaced only once a node has accepted this one under that name. */
static void enter_self(struct cluster *cluster, const json_t *found)
{
    json_t *entry = own_entry(cluster);
    bool is_own =
        !found || json_equal(json_object_get(found, "directory"), json_object_get(entry, "directory"));
    if (!json_equal(found, entry) && (is_own || count_links(&cluster->node))) {
        char *text = json_dumps(entry, JSON_COMPACT);
        cluster->address_book.call.done = written;
        etcd_put(&cluster->address_book.call, &cluster->etcd, entry_of(&cluster->node.options.name).text,
                 slice_of_string(text ? text : ""));
        free(text);
    }
    json_decref(entry);
}

static void forget_unlisted(struct cluster *cluster, const bool *is_listed)
{
    struct node *node = &cluster->node;
    node_each_peer (peer, node) {
        if (!is_listed[peer - node->peers] && !peer->is_linked &&
            !members_have_name(&node->consensus.value.in_sync, &peer->name))
            mesh_forget(cluster, peer);
    }
}

static void take_entries(struct etcd_call *call, const json_t *answer, const struct error *failure)
{
    struct cluster *cluster = cluster_of_call(call);
    if (failure || cluster->node.consensus.trouble.kind)
        return;
    bool is_listed[NODES_MAX - 1] = {0};
    json_t *own = NULL;
    struct buffer key = {0};
    struct buffer value = {0};
    for (size_t i = 0; etcd_answer_item(answer, i, &key, &value); i++) {
        json_t *entry = json_loadb((const char *)value.data, value.length, 0, NULL);
        struct node_name name;
        struct node_address address;
        bool is_good = read_name(buffer_slice(&key), &name) && read_address(entry, &address);
        const struct peer *peer = NULL;
        if (is_good && node_name_equal(&name, &cluster->node.options.name))
            own = json_incref(entry);
        else if (is_good)
            peer = mesh_learn(cluster, &name, &address);
        if (peer)
            is_listed[peer - cluster->node.peers] = true;
        json_decref(entry);
    }
    forget_unlisted(cluster, is_listed);
    enter_self(cluster, own);
    json_decref(own);
    buffer_free(&key);
    buffer_free(&value);
}

/* A node shows itself only once the key has accepted its directory. */
void address_book_step(struct cluster *cluster)
{
    const struct node *node = &cluster->node;
    struct address_book *book = &cluster->address_book;
    size_t links = count_links(node);
    size_t peers = 0;
    node_each_peer (peer, node)
        peers++;
    int64_t interval =
        links && links == peers ? READ_WHEN_LINKED * node->options.timeout : node->options.timeout / 2;
    if (!node->consensus.revision || node->consensus.trouble.kind || node->stopping ||
        etcd_call_running(&book->call) || (book->read_at && node->now < book->read_at + interval))
        return;
    book->read_at = node->now;
    book->call.done = take_entries;
    etcd_get(&book->call, &cluster->etcd, ADDRESS_BOOK_FOLDER, true);
}

bool address_book_check_removal(struct cluster *cluster, const struct node_name *name, struct error *error)
{
    struct node *node = &cluster->node;
    const struct peer *peer = node_find_peer(node, name);
    if (node_name_equal(name, &node->options.name) || (peer && peer->is_linked))
        return error_set(error, ERROR_CONFLICT, "node '%s' is running; stop it first", name->text);
    if (!peer)
        return error_set(error, ERROR_NOT_FOUND, "the cluster has no node '%s'", name->text);
    return !members_have_name(&node->consensus.value.in_sync, name) ||
           error_set(error, ERROR_CONFLICT,
                     "node '%s' is one of the last two that hold all that is confirmed; start another first",
                     name->text);
}

void address_book_remove(struct cluster *cluster, const struct node_name *name, struct etcd_call *call)
{
    etcd_delete(call, &cluster->etcd, entry_of(name).text, false);
}

/* A read that is under way could bring it back. */
void address_book_forget(struct cluster *cluster, const struct node_name *name)
{
    struct peer *peer = node_find_peer(&cluster->node, name);
    etcd_cancel(&cluster->address_book.call);
    if (peer && !peer->is_linked)
        mesh_forget(cluster, peer);
}
