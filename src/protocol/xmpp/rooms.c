#include "protocol/xmpp/rooms.h"

#include <time.h>

#include "protocol/xmpp/room.h"

/* Leaves out what only the room may say. */
static void put_children(struct buffer *out, const struct xml_element *stanza)
{
    xml_each (child, stanza) {
        if (!slice_is(child->space, NS_MUC) && !slice_is(child->space, NS_MUC_USER) &&
            !slice_is(child->space, NS_DELAY))
            xml_extract(out, child);
    }
}

static struct xmpp_room *room_of(const struct xmpp_stanza *stanza)
{
    return xmpp_room_find(stanza->domain, stanza->to.bare);
}

/* Refuses the stanza if its sender is not in the room. */
static struct xmpp_occupant *require_occupant(const struct xmpp_stanza *stanza)
{
    struct xmpp_occupant *occupant = xmpp_occupant_of(room_of(stanza), stanza->sender);
    if (!occupant)
        xmpp_refuse(stanza, XMPP_NOT_ACCEPTABLE, "enter the room first");
    return occupant;
}

/* Presence */

static struct xmpp_history_wish read_wish(const struct xmpp_stanza *presence,
                                          const struct xml_element *history)
{
    struct xmpp_history_wish wish = {INT64_MAX, INT64_MAX, 0};
    if (!history)
        return wish;
    int64_t number;
    if (xml_number(history, "maxstanzas", INT32_MAX, &number))
        wish.count = number;
    if (xml_number(history, "maxchars", INT32_MAX, &number))
        wish.bytes = number;
    if (xml_number(history, "seconds", INT32_MAX, &number))
        wish.since = broker_now(presence->domain->broker) - number * 1000;
    struct slice since = slice_copy(xml_attribute(history, "since"));
    struct tm parts = {0};
    if (strptime(slice_chars(since), "%Y-%m-%dT%H:%M:%S", &parts))
        wish.since = max_i64(wish.since, timegm(&parts) * 1000);
    slice_free(&since);
    return wish;
}

static bool check_entry(const struct xmpp_session *session, const struct xmpp_room *room, struct error *error)
{
    if (session->occupancy_count >= XMPP_OCCUPANCIES_MAX)
        return error_set(error, ERROR_LIMIT, "a session may be in at most %d rooms", XMPP_OCCUPANCIES_MAX);
    if (room)
        return room->occupant_count < XMPP_OCCUPANTS_MAX ||
               error_set(error, ERROR_LIMIT, "a room may have at most %d occupants", XMPP_OCCUPANTS_MAX);
    return session->account->owned_room_count < XMPP_OWNED_ROOMS_MAX ||
           error_set(error, ERROR_LIMIT, "a user may own at most %d rooms", XMPP_OWNED_ROOMS_MAX);
}

static void appear(const struct xmpp_stanza *presence)
{
    struct xmpp_session *session = presence->sender;
    const struct xmpp_room *room = room_of(presence);
    struct xmpp_occupant *own = xmpp_occupant_of(room, session);
    const struct xmpp_occupant *holder = xmpp_occupant_at(room, presence->to.full);
    const struct xml_element *entry = xml_child(presence->element, NS_MUC, "x");
    struct xmpp_history_wish wish = read_wish(presence, xml_child(entry, NS_MUC, "history"));
    struct error error;
    if (!presence->to.resource.length) {
        xmpp_refuse(presence, XMPP_JID_MALFORMED, "put a nickname after the room's address and a slash");
    } else if (holder && holder->session->account != session->account) {
        xmpp_refuse(presence, XMPP_CONFLICT, "somebody else has that nickname");
    } else if (!own && !check_entry(session, room, &error)) {
        xmpp_refuse_for(presence, &error);
    } else {
        struct buffer details = {0};
        put_children(&details, presence->element);
        if (own)
            xmpp_occupant_change(own, presence->to.full, details, entry ? &wish : NULL);
        else
            xmpp_room_enter(session, &presence->to, details, &wish);
    }
}

void xmpp_rooms_handle_presence(const struct xmpp_stanza *presence)
{
    struct xmpp_occupant *own = xmpp_occupant_of(room_of(presence), presence->sender);
    if (!presence->type.length) {
        appear(presence);
    } else if (own && slice_is(presence->type, "unavailable")) {
        struct buffer details = {0};
        put_children(&details, presence->element);
        xmpp_occupant_leave(own, details);
    }
}

/* Messages */

static void put_message(struct buffer *out, const struct xmpp_stanza *message, struct slice from,
                        const char *addition)
{
    xmpp_put_start(out, message->element, from, (struct slice){0});
    put_children(out, message->element);
    buffer_printf(out, "%s</message>", addition);
}

static void speak(const struct xmpp_stanza *message, const struct xmpp_occupant *speaker)
{
    struct xmpp_room *room = speaker->room;
    bool has_body = xml_child(message->element, NS_CLIENT, "body");
    bool sets_subject = !has_body && xml_child(message->element, NS_CLIENT, "subject");
    if (sets_subject && message->sender->account != room->owner) {
        xmpp_refuse(message, XMPP_FORBIDDEN, "only the room's owner may change its subject");
        return;
    }
    struct buffer out = {0};
    put_message(&out, message, speaker->address, "");
    xmpp_room_broadcast(room, buffer_slice(&out));
    if (has_body)
        xmpp_room_remember(room, buffer_slice(&out));
    if (sets_subject) {
        buffer_free(&room->subject);
        room->subject = buffer_take(&out);
    }
    buffer_free(&out);
}

static void whisper(const struct xmpp_stanza *message, const struct xmpp_occupant *speaker)
{
    const struct xmpp_occupant *first = xmpp_occupant_at(speaker->room, message->to.full);
    if (!first) {
        xmpp_refuse(message, XMPP_ITEM_NOT_FOUND, "nobody in the room has that nickname");
        return;
    }
    if (!xmpp_check_room(message, first->session))
        return;
    struct buffer out = {0};
    put_message(&out, message, speaker->address, "<x xmlns='" NS_MUC_USER "'/>");
    list_each (occupant, &speaker->room->occupants, struct xmpp_occupant, in_room) {
        if (slice_equal(occupant->address, message->to.full))
            xmpp_session_offer(occupant->session, buffer_slice(&out));
    }
    buffer_free(&out);
}

void xmpp_rooms_handle_message(const struct xmpp_stanza *message)
{
    const struct xmpp_occupant *speaker = require_occupant(message);
    bool is_for_all = slice_is(message->type, "groupchat");
    if (!speaker)
        return;
    if (is_for_all == (message->to.resource.length > 0))
        xmpp_refuse(message, XMPP_BAD_REQUEST,
                    "a message for the room has the type groupchat, and no other has");
    else if (is_for_all)
        speak(message, speaker);
    else
        whisper(message, speaker);
}

/* Requests */

void xmpp_rooms_configure(const struct xmpp_stanza *request, const struct xml_element *query)
{
    struct xmpp_room *room = room_of(request);
    const struct xml_element *destroy = xml_child(query, NS_MUC_OWNER, "destroy");
    const struct xml_element *reason = xml_child(destroy, NS_MUC_OWNER, "reason");
    struct buffer out = {0};
    if (!room) {
        xmpp_refuse(request, XMPP_ITEM_NOT_FOUND, "there is no such room");
    } else if (room->owner != request->sender->account) {
        xmpp_refuse(request, XMPP_FORBIDDEN, "only the room's owner may do that");
    } else if (slice_is(request->type, "get")) {
        xml_put(&out, "<query xmlns='" NS_MUC_OWNER "'/>");
        xmpp_reply(request, &out);
    } else if (xmpp_form_sets_something(xml_child(query, NS_FORMS, "x"))) {
        xmpp_refuse(request, XMPP_NOT_ACCEPTABLE, "rooms have no options");
    } else {
        if (destroy)
            xmpp_room_destroy(room, reason ? reason->text : SLICE(""));
        xmpp_reply(request, NULL);
    }
}

void xmpp_rooms_ping(const struct xmpp_stanza *request, UNUSED const struct xml_element *query)
{
    const struct xmpp_occupant *own = require_occupant(request);
    if (own && slice_equal(own->address, request->to.full))
        xmpp_reply(request, NULL);
    else if (own)
        xmpp_refuse(request, XMPP_SERVICE_UNAVAILABLE, "requests are not passed on to occupants");
}
