#include "protocol/xmpp/node.h"

#include "core/session/session.h"
#include "protocol/xmpp/topics.h"

struct xmpp_node *xmpp_node_find(const struct xmpp_domain *domain, struct slice name)
{
    return map_find(&domain->nodes, name, struct xmpp_node, name);
}

static void add_node(struct xmpp_domain *domain, struct slice owner, struct slice name)
{
    struct xmpp_node *node = memory_new(struct xmpp_node);
    *node = (struct xmpp_node){slice_copy(name), slice_copy(owner)};
    map_add(&domain->nodes, &node->name);
}

static void free_node(struct xmpp_node *node)
{
    slice_free(&node->name);
    slice_free(&node->owner);
    free(node);
}

static void restore(void *domain, const struct shelf_entry *entry)
{
    add_node(domain, entry->group->name, entry->name);
}

void xmpp_nodes_open(struct xmpp_domain *domain)
{
    shelf_visit(&domain->owned_nodes, restore, domain);
    xmpp_topics_open(domain);
}

void xmpp_nodes_close(struct xmpp_domain *domain)
{
    xmpp_topics_close(domain);
    void *name;
    map_each (name, &domain->nodes)
        free_node(container_of(name, struct xmpp_node, name));
    map_free(&domain->nodes);
}

bool xmpp_node_check_right(struct xmpp_session *session, enum right right, struct slice name,
                           struct error *error)
{
    struct client *client = &session->client;
    const struct exchange *topics = exchange_require(client, SLICE(TOPIC_EXCHANGE), error);
    return topics && rights_check_exchange(client, right, topics->name, error) &&
           rights_check_topic(client, right, topics, name, true, error);
}

/* Coming and going */

static bool is_topic(struct slice name)
{
    return name.length && name.length <= XMPP_NODE_NAME_MAX && !memchr(name.data, '+', name.length) &&
           !memchr(name.data, '#', name.length);
}

bool xmpp_node_create(struct xmpp_session *owner, struct slice name, struct error *error)
{
    struct xmpp_domain *domain = owner->domain;
    struct slice user = owner->jid.local;
    if (!is_topic(name))
        return error_set(error, ERROR_INVALID, "a node's name must have 1 to %d bytes, and no + or #",
                         XMPP_NODE_NAME_MAX);
    if (!xmpp_node_check_right(owner, RIGHT_WRITE, name, error))
        return false;
    if (xmpp_node_find(domain, name))
        return error_set(error, ERROR_CONFLICT, "there is a node '%.*s' already", SLICE_ARGS(name));
    if (shelf_count(&domain->owned_nodes, user) >= XMPP_NODES_MAX)
        return error_set(error, ERROR_LIMIT, "a user may own at most %d nodes", XMPP_NODES_MAX);
    if (!xmpp_session_may_store(owner, name.length, error) || !xmpp_topic_follow(domain, name, error))
        return false;
    shelf_put(&domain->owned_nodes, user, name, SLICE(""));
    add_node(domain, user, name);
    return true;
}

void xmpp_node_delete(struct xmpp_domain *domain, struct xmpp_node *node)
{
    struct buffer event = {0};
    xml_put(&event, "<delete node='%'/>", node->name);
    shelf_delete(&domain->owned_nodes, node->owner, node->name);
    shelf_delete_group(&domain->items, node->name);
    xmpp_node_announce(domain, node, &event);
    shelf_delete_group(&domain->subscribers, node->name);
    map_remove(&domain->nodes, &node->name);
    xmpp_topic_leave(domain, node->name);
    free_node(node);
}

struct leaver {
    struct xmpp_domain *domain;
    struct slice user;
};

static void forget_subscription(void *context, const struct shelf_entry *entry)
{
    const struct leaver *leaver = context;
    if (slice_equal(jid_split(entry->name).local, leaver->user))
        shelf_delete(&leaver->domain->subscribers, entry->group->name, entry->name);
}

void xmpp_nodes_forget(struct xmpp_domain *domain, struct slice user)
{
    shelf_each (entry, &domain->owned_nodes, user)
        xmpp_node_delete(domain, xmpp_node_find(domain, entry->name));
    shelf_visit(&domain->subscribers, forget_subscription, &(struct leaver){domain, user});
}

/* Subscribers */

/* Clients that take a new resource at each login leave their subscriptions behind. */
static void drop_surplus(struct xmpp_domain *domain, const struct xmpp_node *node, struct slice user)
{
    const struct shelf_entry *oldest = NULL;
    size_t count = 0;
    shelf_each (entry, &domain->subscribers, node->name) {
        if (slice_equal(jid_split(entry->name).local, user) && !count++)
            oldest = entry;
    }
    if (oldest && count >= XMPP_SUBSCRIPTIONS_KEPT)
        shelf_delete(&domain->subscribers, node->name, oldest->name);
}

bool xmpp_node_subscribe(struct xmpp_session *session, const struct xmpp_node *node, struct slice address,
                         struct error *error)
{
    struct xmpp_domain *domain = session->domain;
    if (shelf_get(&domain->subscribers, node->name, address).data)
        return true;
    if (!xmpp_session_may_store(session, address.length, error))
        return false;
    drop_surplus(domain, node, session->jid.local);
    if (shelf_count(&domain->subscribers, node->name) >= XMPP_SUBSCRIBERS_MAX)
        return error_set(error, ERROR_LIMIT, "a node may have at most %d subscribers", XMPP_SUBSCRIBERS_MAX);
    shelf_put(&domain->subscribers, node->name, address, SLICE(""));
    return true;
}

void xmpp_node_announce(struct xmpp_domain *domain, const struct xmpp_node *node, struct buffer *contents)
{
    struct buffer out = {0};
    struct error refusal;
    xml_put(&out, "<message type='headline' from='%'><event xmlns='" NS_PUBSUB_EVENT "'>",
            domain->pubsub_host);
    buffer_append(&out, buffer_slice(contents));
    xml_put(&out, "</event></message>");
    shelf_each (entry, &domain->subscribers, node->name) {
        struct jid to = jid_split(entry->name);
        xmpp_each_session (session, domain, &to) {
            bool is_meant = to.resource.length ? slice_equal(to.resource, session->jid.resource)
                                               : xmpp_takes_messages(session);
            if (is_meant && xmpp_node_check_right(session, RIGHT_READ, node->name, &refusal))
                xmpp_session_offer(session, buffer_slice(&out));
        }
    }
    buffer_free(&out);
    buffer_free(contents);
}

/* Items */

static void keep(struct xmpp_domain *domain, const struct xmpp_node *node, const struct xmpp_item *item)
{
    struct shelf *items = &domain->items;
    struct buffer value = {0};
    buffer_counted(&value, item->publisher);
    buffer_append(&value, item->payload);
    shelf_put(items, node->name, item->id, buffer_slice(&value));
    buffer_free(&value);
    while (shelf_count(items, node->name) > XMPP_ITEMS_KEPT ||
           shelf_bytes(items, node->name) > XMPP_ITEM_BYTES_KEPT)
        shelf_delete(items, node->name, shelf_first(items, node->name)->name);
}

void xmpp_node_add_item(struct xmpp_domain *domain, const struct xmpp_node *node,
                        const struct xmpp_item *item)
{
    struct error no_room;
    if (table_check_room(domain->broker, item->payload.length, &no_room))
        keep(domain, node, item);
    struct buffer event = {0};
    xml_put(&event, "<items node='%'>", node->name);
    xmpp_put_item(&event, item);
    xml_put(&event, "</items>");
    xmpp_node_announce(domain, node, &event);
}

struct xmpp_item xmpp_node_item(struct xmpp_domain *domain, const struct xmpp_node *node, struct slice id)
{
    struct slice value = shelf_get(&domain->items, node->name, id);
    if (!value.data)
        return (struct xmpp_item){0};
    struct input in = input_of(value);
    struct slice publisher = input_counted(&in);
    return (struct xmpp_item){id, publisher, slice_of(value.data + value.length - in.left, in.left)};
}

void xmpp_put_item(struct buffer *out, const struct xmpp_item *item)
{
    xml_put(out, "<item id='%'>", item->id);
    buffer_append(out, item->payload);
    xml_put(out, "</item>");
}
