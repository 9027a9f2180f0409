/* A session is one bound resource of a user. With stream management it may outlive its connection.
 *
 * Sending never ends a session then and there, so whoever sends may be walking any list. */
#pragma once

#include "core/queue/consumer.h"
#include "protocol/xmpp/domain.h"

enum {
    XMPP_SESSIONS_MAX = 256, /* of one user */
    /* How far a client may be behind: past the first, others cannot send it more; past the second it ends. */
    XMPP_BACKLOG_BUSY = 4 * MiB,
    XMPP_BACKLOG_MAX = 16 * MiB,
};

/* A user who has bound a resource since the domain was opened. */
struct xmpp_account {
    struct slice name;
    struct xmpp_domain *domain;
    struct list sessions; /* the one whose presence is the latest is last */
    size_t session_count;
    struct list owned_rooms;
    size_t owned_room_count;

    struct consumer inbox; /* runs while some session takes messages */
    int64_t inbox_opened_at;
    struct timer inbox_timer;
};

/* The state of stream management. The counts wrap. */
struct xmpp_acks {
    bool is_enabled;
    bool is_asking; /* the client owes an answer to <r/> */
    uint32_t received, sent, acknowledged;
    uint32_t sent_when_asked;
    struct list unacknowledged;
    size_t bytes;
    int64_t resume_within; /* milliseconds; 0 if it cannot be resumed */
    struct xmpp_token id;
};

struct xmpp_session {
    struct jid jid;
    struct xmpp_domain *domain;
    struct xmpp_account *account;
    struct link link;
    struct xmpp_connection *xmpp; /* NULL while it waits to be resumed */
    struct client client;         /* its own, so that its rights stay current meanwhile */
    struct timer timer;
    bool is_doomed; /* it ends before the next turn does, and counts as gone */

    bool wants_roster;
    struct slice presence; /* its latest broadcast, without `to`; no data while it is unavailable */
    int priority;
    ARRAY_OF(struct slice) directed; /* the addresses that it has sent a presence of their own */
    struct list occupancies;
    size_t occupancy_count;
    struct xmpp_acks acks;
};

/* NULL if there is none. */
struct xmpp_account *xmpp_account_find(const struct xmpp_domain *domain, struct slice name);
struct xmpp_session *xmpp_session_find(const struct xmpp_domain *domain, struct slice address);

/* With its sessions. */
void xmpp_account_free(struct xmpp_account *account);

/* The first session of the address's user, or NULL. */
struct xmpp_session *xmpp_first_session(const struct xmpp_domain *domain, const struct jid *jid);

#define xmpp_each_session(session, domain, jid)                                                              \
    for (struct xmpp_session *session = xmpp_first_session(domain, jid); session;                            \
         session = list_next(&session->account->sessions, session, struct xmpp_session, link))

/* Replaces the session that has this resource. NULL if the user has too many. */
struct xmpp_session *xmpp_session_bind(struct xmpp_connection *xmpp, struct slice resource,
                                       struct error *error);

/* Moves it to this connection, and ends the one that it had. */
void xmpp_session_attach(struct xmpp_session *session, struct xmpp_connection *xmpp);

/* Its connection has gone. It ends, unless it can be resumed. */
void xmpp_session_detach(struct xmpp_session *session);

/* It does not call into the core, so it may be called from there. */
void xmpp_session_doom(struct xmpp_session *session);

static inline bool xmpp_is_available(const struct xmpp_session *session)
{
    return session->presence.data && !session->is_doomed;
}

/* Whether messages for its user's bare address may go to it. */
static inline bool xmpp_takes_messages(const struct xmpp_session *session)
{
    return xmpp_is_available(session) && session->priority >= 0;
}

/* Sending. None of this calls into the core. */

struct xmpp_parcel {
    struct slice stanza;
    bool lacks_to;     /* the session's address is put in */
    uint64_t position; /* it leaves once this is durable */
    /* What becomes of it with stream management, if it is never acknowledged: */
    struct lease *lease;      /* it goes back to its queue */
    struct xmpp_token ticket; /* it goes to the inbox; see inbox.h */
    bool is_request;          /* its sender is told */
};

bool xmpp_session_is_busy(const struct xmpp_session *session);

void xmpp_session_post(struct xmpp_session *session, const struct xmpp_parcel *parcel);

/* A stanza without `to`, which leaves once all that has been changed so far is durable. */
void xmpp_session_send(struct xmpp_session *session, struct slice stanza);

/* The same for what others cause, which a busy session goes without. */
void xmpp_session_offer(struct xmpp_session *session, struct slice stanza);

/* Offers it to the session that has this full address, or to the available ones of a bare address. */
void xmpp_offer_to(const struct xmpp_domain *domain, const struct jid *to, struct slice stanza);

/* Before what it sent adds so many bytes to the tables, or any to a queue. ERROR_LIMIT under an alarm or for
 * want of room. While the disk is behind, its connection is not read any further. */
bool xmpp_session_may_store(struct xmpp_session *session, size_t bytes, struct error *error);
