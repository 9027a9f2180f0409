#include "protocol/xmpp/discovery.h"

#include "protocol/xmpp/node.h"
#include "protocol/xmpp/room.h"

struct description {
    const char *category, *type;
    const char *features[16];
};

static const struct description server = {"server", "im", {NS_DISCO_ITEMS, NS_PING, "msgoffline"}};
static const struct description account = {"account", "registered", {NS_PING}};
static const struct description node = {"pubsub", "leaf", {NS_DISCO_ITEMS, NS_PUBSUB}};
static const struct description rooms = {"conference", "text", {NS_DISCO_ITEMS, NS_PING, NS_MUC}};

static const struct description pubsub = {
    "pubsub",
    "service",
    {NS_DISCO_ITEMS, NS_PING, NS_PUBSUB, NS_PUBSUB "#create-nodes", NS_PUBSUB "#instant-nodes",
     NS_PUBSUB "#delete-nodes", NS_PUBSUB "#purge-nodes", NS_PUBSUB "#subscribe", NS_PUBSUB "#publish",
     NS_PUBSUB "#item-ids", NS_PUBSUB "#persistent-items", NS_PUBSUB "#retrieve-items",
     NS_PUBSUB "#retract-items", NS_PUBSUB "#delete-items"},
};

static const struct description room = {
    "conference",
    "text",
    {NS_MUC, NS_MUC "#stable_id", NS_MUC "#self-ping-optimization", "muc_public", "muc_open", "muc_temporary",
     "muc_unmoderated", "muc_semianonymous", "muc_unsecured"},
};

static bool check_found(const struct xmpp_stanza *request, bool is_found)
{
    if (!is_found)
        xmpp_refuse(request, XMPP_ITEM_NOT_FOUND, "there is no such node or room");
    return is_found;
}

static struct slice node_named_in(const struct xml_element *query)
{
    return xml_attribute(query, "node");
}

/* NULL unless the sender may read it. */
static const struct xmpp_node *visible_node(const struct xmpp_stanza *request, struct slice name)
{
    struct error refusal;
    return xmpp_node_check_right(request->sender, RIGHT_READ, name, &refusal)
               ? xmpp_node_find(request->domain, name)
               : NULL;
}

static struct buffer begin_answer(const struct xml_element *query)
{
    struct buffer out = {0};
    xml_put(&out, "<query xmlns='%'", query->space);
    xml_put_attribute(&out, "node", node_named_in(query));
    xml_put(&out, ">");
    return out;
}

static void end_answer(const struct xmpp_stanza *request, struct buffer *out)
{
    xml_put(out, "</query>");
    xmpp_reply(request, out);
}

/* What a thing is */

static void describe(const struct xmpp_stanza *request, const struct xml_element *query,
                     const struct description *description, bool is_found)
{
    if (!check_found(request, is_found))
        return;
    struct buffer out = begin_answer(query);
    buffer_printf(&out, "<identity category='%s' type='%s'/><feature var='" NS_DISCO_INFO "'/>",
                  description->category, description->type);
    for (const char *const *feature = description->features; *feature; feature++)
        buffer_printf(&out, "<feature var='%s'/>", *feature);
    end_answer(request, &out);
}

void xmpp_describe_server(const struct xmpp_stanza *request, const struct xml_element *query)
{
    describe(request, query, &server, !node_named_in(query).length);
}

void xmpp_describe_account(const struct xmpp_stanza *request, const struct xml_element *query)
{
    describe(request, query, &account, !node_named_in(query).length);
}

void xmpp_describe_pubsub(const struct xmpp_stanza *request, const struct xml_element *query)
{
    struct slice name = node_named_in(query);
    describe(request, query, name.length ? &node : &pubsub, !name.length || visible_node(request, name));
}

static bool names_rooms_or_one(const struct xmpp_stanza *request, const struct xml_element *query)
{
    return !node_named_in(query).length &&
           (!request->to.local.length || xmpp_room_find(request->domain, request->to.bare));
}

void xmpp_describe_rooms(const struct xmpp_stanza *request, const struct xml_element *query)
{
    describe(request, query, request->to.local.length ? &room : &rooms, names_rooms_or_one(request, query));
}

/* What it holds */

void xmpp_list_services(const struct xmpp_stanza *request, const struct xml_element *query)
{
    if (!check_found(request, !node_named_in(query).length))
        return;
    struct buffer out = begin_answer(query);
    xml_put(&out, "<item jid='%'/><item jid='%'/>", request->domain->pubsub_host,
            request->domain->rooms_host);
    end_answer(request, &out);
}

void xmpp_list_nodes(const struct xmpp_stanza *request, const struct xml_element *query)
{
    struct xmpp_domain *domain = request->domain;
    struct slice name = node_named_in(query);
    if (!check_found(request, !name.length || visible_node(request, name)))
        return;
    struct buffer out = begin_answer(query);
    if (name.length) {
        shelf_each (entry, &domain->items, name)
            xml_put(&out, "<item jid='%' name='%'/>", domain->pubsub_host, entry->name);
    } else {
        size_t listed = 0;
        const struct slice *each;
        map_each (each, &domain->nodes) {
            if (listed < XMPP_LISTED_MAX && visible_node(request, *each)) {
                xml_put(&out, "<item jid='%' node='%'/>", domain->pubsub_host, *each);
                listed++;
            }
        }
    }
    end_answer(request, &out);
}

/* Who is in a room is told only to those who enter it. */
void xmpp_list_rooms(const struct xmpp_stanza *request, const struct xml_element *query)
{
    if (!check_found(request, names_rooms_or_one(request, query)))
        return;
    struct buffer out = begin_answer(query);
    size_t listed = 0;
    const struct slice *address;
    map_each (address, &request->domain->rooms) {
        if (request->to.local.length || listed++ == XMPP_LISTED_MAX)
            break;
        xml_put(&out, "<item jid='%' name='%'/>", *address, jid_split(*address).local);
    }
    end_answer(request, &out);
}
