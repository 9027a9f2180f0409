/* A stanza that a session has sent: passing it on, and answering it. */
#pragma once

#include "protocol/xmpp/session.h"

/* It lasts while it is being handled. */
struct xmpp_stanza {
    struct xmpp_domain *domain;
    struct xmpp_session *sender;
    struct xml_document *document;
    const struct xml_element *element;
    struct slice type;
    struct jid to; /* the sender's own bare address, unless it `has_to` */
    bool has_to;
};

enum xmpp_condition {
    XMPP_BAD_REQUEST,
    XMPP_CONFLICT,
    XMPP_FEATURE_NOT_IMPLEMENTED,
    XMPP_FORBIDDEN,
    XMPP_INTERNAL_SERVER_ERROR,
    XMPP_ITEM_NOT_FOUND,
    XMPP_JID_MALFORMED,
    XMPP_NOT_ACCEPTABLE,
    XMPP_POLICY_VIOLATION,
    XMPP_REMOTE_SERVER_NOT_FOUND,
    XMPP_RESOURCE_CONSTRAINT,
    XMPP_SERVICE_UNAVAILABLE,
    /* With a second condition, from publish-subscribe. */
    XMPP_INVALID_JID,
    XMPP_INVALID_PAYLOAD,
    XMPP_NOT_SUBSCRIBED,
};

/* Appends the stanza's start tag with these addresses in place of its own. One with no data is left out. */
void xmpp_put_start(struct buffer *out, const struct xml_element *stanza, struct slice from, struct slice to);

/* The same with all the rest of it. It always has an end tag. */
void xmpp_put_stanza(struct buffer *out, const struct xml_element *stanza, struct slice from,
                     struct slice to);

/* Appends a message that has an end tag, with a note that `from` has had it since `time`. */
void xmpp_put_delayed(struct buffer *out, struct slice message, struct slice from, int64_t time);

/* The stanza as its recipient is to get it. Valid until the next call. */
struct slice xmpp_forwarded(const struct xmpp_stanza *stanza);

/* Appends the error that answers a stanza, without `to`. */
void xmpp_put_refusal(struct buffer *out, const struct xml_element *stanza, struct slice from,
                      enum xmpp_condition condition, const char *cause);

/* Answers with an error, unless the stanza is itself an answer. */
void xmpp_refuse(const struct xmpp_stanza *stanza, enum xmpp_condition condition, const char *format, ...)
    PRINTF_LIKE(3);

/* The same for one of the core's errors. */
void xmpp_refuse_for(const struct xmpp_stanza *stanza, const struct error *error);

/* Whether the session has room for what the stanza brings. If not, the stanza is refused. */
bool xmpp_check_room(const struct xmpp_stanza *stanza, const struct xmpp_session *recipient);

/* Answers a request with a result that holds `contents`, and frees that. It may be NULL. */
void xmpp_reply(const struct xmpp_stanza *request, struct buffer *contents);

/* Whether a data form, which may be NULL, has any field but its type. */
bool xmpp_form_sets_something(const struct xml_element *form);
