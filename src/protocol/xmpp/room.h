/* A room of group chat (XEP-0045), and what it tells its occupants. It is open to all users, shows their
 * addresses only to its owner, and ends when the last occupant leaves. */
#pragma once

#include "protocol/xmpp/session.h"

enum {
    XMPP_OWNED_ROOMS_MAX = 100, /* of one user */
    XMPP_OCCUPANCIES_MAX = 250, /* of one session */
    XMPP_OCCUPANTS_MAX = 1000,
    XMPP_HISTORY_KEPT = 20,
    XMPP_HISTORY_BYTES_KEPT = 256 * KiB,
};

struct xmpp_room {
    struct slice address;
    struct xmpp_domain *domain;
    struct xmpp_account *owner; /* NULL once that user is deleted */
    struct link of_owner;
    struct list occupants;
    size_t occupant_count;
    struct list history;
    size_t history_count, history_bytes;
    struct buffer subject; /* the message that set it, if any did */
};

/* Several sessions of one user may share a nickname. */
struct xmpp_occupant {
    struct slice address; /* the room's, with the nickname */
    struct xmpp_room *room;
    struct xmpp_session *session;
    struct link in_room, of_session;
    struct buffer details; /* the children of its presence */
};

struct xmpp_history_wish {
    int64_t count, bytes, since;
};

struct xmpp_room *xmpp_room_find(const struct xmpp_domain *domain, struct slice address);

/* NULL if there is none. So is any occupant of a room that is NULL. */
struct xmpp_occupant *xmpp_occupant_of(const struct xmpp_room *room, const struct xmpp_session *session);
struct xmpp_occupant *xmpp_occupant_at(const struct xmpp_room *room, struct slice address);

/* Creates the room if need be. It takes `details`, as the next two calls do. */
void xmpp_room_enter(struct xmpp_session *session, const struct jid *address, struct buffer details,
                     const struct xmpp_history_wish *wish);

/* A new presence, perhaps under a new nickname. With a `wish`, it is told all again that a newcomer is. */
void xmpp_occupant_change(struct xmpp_occupant *occupant, struct slice address, struct buffer details,
                          const struct xmpp_history_wish *wish);

/* Frees the occupant, and the room with its last. */
void xmpp_occupant_leave(struct xmpp_occupant *occupant, struct buffer details);

/* `message` has an end tag and no `to`. */
void xmpp_room_broadcast(const struct xmpp_room *room, struct slice message);
void xmpp_room_remember(struct xmpp_room *room, struct slice message);

void xmpp_room_destroy(struct xmpp_room *room, struct slice reason);

void xmpp_rooms_leave_all(struct xmpp_session *session);
void xmpp_rooms_disown(struct xmpp_account *account);
