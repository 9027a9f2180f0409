#include "protocol/xmpp/stanza.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

/* Passing on */

void xmpp_put_start(struct buffer *out, const struct xml_element *stanza, struct slice from, struct slice to)
{
    buffer_u8(out, '<');
    buffer_append(out, stanza->name);
    xml_put_attribute(out, "from", from);
    xml_put_attribute(out, "to", to);
    struct xml_raw_attribute attribute;
    for (struct slice rest = xml_raw_attributes(stanza); xml_next_raw_attribute(&rest, &attribute);) {
        if (!slice_is(attribute.name, "from") && !slice_is(attribute.name, "to"))
            buffer_append(out, attribute.whole);
    }
    buffer_u8(out, '>');
}

void xmpp_put_stanza(struct buffer *out, const struct xml_element *stanza, struct slice from, struct slice to)
{
    xmpp_put_start(out, stanza, from, to);
    buffer_append(out, stanza->inner);
    xml_put(out, "</%>", stanza->name);
}

void xmpp_put_delayed(struct buffer *out, struct slice message, struct slice from, int64_t time)
{
    char stamp[32];
    struct tm parts;
    size_t length =
        strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&(time_t){time / 1000}, &parts));
    buffer_append(out, slice_of(message.data, message.length - strlen("</message>")));
    xml_put(out, "<delay xmlns='" NS_DELAY "' from='%' stamp='%'/></message>", from, slice_of(stamp, length));
}

struct slice xmpp_forwarded(const struct xmpp_stanza *stanza)
{
    struct buffer *out = &stanza->domain->forwarded;
    out->length = 0;
    xmpp_put_stanza(out, stanza->element, stanza->sender->jid.full, stanza->to.full);
    return buffer_slice(out);
}

/* Answering */

static const struct {
    const char *type, *name, *detail;
} conditions[] = {
    [XMPP_BAD_REQUEST] = {"modify", "bad-request", NULL},
    [XMPP_CONFLICT] = {"cancel", "conflict", NULL},
    [XMPP_FEATURE_NOT_IMPLEMENTED] = {"cancel", "feature-not-implemented", NULL},
    [XMPP_FORBIDDEN] = {"auth", "forbidden", NULL},
    [XMPP_INTERNAL_SERVER_ERROR] = {"cancel", "internal-server-error", NULL},
    [XMPP_ITEM_NOT_FOUND] = {"cancel", "item-not-found", NULL},
    [XMPP_JID_MALFORMED] = {"modify", "jid-malformed", NULL},
    [XMPP_NOT_ACCEPTABLE] = {"modify", "not-acceptable", NULL},
    [XMPP_POLICY_VIOLATION] = {"modify", "policy-violation", NULL},
    [XMPP_REMOTE_SERVER_NOT_FOUND] = {"cancel", "remote-server-not-found", NULL},
    [XMPP_RESOURCE_CONSTRAINT] = {"wait", "resource-constraint", NULL},
    [XMPP_SERVICE_UNAVAILABLE] = {"cancel", "service-unavailable", NULL},
    [XMPP_INVALID_JID] = {"modify", "bad-request", "invalid-jid"},
    [XMPP_INVALID_PAYLOAD] = {"modify", "bad-request", "invalid-payload"},
    [XMPP_NOT_SUBSCRIBED] = {"cancel", "unexpected-request", "not-subscribed"},
};

static void begin_answer(struct buffer *out, const struct xml_element *stanza, struct slice type,
                         struct slice from)
{
    xml_put(out, "<% type='%'", stanza->name, type);
    xml_put_attribute(out, "id", xml_attribute(stanza, "id"));
    xml_put_attribute(out, "from", from);
    xml_put(out, ">");
}

void xmpp_put_refusal(struct buffer *out, const struct xml_element *stanza, struct slice from,
                      enum xmpp_condition condition, const char *cause)
{
    begin_answer(out, stanza, SLICE("error"), from);
    /* Clients tell by this that it is their entering a room that has failed. */
    if (xml_child(stanza, NS_MUC, "x"))
        xml_put(out, "<x xmlns='" NS_MUC "'/>");
    xml_put(out,
            "<error type='%'><% xmlns='" NS_STANZA_ERRORS "'/><text xmlns='" NS_STANZA_ERRORS "'>%</text>",
            slice_of_string(conditions[condition].type), slice_of_string(conditions[condition].name),
            slice_of_string(cause));
    if (conditions[condition].detail)
        xml_put(out, "<% xmlns='" NS_PUBSUB_ERRORS "'/>", slice_of_string(conditions[condition].detail));
    xml_put(out, "</error></%>", stanza->name);
}

static struct slice answerer(const struct xmpp_stanza *stanza)
{
    return stanza->has_to ? stanza->to.full : (struct slice){0};
}

void xmpp_refuse(const struct xmpp_stanza *stanza, enum xmpp_condition condition, const char *format, ...)
{
    if (slice_is(stanza->type, "error") ||
        (slice_is(stanza->type, "result") && slice_is(stanza->element->name, "iq")))
        return;
    char cause[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    struct buffer out = {0};
    xmpp_put_refusal(&out, stanza->element, answerer(stanza), condition, cause);
    xmpp_session_send(stanza->sender, buffer_slice(&out));
    buffer_free(&out);
}

static enum xmpp_condition condition_of(enum error_kind kind)
{
    switch (kind) {
    case ERROR_INVALID:
        return XMPP_NOT_ACCEPTABLE;
    case ERROR_CONFLICT:
    case ERROR_LOCKED:
        return XMPP_CONFLICT;
    case ERROR_NOT_FOUND:
        return XMPP_ITEM_NOT_FOUND;
    case ERROR_DENIED:
        return XMPP_FORBIDDEN;
    case ERROR_LIMIT:
    case ERROR_DISK_FULL:
        return XMPP_RESOURCE_CONSTRAINT;
    default:
        return XMPP_INTERNAL_SERVER_ERROR;
    }
}

void xmpp_refuse_for(const struct xmpp_stanza *stanza, const struct error *error)
{
    xmpp_refuse(stanza, condition_of(error->kind), "%s", error->text);
}

bool xmpp_check_room(const struct xmpp_stanza *stanza, const struct xmpp_session *recipient)
{
    if (likely(!xmpp_session_is_busy(recipient)))
        return true;
    xmpp_refuse(stanza, XMPP_RESOURCE_CONSTRAINT, "the recipient is too far behind; send it again later");
    return false;
}

void xmpp_reply(const struct xmpp_stanza *request, struct buffer *contents)
{
    struct buffer out = {0};
    begin_answer(&out, request->element, SLICE("result"), answerer(request));
    if (contents) {
        buffer_append(&out, buffer_slice(contents));
        buffer_free(contents);
    }
    xml_put(&out, "</iq>");
    xmpp_session_send(request->sender, buffer_slice(&out));
    buffer_free(&out);
}

bool xmpp_form_sets_something(const struct xml_element *form)
{
    for (const struct xml_element *field = form ? form->children : NULL; field; field = field->next) {
        if (xml_is(field, NS_FORMS, "field") && !slice_is(xml_attribute(field, "var"), "FORM_TYPE"))
            return true;
    }
    return false;
}
