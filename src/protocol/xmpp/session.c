#include "protocol/xmpp/session.h"

#include "protocol/xmpp/acks.h"
#include "protocol/xmpp/connection.h"
#include "protocol/xmpp/inbox.h"
#include "protocol/xmpp/presence.h"
#include "protocol/xmpp/room.h"

struct xmpp_account *xmpp_account_find(const struct xmpp_domain *domain, struct slice name)
{
    return map_find(&domain->accounts, name, struct xmpp_account, name);
}

static struct xmpp_session *find_even_doomed(const struct xmpp_domain *domain, struct slice address)
{
    return map_find(&domain->sessions, address, struct xmpp_session, jid.full);
}

struct xmpp_session *xmpp_session_find(const struct xmpp_domain *domain, struct slice address)
{
    struct xmpp_session *session = find_even_doomed(domain, address);
    return session && !session->is_doomed ? session : NULL;
}

struct xmpp_session *xmpp_first_session(const struct xmpp_domain *domain, const struct jid *jid)
{
    struct xmpp_account *account = xmpp_account_find(domain, jid->local);
    return account && slice_equal(jid->domain, domain->name)
               ? list_first(&account->sessions, struct xmpp_session, link)
               : NULL;
}

/* Ending */

static void part_from_connection(struct xmpp_session *session, const char *condition, const char *cause)
{
    struct xmpp_connection *xmpp = session->xmpp;
    if (!xmpp)
        return;
    session->xmpp = NULL;
    xmpp->session = NULL;
    xmpp_connection_fail(xmpp, condition, "%s", cause);
}

static void end(struct xmpp_session *session, const char *condition, const char *cause)
{
    struct xmpp_account *account = session->account;
    part_from_connection(session, condition, cause);
    session->is_doomed = true;
    xmpp_presence_end(session);
    xmpp_acks_abandon(session);
    timer_stop(&session->domain->broker->timers, &session->timer);
    map_remove(&session->domain->sessions, &session->jid.full);
    link_remove(&session->link);
    account->session_count--;
    client_close(&session->client);
    slice_free(&session->jid.full);
    free(session);
}

static void on_timer(struct timer *timer)
{
    end(container_of(timer, struct xmpp_session, timer), "resource-constraint",
        "the client is more than 16 MiB behind in reading or acknowledging");
}

void xmpp_session_doom(struct xmpp_session *session)
{
    struct broker *broker = session->domain->broker;
    session->is_doomed = true;
    timer_start(&broker->timers, &session->timer, broker_now(broker), on_timer);
}

void xmpp_session_detach(struct xmpp_session *session)
{
    struct broker *broker = session->domain->broker;
    session->xmpp = NULL;
    if (session->is_doomed || !session->acks.resume_within) {
        on_timer(&session->timer);
        return;
    }
    timer_start(&broker->timers, &session->timer, broker_now(broker) + session->acks.resume_within, on_timer);
    xmpp_inbox_wake(session->account);
}

static void evict(struct client *client, const char *reason)
{
    end(container_of(client, struct xmpp_session, client), "policy-violation", reason);
}

void xmpp_account_free(struct xmpp_account *account)
{
    list_each_safe (session, &account->sessions, struct xmpp_session, link)
        end(session, "system-shutdown", "the account is closed");
    xmpp_rooms_disown(account);
    map_remove(&account->domain->accounts, &account->name);
    slice_free(&account->name);
    free(account);
}

/* Beginning */

static struct xmpp_account *account_of(struct xmpp_domain *domain, struct slice name)
{
    struct xmpp_account *account = xmpp_account_find(domain, name);
    if (account)
        return account;
    account = memory_new(struct xmpp_account);
    account->name = slice_copy(name);
    account->domain = domain;
    list_init(&account->sessions);
    list_init(&account->owned_rooms);
    map_add(&domain->accounts, &account->name);
    return account;
}

/* Sessions that nobody has come back for must not lock their user out. */
static bool make_room(struct xmpp_account *account, struct slice address, struct error *error)
{
    struct xmpp_session *rival = find_even_doomed(account->domain, address);
    if (rival)
        end(rival, "conflict", "another connection has bound this resource");
    list_each_safe (session, &account->sessions, struct xmpp_session, link) {
        if (account->session_count == XMPP_SESSIONS_MAX && !session->xmpp)
            on_timer(&session->timer);
    }
    return account->session_count < XMPP_SESSIONS_MAX ||
           error_set(error, ERROR_LIMIT, "a user may have at most %d resources", XMPP_SESSIONS_MAX);
}

void xmpp_session_attach(struct xmpp_session *session, struct xmpp_connection *xmpp)
{
    part_from_connection(session, "conflict", "another connection has resumed this session");
    timer_stop(&session->domain->broker->timers, &session->timer);
    session->xmpp = xmpp;
    xmpp_connection_establish(xmpp, session);
}

struct xmpp_session *xmpp_session_bind(struct xmpp_connection *xmpp, struct slice resource,
                                       struct error *error)
{
    static const struct client_adapter adapter = {.evict = evict};
    struct xmpp_domain *domain = xmpp->domain;
    struct credentials credentials = {xmpp->client.user, .from_loopback = true};
    struct buffer address = {0};
    buffer_printf(&address, "%.*s@%.*s/%.*s", SLICE_ARGS(credentials.user), SLICE_ARGS(domain->name),
                  SLICE_ARGS(resource));

    struct xmpp_session *session = memory_new(struct xmpp_session);
    session->jid = jid_split(buffer_slice(&address));
    session->domain = domain;
    session->account = account_of(domain, credentials.user);
    client_init(&session->client, domain->broker, &adapter);
    if (!make_room(session->account, session->jid.full, error) ||
        !client_log_in_verified(&session->client, &credentials, error) ||
        !client_enter_vhost(&session->client, SLICE(XMPP_VHOST), error)) {
        client_close(&session->client);
        buffer_free(&address);
        free(session);
        return NULL;
    }
    list_init(&session->occupancies);
    list_init(&session->acks.unacknowledged);
    list_append(&session->account->sessions, &session->link);
    session->account->session_count++;
    map_add(&domain->sessions, &session->jid.full);
    xmpp_session_attach(session, xmpp);
    return session;
}

/* Sending */

static size_t backlog_of(const struct xmpp_session *session)
{
    return max_u64(session->acks.bytes,
                   session->xmpp ? output_unsent(&session->xmpp->connection->output) : 0);
}

bool xmpp_session_is_busy(const struct xmpp_session *session)
{
    return backlog_of(session) > XMPP_BACKLOG_BUSY;
}

void xmpp_session_post(struct xmpp_session *session, const struct xmpp_parcel *parcel)
{
    struct slice stanza = parcel->stanza;
    struct buffer addressed = {0};
    if (parcel->lacks_to) {
        struct slice name = xml_leading_name(stanza);
        buffer_append(&addressed, name);
        xml_put_attribute(&addressed, "to", session->jid.full);
        buffer_append(&addressed, slice_after(stanza, name.length));
        stanza = buffer_slice(&addressed);
    }
    if (likely(session->xmpp))
        xmpp_connection_write(session->xmpp, parcel->position, stanza);
    if (session->acks.is_enabled)
        xmpp_acks_remember(session, parcel, stanza);
    if (parcel->lacks_to)
        buffer_free(&addressed);
    if (unlikely(backlog_of(session) > XMPP_BACKLOG_MAX))
        xmpp_session_doom(session);
}

void xmpp_session_send(struct xmpp_session *session, struct slice stanza)
{
    if (!session->is_doomed)
        xmpp_session_post(session,
                          &(struct xmpp_parcel){stanza, .lacks_to = true,
                                                .position = broker_barrier(session->domain->broker)});
}

void xmpp_session_offer(struct xmpp_session *session, struct slice stanza)
{
    if (!xmpp_session_is_busy(session))
        xmpp_session_send(session, stanza);
}

void xmpp_offer_to(const struct xmpp_domain *domain, const struct jid *to, struct slice stanza)
{
    xmpp_each_session (session, domain, to) {
        if (to->resource.length ? slice_equal(to->resource, session->jid.resource)
                                : xmpp_is_available(session))
            xmpp_session_offer(session, stanza);
    }
}

bool xmpp_session_may_store(struct xmpp_session *session, size_t bytes, struct error *error)
{
    struct broker *broker = session->domain->broker;
    const char *alarm = client_alarm(&session->client);
    if (alarm)
        return error_set(error, ERROR_LIMIT, "nothing can be stored for now: %s", alarm);
    if (log_congested(&broker->store.log))
        hold_slow_down(&session->xmpp->hold);
    return !bytes || table_check_room(broker, bytes, error);
}
