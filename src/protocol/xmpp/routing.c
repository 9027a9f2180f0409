#include "protocol/xmpp/routing.h"

#include "protocol/xmpp/chat.h"
#include "protocol/xmpp/discovery.h"
#include "protocol/xmpp/negotiation.h"
#include "protocol/xmpp/presence.h"
#include "protocol/xmpp/pubsub.h"
#include "protocol/xmpp/rooms.h"
#include "protocol/xmpp/roster.h"

/* What an address stands for. */
enum place {
    AT_SERVER = 1 << 0,
    AT_OWN_ACCOUNT = 1 << 1,
    AT_ACCOUNT = 1 << 2,
    AT_RESOURCE = 1 << 3,
    AT_PUBSUB = 1 << 4,
    AT_ROOMS = 1 << 5,
    AT_ROOM = 1 << 6,
    AT_OCCUPANT = 1 << 7,
    AT_NOTHING = 1 << 8, /* within the domain or its services */
    AT_OTHER_DOMAIN = 1 << 9,

    AT_USER = AT_OWN_ACCOUNT | AT_ACCOUNT | AT_RESOURCE,
};

static enum place place_of_address(const struct xmpp_stanza *stanza)
{
    const struct xmpp_domain *domain = stanza->domain;
    const struct jid *to = &stanza->to;
    bool is_host = to->full.length == to->domain.length;
    if (likely(slice_equal(to->domain, domain->name))) {
        if (!to->local.length)
            return is_host ? AT_SERVER : AT_NOTHING;
        if (to->resource.length)
            return AT_RESOURCE;
        return slice_equal(to->local, stanza->sender->jid.local) ? AT_OWN_ACCOUNT : AT_ACCOUNT;
    }
    if (slice_equal(to->domain, domain->rooms_host)) {
        if (!to->local.length)
            return is_host ? AT_ROOMS : AT_NOTHING;
        return to->resource.length ? AT_OCCUPANT : AT_ROOM;
    }
    if (slice_equal(to->domain, domain->pubsub_host))
        return is_host ? AT_PUBSUB : AT_NOTHING;
    return AT_OTHER_DOMAIN;
}

/* Requests */

static void answer_plainly(const struct xmpp_stanza *request, UNUSED const struct xml_element *query)
{
    xmpp_reply(request, NULL);
}

static const struct {
    unsigned places;
    const char *type, *space, *name;
    void (*answer)(const struct xmpp_stanza *request, const struct xml_element *query);
} services[] = {
    {AT_SERVER | AT_OWN_ACCOUNT | AT_PUBSUB | AT_ROOMS, "get", NS_PING, "ping", answer_plainly},
    {AT_SERVER | AT_OWN_ACCOUNT, "set", NS_SESSION, "session", answer_plainly},
    {AT_OWN_ACCOUNT, "get", NS_ROSTER, "query", xmpp_roster_get},
    {AT_OWN_ACCOUNT, "set", NS_ROSTER, "query", xmpp_roster_set},
    {AT_SERVER, "get", NS_DISCO_INFO, "query", xmpp_describe_server},
    {AT_SERVER, "get", NS_DISCO_ITEMS, "query", xmpp_list_services},
    {AT_OWN_ACCOUNT, "get", NS_DISCO_INFO, "query", xmpp_describe_account},
    {AT_PUBSUB, "get", NS_DISCO_INFO, "query", xmpp_describe_pubsub},
    {AT_PUBSUB, "get", NS_DISCO_ITEMS, "query", xmpp_list_nodes},
    {AT_PUBSUB, "get", NS_PUBSUB, "pubsub", xmpp_pubsub_handle},
    {AT_PUBSUB, "set", NS_PUBSUB, "pubsub", xmpp_pubsub_handle},
    {AT_PUBSUB, "get", NS_PUBSUB_OWNER, "pubsub", xmpp_pubsub_handle},
    {AT_PUBSUB, "set", NS_PUBSUB_OWNER, "pubsub", xmpp_pubsub_handle},
    {AT_ROOMS | AT_ROOM, "get", NS_DISCO_INFO, "query", xmpp_describe_rooms},
    {AT_ROOMS | AT_ROOM, "get", NS_DISCO_ITEMS, "query", xmpp_list_rooms},
    {AT_ROOM, "get", NS_MUC_OWNER, "query", xmpp_rooms_configure},
    {AT_ROOM, "set", NS_MUC_OWNER, "query", xmpp_rooms_configure},
    {AT_OCCUPANT, "get", NS_PING, "ping", xmpp_rooms_ping},
};

static void serve(const struct xmpp_stanza *request, enum place place)
{
    const struct xml_element *query = request->element->children;
    for (size_t i = 0; i < count_of(services); i++) {
        if (services[i].places & place && slice_is(request->type, services[i].type) &&
            xml_is(query, services[i].space, services[i].name)) {
            services[i].answer(request, query);
            return;
        }
    }
    xmpp_refuse(request, XMPP_SERVICE_UNAVAILABLE, "nothing at this address answers that request");
}

static void route_iq(const struct xmpp_stanza *iq, enum place place)
{
    const struct xml_element *query = iq->element->children;
    bool is_request = slice_is(iq->type, "get") || slice_is(iq->type, "set");
    bool is_answer = slice_is(iq->type, "result") || slice_is(iq->type, "error");
    struct xmpp_session *recipient = xmpp_session_find(iq->domain, iq->to.full);
    if (!xml_attribute(iq->element, "id").data || (is_request ? !query || query->next : !is_answer))
        xmpp_refuse(iq, XMPP_BAD_REQUEST, "an iq needs an id and a type, and a request exactly one child");
    else if (recipient && xmpp_check_room(iq, recipient))
        xmpp_session_post(recipient, &(struct xmpp_parcel){xmpp_forwarded(iq), .is_request = is_request});
    else if (!recipient && is_request)
        serve(iq, place);
}

/* The other two kinds */

static void route_message(const struct xmpp_stanza *message, enum place place)
{
    if (likely(place & AT_USER))
        xmpp_chat_handle(message);
    else if (place & (AT_ROOM | AT_OCCUPANT))
        xmpp_rooms_handle_message(message);
    else
        xmpp_refuse(message, XMPP_SERVICE_UNAVAILABLE, "nothing at this address takes messages");
}

static void route_presence(const struct xmpp_stanza *presence, enum place place)
{
    if (presence->element->outer.length > XMPP_PRESENCE_MAX)
        xmpp_refuse(presence, XMPP_POLICY_VIOLATION, "a presence may have at most %d bytes",
                    XMPP_PRESENCE_MAX);
    else if (place & AT_USER)
        xmpp_presence_handle(presence);
    else if (place & (AT_ROOM | AT_OCCUPANT))
        xmpp_rooms_handle_presence(presence);
}

/* Any stanza */

static bool is_sent_as_itself(const struct xmpp_stanza *stanza)
{
    const struct jid *own = &stanza->sender->jid;
    struct slice from = xml_attribute(stanza->element, "from");
    struct jid claimed;
    return !from.data || (jid_parse(stanza->document, from, &claimed) &&
                          (slice_equal(claimed.full, own->full) || slice_equal(claimed.full, own->bare)));
}

static void accept_stanza(struct xmpp_stanza *stanza, void (*route)(const struct xmpp_stanza *, enum place))
{
    struct slice to = xml_attribute(stanza->element, "to");
    stanza->sender->acks.received++;
    stanza->type = xml_attribute(stanza->element, "type");
    stanza->has_to = to.data != NULL;
    if (!stanza->has_to) {
        stanza->to = jid_split(stanza->sender->jid.bare);
    } else if (!jid_parse(stanza->document, to, &stanza->to)) {
        stanza->to = jid_split(stanza->domain->name);
        xmpp_refuse(stanza, XMPP_JID_MALFORMED, "'%.*s' is not an address", SLICE_ARGS(to));
        return;
    }
    enum place place = place_of_address(stanza);
    if (unlikely(place == AT_OTHER_DOMAIN))
        xmpp_refuse(stanza, XMPP_REMOTE_SERVER_NOT_FOUND, "this server has no links to other domains");
    else
        route(stanza, place);
}

void xmpp_route(struct xmpp_connection *xmpp, struct xml_document *document,
                const struct xml_element *element)
{
    struct xmpp_stanza stanza = {xmpp->domain, xmpp->session, document, .element = element};
    void (*route)(const struct xmpp_stanza *, enum place) = slice_is(element->name, "message") ? route_message
                                                            : slice_is(element->name, "iq")    ? route_iq
                                                            : slice_is(element->name, "presence")
                                                                ? route_presence
                                                                : NULL;
    if (!route)
        xmpp_connection_fail(xmpp, "unsupported-stanza-type", "<%.*s> is not a stanza",
                             SLICE_ARGS(element->name));
    else if (xml_leading_name(slice_after(element->outer, 1)).length != element->name.length)
        xmpp_connection_fail(xmpp, "bad-namespace-prefix", "the name of a stanza must have no prefix");
    else if (!stanza.sender)
        xmpp_bind(xmpp, element);
    else if (!is_sent_as_itself(&stanza))
        xmpp_connection_fail(xmpp, "invalid-from", "this stream can send only as %.*s",
                             SLICE_ARGS(stanza.sender->jid.full));
    else if (!stanza.sender->is_doomed)
        accept_stanza(&stanza, route);
}
