#include "protocol/xmpp/pubsub.h"

#include "protocol/xmpp/topics.h"

struct order {
    const struct xmpp_stanza *request;
    const struct xml_element *action;
    struct xmpp_domain *domain;
    struct xmpp_session *sender;
    struct xmpp_node *node;
};

/* Frees `contents`. */
static void answer(const struct order *order, struct buffer *contents)
{
    struct buffer out = {0};
    xml_put(&out, "<pubsub xmlns='" NS_PUBSUB "'>");
    buffer_append(&out, buffer_slice(contents));
    xml_put(&out, "</pubsub>");
    buffer_free(contents);
    xmpp_reply(order->request, &out);
}

static bool check_right(const struct order *order, enum right right)
{
    struct error error;
    if (xmpp_node_check_right(order->sender, right, order->node->name, &error))
        return true;
    xmpp_refuse_for(order->request, &error);
    return false;
}

static bool owns_node(const struct order *order)
{
    return slice_equal(order->node->owner, order->sender->jid.local);
}

/* Nodes */

static void create(const struct order *order)
{
    struct xmpp_token token = xmpp_random_token(order->domain);
    struct slice wish = xml_attribute(order->action, "node");
    struct slice name = wish.data ? wish : slice_of_string(token.text);
    struct error error;
    if (!xmpp_node_create(order->sender, name, &error)) {
        xmpp_refuse_for(order->request, &error);
        return;
    }
    struct buffer out = {0};
    xml_put(&out, "<create node='%'/>", name);
    answer(order, &out);
}

static bool check_owner(const struct order *order)
{
    if (owns_node(order) || rights_has_role(&order->sender->client, ROLE_ADMINISTRATOR))
        return true;
    xmpp_refuse(order->request, XMPP_FORBIDDEN, "only the node's owner or an administrator may do that");
    return false;
}

static void delete_node(const struct order *order)
{
    if (!check_owner(order))
        return;
    xmpp_node_delete(order->domain, order->node);
    xmpp_reply(order->request, NULL);
}

static void purge(const struct order *order)
{
    if (!check_owner(order))
        return;
    struct buffer event = {0};
    xml_put(&event, "<purge node='%'/>", order->node->name);
    shelf_delete_group(&order->domain->items, order->node->name);
    xmpp_node_announce(order->domain, order->node, &event);
    xmpp_reply(order->request, NULL);
}

/* Subscriptions */

static bool read_own_address(const struct order *order, enum xmpp_condition otherwise, struct jid *jid)
{
    if (jid_parse(order->request->document, xml_attribute(order->action, "jid"), jid) &&
        slice_equal(jid->bare, order->sender->jid.bare))
        return true;
    xmpp_refuse(order->request, otherwise, "jid must be an address of %.*s",
                SLICE_ARGS(order->sender->jid.bare));
    return false;
}

static void subscribe(const struct order *order)
{
    struct jid jid;
    struct error error;
    if (!read_own_address(order, XMPP_INVALID_JID, &jid) || !check_right(order, RIGHT_READ))
        return;
    if (!xmpp_node_subscribe(order->sender, order->node, jid.full, &error)) {
        xmpp_refuse_for(order->request, &error);
        return;
    }
    struct buffer out = {0};
    xml_put(&out, "<subscription node='%' jid='%' subscription='subscribed'/>", order->node->name, jid.full);
    answer(order, &out);
}

static void unsubscribe(const struct order *order)
{
    struct jid jid;
    if (!read_own_address(order, XMPP_FORBIDDEN, &jid))
        return;
    if (shelf_delete(&order->domain->subscribers, order->node->name, jid.full))
        xmpp_reply(order->request, NULL);
    else
        xmpp_refuse(order->request, XMPP_NOT_SUBSCRIBED, "that address is not subscribed to this node");
}

/* Items */

static void publish(const struct order *order)
{
    const struct xml_element *given = xml_child(order->action, NS_PUBSUB, "item");
    const struct xml_element *payload = given ? given->children : NULL;
    if (!payload || payload->next || given->next) {
        xmpp_refuse(order->request, XMPP_INVALID_PAYLOAD, "publish one item, with one element in it");
        return;
    }
    struct xmpp_token token = xmpp_serial_token(order->domain);
    struct xmpp_item item = {xml_attribute(given, "id"), .publisher = order->sender->jid.local};
    if (!item.id.length)
        item.id = slice_of_string(token.text);
    struct error error;
    if (!xmpp_session_may_store(order->sender, payload->outer.length, &error) ||
        !xmpp_topic_publish(order->sender, order->node->name, item.id, payload, &error)) {
        xmpp_refuse_for(order->request, &error);
        return;
    }
    struct buffer out = {0};
    xml_extract(&out, payload);
    item.payload = buffer_slice(&out);
    xmpp_node_add_item(order->domain, order->node, &item);
    out.length = 0;
    xml_put(&out, "<publish node='%'><item id='%'/></publish>", order->node->name, item.id);
    answer(order, &out);
}

static void retract(const struct order *order)
{
    const struct xml_element *given = xml_child(order->action, NS_PUBSUB, "item");
    if (!given || given->next) {
        xmpp_refuse(order->request, XMPP_BAD_REQUEST, "retract one item");
        return;
    }
    if (!check_right(order, RIGHT_WRITE))
        return;
    struct xmpp_item item = xmpp_node_item(order->domain, order->node, xml_attribute(given, "id"));
    if (!item.payload.data) {
        xmpp_refuse(order->request, XMPP_ITEM_NOT_FOUND, "the node has no such item");
        return;
    }
    if (!slice_equal(item.publisher, order->sender->jid.local) && !check_owner(order))
        return;
    shelf_delete(&order->domain->items, order->node->name, item.id);
    struct slice notify = xml_attribute(order->action, "notify");
    if (slice_is(notify, "true") || slice_is(notify, "1")) {
        struct buffer event = {0};
        xml_put(&event, "<items node='%'><retract id='%'/></items>", order->node->name, item.id);
        xmpp_node_announce(order->domain, order->node, &event);
    }
    xmpp_reply(order->request, NULL);
}

static bool is_asked_for(const struct xml_element *action, struct slice id)
{
    xml_each (wanted, action) {
        if (slice_equal(xml_attribute(wanted, "id"), id))
            return true;
    }
    return !action->children;
}

static void list_items(const struct order *order)
{
    if (!check_right(order, RIGHT_READ))
        return;
    struct shelf *items = &order->domain->items;
    int64_t most;
    if (order->action->children || !xml_number(order->action, "max_items", XMPP_ITEMS_KEPT, &most))
        most = XMPP_ITEMS_KEPT;
    int64_t left = (int64_t)shelf_count(items, order->node->name);
    struct buffer out = {0};
    xml_put(&out, "<items node='%'>", order->node->name);
    shelf_each (entry, items, order->node->name) {
        struct xmpp_item item = xmpp_node_item(order->domain, order->node, entry->name);
        if (left-- <= most && is_asked_for(order->action, item.id))
            xmpp_put_item(&out, &item);
    }
    xml_put(&out, "</items>");
    answer(order, &out);
}

/* Choosing */

static const struct action {
    const char *type, *space, *name;
    void (*perform)(const struct order *order);
} actions[] = {
    {"set", NS_PUBSUB, "create", create},           {"set", NS_PUBSUB_OWNER, "delete", delete_node},
    {"set", NS_PUBSUB_OWNER, "purge", purge},       {"set", NS_PUBSUB, "subscribe", subscribe},
    {"set", NS_PUBSUB, "unsubscribe", unsubscribe}, {"set", NS_PUBSUB, "publish", publish},
    {"set", NS_PUBSUB, "retract", retract},         {"get", NS_PUBSUB, "items", list_items},
};

static const struct action *find_action(const struct xmpp_stanza *request, const struct xml_element *element)
{
    for (const struct action *action = actions; element && action < actions + count_of(actions); action++) {
        if (slice_is(request->type, action->type) && xml_is(element, action->space, action->name))
            return action;
    }
    return NULL;
}

/* To ignore them could leave open what their sender takes to be private. */
static bool has_options(const struct xml_element *action)
{
    for (const struct xml_element *beside = action->next; beside; beside = beside->next) {
        if (xmpp_form_sets_something(xml_child(beside, NS_FORMS, "x")))
            return true;
    }
    return false;
}

void xmpp_pubsub_handle(const struct xmpp_stanza *request, const struct xml_element *pubsub)
{
    const struct action *action = find_action(request, pubsub->children);
    if (!action || has_options(pubsub->children)) {
        xmpp_refuse(request, XMPP_FEATURE_NOT_IMPLEMENTED,
                    action ? "nodes have no options; the broker's permissions say who may use them"
                           : "this service does not do that; discovery lists what it does");
        return;
    }
    struct slice name = xml_attribute(pubsub->children, "node");
    struct order order = {request, pubsub->children, request->domain, request->sender,
                          xmpp_node_find(request->domain, name)};
    if (order.node || action->perform == create)
        action->perform(&order);
    else
        xmpp_refuse(request, name.data ? XMPP_ITEM_NOT_FOUND : XMPP_BAD_REQUEST, "there is no node '%.*s'",
                    SLICE_ARGS(name));
}
