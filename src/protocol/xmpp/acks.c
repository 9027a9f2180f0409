#include "protocol/xmpp/acks.h"

#include <inttypes.h>

#include "protocol/xmpp/inbox.h"
#include "protocol/xmpp/stanza.h"

enum { RESUME_SECONDS_MAX = 300 };

struct unacknowledged {
    struct link link;
    struct xmpp_parcel parcel;
    uint8_t bytes[];
};

/* One question is out at a time, and none is repeated for the same stanzas. */
static void ask(struct xmpp_session *session)
{
    struct xmpp_acks *acks = &session->acks;
    if (!session->xmpp || acks->is_asking || acks->sent == acks->acknowledged ||
        acks->sent == acks->sent_when_asked)
        return;
    acks->is_asking = true;
    acks->sent_when_asked = acks->sent;
    xmpp_connection_write(session->xmpp, 0, SLICE("<r xmlns='" NS_ACKS "'/>"));
}

void xmpp_acks_remember(struct xmpp_session *session, const struct xmpp_parcel *parcel, struct slice stanza)
{
    struct unacknowledged *kept = memory_alloc(sizeof *kept + stanza.length);
    *kept = (struct unacknowledged){.parcel = *parcel};
    kept->parcel.stanza = slice_of(kept->bytes, stanza.length);
    slice_put(kept->bytes, stanza);
    list_append(&session->acks.unacknowledged, &kept->link);
    session->acks.bytes += sizeof *kept + stanza.length;
    session->acks.sent++;
    ask(session);
}

static struct unacknowledged *take_oldest(struct xmpp_acks *acks)
{
    struct unacknowledged *kept = list_pop(&acks->unacknowledged, struct unacknowledged, link);
    if (kept)
        acks->bytes -= sizeof *kept + kept->parcel.stanza.length;
    return kept;
}

static void refuse_request(struct xmpp_session *session, struct slice text)
{
    struct xml_document document;
    struct xml_fault fault;
    xml_document_init(&document);
    const struct xml_element *request = xml_parse(session->domain->parser, &document, text, &fault);
    if (request) {
        struct jid asker = jid_split(xml_attribute(request, "from"));
        struct buffer out = {0};
        xmpp_put_refusal(&out, request, session->jid.full, XMPP_SERVICE_UNAVAILABLE, "the resource has gone");
        xmpp_offer_to(session->domain, &asker, buffer_slice(&out));
        buffer_free(&out);
    }
    xml_document_free(&document);
}

void xmpp_acks_abandon(struct xmpp_session *session)
{
    for (struct unacknowledged *kept; (kept = take_oldest(&session->acks));) {
        const struct xmpp_parcel *parcel = &kept->parcel;
        if (parcel->lease)
            lease_settle(parcel->lease, OUTCOME_UNTRIED);
        else if (*parcel->ticket.text)
            xmpp_inbox_take_back(session->account, &parcel->ticket);
        else if (parcel->is_request)
            refuse_request(session, parcel->stanza);
        free(kept);
    }
}

/* False if it has ended the stream. */
static bool take_count(struct xmpp_connection *xmpp, struct xmpp_session *session,
                       const struct xml_element *element)
{
    struct xmpp_acks *acks = &session->acks;
    int64_t handled;
    if (!xml_number(element, "h", UINT32_MAX, &handled)) {
        xmpp_connection_fail(xmpp, "bad-format", "h must be a number from 0 to %" PRIu32, UINT32_MAX);
        return false;
    }
    if ((uint32_t)handled - acks->acknowledged > acks->sent - acks->acknowledged) {
        xmpp_connection_fail(xmpp, "undefined-condition",
                             "h is %" PRId64 ", but must be from %" PRIu32 " to %" PRIu32, handled,
                             acks->acknowledged, acks->sent);
        return false;
    }
    for (; acks->acknowledged != handled; acks->acknowledged++) {
        struct unacknowledged *kept = take_oldest(acks);
        if (kept->parcel.lease)
            lease_settle(kept->parcel.lease, OUTCOME_ACK);
        else if (*kept->parcel.ticket.text)
            xmpp_inbox_discharge(session->account, &kept->parcel.ticket);
        free(kept);
    }
    acks->is_asking = false;
    xmpp_inbox_wake(session->account);
    return true;
}

/* The count promises all that those stanzas have stored. */
static void send_count(struct xmpp_connection *xmpp, const char *name, struct slice previous_id)
{
    struct buffer out = {0};
    buffer_printf(&out, "<%s xmlns='" NS_ACKS "' h='%" PRIu32 "'", name, xmpp->session->acks.received);
    xml_put_attribute(&out, "previd", previous_id);
    xml_put(&out, "/>");
    xmpp_connection_flush(xmpp, broker_barrier(xmpp->domain->broker), &out);
}

static void send_failure(struct xmpp_connection *xmpp, struct slice condition)
{
    struct buffer out = {0};
    xml_put(&out, "<failed xmlns='" NS_ACKS "'><% xmlns='" NS_STANZA_ERRORS "'/></failed>", condition);
    xmpp_connection_flush(xmpp, 0, &out);
}

static void enable(struct xmpp_connection *xmpp, const struct xml_element *request)
{
    struct xmpp_acks *acks = &xmpp->session->acks;
    struct slice resume = xml_attribute(request, "resume");
    struct buffer out = {0};
    acks->is_enabled = true;
    acks->received = 0;
    xml_put(&out, "<enabled xmlns='" NS_ACKS "'");
    if (slice_is(resume, "true") || slice_is(resume, "1")) {
        int64_t seconds;
        if (!xml_number(request, "max", RESUME_SECONDS_MAX, &seconds) || !seconds)
            seconds = RESUME_SECONDS_MAX;
        acks->resume_within = seconds * 1000;
        acks->id = xmpp_random_token(xmpp->domain);
        buffer_printf(&out, " resume='true' id='%s' max='%" PRId64 "'", acks->id.text, seconds);
    }
    xml_put(&out, "/>");
    xmpp_connection_flush(xmpp, 0, &out);
}

static struct xmpp_session *find_resumable(const struct xmpp_connection *xmpp, struct slice id)
{
    const struct xmpp_account *account = xmpp_account_find(xmpp->domain, xmpp->client.user);
    if (!account)
        return NULL;
    list_each (session, &account->sessions, struct xmpp_session, link) {
        if (session->acks.resume_within && !session->is_doomed && slice_is(id, session->acks.id.text))
            return session;
    }
    return NULL;
}

static void resume(struct xmpp_connection *xmpp, const struct xml_element *request)
{
    struct slice id = xml_attribute(request, "previd");
    struct xmpp_session *session = find_resumable(xmpp, id);
    if (!session) {
        send_failure(xmpp, SLICE("item-not-found"));
        return;
    }
    if (!take_count(xmpp, session, request))
        return;
    xmpp_session_attach(session, xmpp);
    send_count(xmpp, "resumed", id);
    list_each (kept, &session->acks.unacknowledged, struct unacknowledged, link)
        xmpp_connection_write(xmpp, kept->parcel.position, kept->parcel.stanza);
    session->acks.sent_when_asked = session->acks.acknowledged;
    ask(session);
}

void xmpp_acks_handle(struct xmpp_connection *xmpp, const struct xml_element *element)
{
    struct xmpp_session *session = xmpp->session;
    struct slice name = element->name;
    bool is_enabled = session && session->acks.is_enabled;
    if (is_enabled && slice_is(name, "r")) {
        send_count(xmpp, "a", (struct slice){0});
    } else if (is_enabled && slice_is(name, "a")) {
        if (take_count(xmpp, session, element))
            ask(session);
    } else if (session && !is_enabled && slice_is(name, "enable")) {
        enable(xmpp, element);
    } else if (!session && slice_is(name, "resume")) {
        resume(xmpp, element);
    } else {
        send_failure(xmpp, SLICE("unexpected-request"));
    }
}
