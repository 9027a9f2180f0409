#include "protocol/xmpp/room.h"

#include "protocol/xmpp/stanza.h"

#define STATUS_SELF "<status code='110'/>"
#define STATUS_CREATED "<status code='201'/>"
#define STATUS_RENAMED "<status code='303'/>"

struct remark {
    struct link link;
    int64_t time;
    size_t length;
    uint8_t message[];
};

struct xmpp_room *xmpp_room_find(const struct xmpp_domain *domain, struct slice address)
{
    return map_find(&domain->rooms, address, struct xmpp_room, address);
}

struct xmpp_occupant *xmpp_occupant_of(const struct xmpp_room *room, const struct xmpp_session *session)
{
    list_each (occupant, &session->occupancies, struct xmpp_occupant, of_session) {
        if (occupant->room == room)
            return occupant;
    }
    return NULL;
}

static struct xmpp_occupant *find_but(const struct xmpp_room *room, struct slice address,
                                      const struct xmpp_occupant *excepted)
{
    list_each (occupant, &room->occupants, struct xmpp_occupant, in_room) {
        if (occupant != excepted && slice_equal(occupant->address, address))
            return occupant;
    }
    return NULL;
}

struct xmpp_occupant *xmpp_occupant_at(const struct xmpp_room *room, struct slice address)
{
    return room ? find_but(room, address, NULL) : NULL;
}

/* Presence */

struct news {
    bool is_gone;
    struct slice new_nickname; /* why it is gone */
    const char *statuses;
};

static bool is_owner(const struct xmpp_occupant *occupant)
{
    return occupant->session->account == occupant->room->owner;
}

static struct slice role_of(const struct xmpp_occupant *occupant, const struct news *news)
{
    if (news->is_gone && !news->new_nickname.data)
        return SLICE("none");
    return is_owner(occupant) ? SLICE("moderator") : SLICE("participant");
}

static void tell(const struct xmpp_occupant *listener, const struct xmpp_occupant *subject,
                 const struct news *news)
{
    bool is_self = listener == subject;
    struct buffer out = {0};
    xml_put(&out, news->is_gone ? "<presence type='unavailable' from='%'>" : "<presence from='%'>",
            subject->address);
    buffer_append(&out, buffer_slice(&subject->details));
    xml_put(&out, "<x xmlns='" NS_MUC_USER "'><item affiliation='%' role='%'",
            is_owner(subject) ? SLICE("owner") : SLICE("none"), role_of(subject, news));
    if (is_self || is_owner(listener))
        xml_put_attribute(&out, "jid", subject->session->jid.full);
    xml_put_attribute(&out, "nick", news->new_nickname);
    buffer_printf(&out, "/>%s%s</x></presence>", is_self ? STATUS_SELF : "",
                  news->statuses ? news->statuses : "");
    (is_self ? xmpp_session_send : xmpp_session_offer)(listener->session, buffer_slice(&out));
    buffer_free(&out);
}

/* A nickname has not gone while another session has it. */
static void tell_all(const struct xmpp_occupant *subject, const struct news *news)
{
    bool is_private = news->is_gone && find_but(subject->room, subject->address, subject);
    list_each (listener, &subject->room->occupants, struct xmpp_occupant, in_room) {
        if (!is_private || listener == subject)
            tell(listener, subject, news);
    }
}

/* Messages */

void xmpp_room_broadcast(const struct xmpp_room *room, struct slice message)
{
    list_each (occupant, &room->occupants, struct xmpp_occupant, in_room)
        xmpp_session_offer(occupant->session, message);
}

static void forget_oldest(struct xmpp_room *room)
{
    struct remark *oldest = list_pop(&room->history, struct remark, link);
    room->history_count--;
    room->history_bytes -= oldest->length;
    free(oldest);
}

void xmpp_room_remember(struct xmpp_room *room, struct slice message)
{
    struct remark *remark = memory_alloc(sizeof *remark + message.length);
    *remark = (struct remark){.time = broker_now(room->domain->broker), .length = message.length};
    slice_put(remark->message, message);
    list_append(&room->history, &remark->link);
    room->history_count++;
    room->history_bytes += message.length;
    while (room->history_count > XMPP_HISTORY_KEPT || room->history_bytes > XMPP_HISTORY_BYTES_KEPT)
        forget_oldest(room);
}

/* The subject comes last, also if there is none: by it a client knows that it has entered. */
static void recount(const struct xmpp_occupant *newcomer, const struct xmpp_history_wish *wish)
{
    const struct xmpp_room *room = newcomer->room;
    int64_t count = (int64_t)room->history_count, bytes = (int64_t)room->history_bytes;
    struct buffer out = {0};
    list_each (remark, &room->history, struct remark, link) {
        if (count <= wish->count && bytes <= wish->bytes && remark->time >= wish->since) {
            xmpp_put_delayed(&out, slice_of(remark->message, remark->length), room->address, remark->time);
            xmpp_session_send(newcomer->session, buffer_slice(&out));
            out.length = 0;
        }
        count--;
        bytes -= (int64_t)remark->length;
    }
    xml_put(&out, "<message type='groupchat' from='%'><subject/></message>", room->address);
    xmpp_session_send(newcomer->session, buffer_slice(room->subject.length ? &room->subject : &out));
    buffer_free(&out);
}

/* Coming */

static void welcome(const struct xmpp_occupant *newcomer, const char *statuses,
                    const struct xmpp_history_wish *wish)
{
    list_each (occupant, &newcomer->room->occupants, struct xmpp_occupant, in_room) {
        if (!slice_equal(occupant->address, newcomer->address))
            tell(newcomer, occupant, &(struct news){0});
    }
    tell_all(newcomer, &(struct news){.statuses = statuses});
    recount(newcomer, wish);
}

static struct xmpp_room *create(struct xmpp_account *owner, struct slice address)
{
    struct xmpp_room *room = memory_new(struct xmpp_room);
    *room = (struct xmpp_room){slice_copy(address), owner->domain, .owner = owner};
    list_init(&room->occupants);
    list_init(&room->history);
    list_append(&owner->owned_rooms, &room->of_owner);
    owner->owned_room_count++;
    map_add(&owner->domain->rooms, &room->address);
    return room;
}

void xmpp_room_enter(struct xmpp_session *session, const struct jid *address, struct buffer details,
                     const struct xmpp_history_wish *wish)
{
    struct xmpp_room *found = xmpp_room_find(session->domain, address->bare);
    struct xmpp_room *room = found ? found : create(session->account, address->bare);
    struct xmpp_occupant *occupant = memory_new(struct xmpp_occupant);
    *occupant = (struct xmpp_occupant){slice_copy(address->full), room, session, .details = details};
    list_append(&room->occupants, &occupant->in_room);
    list_append(&session->occupancies, &occupant->of_session);
    room->occupant_count++;
    session->occupancy_count++;
    welcome(occupant, found ? NULL : STATUS_CREATED, wish);
}

static void replace_details(struct xmpp_occupant *occupant, struct buffer details)
{
    buffer_free(&occupant->details);
    occupant->details = details;
}

void xmpp_occupant_change(struct xmpp_occupant *occupant, struct slice address, struct buffer details,
                          const struct xmpp_history_wish *wish)
{
    replace_details(occupant, details);
    if (!slice_equal(address, occupant->address)) {
        tell_all(occupant, &(struct news){true, jid_split(address).resource, STATUS_RENAMED});
        slice_free(&occupant->address);
        occupant->address = slice_copy(address);
    }
    if (wish)
        welcome(occupant, NULL, wish);
    else
        tell_all(occupant, &(struct news){0});
}

/* Going */

static void disown(struct xmpp_room *room)
{
    if (room->owner)
        room->owner->owned_room_count--;
    room->owner = NULL;
    link_remove(&room->of_owner);
}

static void free_occupant(struct xmpp_occupant *occupant)
{
    occupant->room->occupant_count--;
    occupant->session->occupancy_count--;
    link_remove(&occupant->in_room);
    link_remove(&occupant->of_session);
    slice_free(&occupant->address);
    buffer_free(&occupant->details);
    free(occupant);
}

static void free_room(struct xmpp_room *room)
{
    disown(room);
    while (room->history_count)
        forget_oldest(room);
    map_remove(&room->domain->rooms, &room->address);
    slice_free(&room->address);
    buffer_free(&room->subject);
    free(room);
}

void xmpp_occupant_leave(struct xmpp_occupant *occupant, struct buffer details)
{
    struct xmpp_room *room = occupant->room;
    replace_details(occupant, details);
    if (!room->domain->is_closing)
        tell_all(occupant, &(struct news){.is_gone = true});
    free_occupant(occupant);
    if (!room->occupant_count)
        free_room(room);
}

void xmpp_room_destroy(struct xmpp_room *room, struct slice reason)
{
    list_each_safe (occupant, &room->occupants, struct xmpp_occupant, in_room) {
        struct buffer out = {0};
        xml_put(&out,
                "<presence type='unavailable' from='%'><x xmlns='" NS_MUC_USER
                "'><item affiliation='none' role='none'/><destroy><reason>%</reason></destroy>" STATUS_SELF
                "</x></presence>",
                occupant->address, reason);
        xmpp_session_send(occupant->session, buffer_slice(&out));
        buffer_free(&out);
        free_occupant(occupant);
    }
    free_room(room);
}

void xmpp_rooms_leave_all(struct xmpp_session *session)
{
    list_each_safe (occupant, &session->occupancies, struct xmpp_occupant, of_session)
        xmpp_occupant_leave(occupant, (struct buffer){0});
}

void xmpp_rooms_disown(struct xmpp_account *account)
{
    list_each_safe (room, &account->owned_rooms, struct xmpp_room, of_owner)
        disown(room);
}
