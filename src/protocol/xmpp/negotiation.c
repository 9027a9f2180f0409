#include "protocol/xmpp/negotiation.h"

#include "protocol/xmpp/sasl.h"
#include "protocol/xmpp/stanza.h"

void xmpp_check_declaration(struct xmpp_connection *xmpp, struct slice declaration)
{
    struct slice copy = slice_copy(declaration);
    const char *encoding = strstr(slice_chars(copy), "encoding");
    if (encoding && !strcasestr(encoding, "utf-8"))
        xmpp_connection_fail(xmpp, "unsupported-encoding", "a stream must be in UTF-8");
    slice_free(&copy);
}

void xmpp_answer_header(struct xmpp_connection *xmpp, struct buffer *out)
{
    if (xmpp->has_answered_header)
        return;
    xmpp->has_answered_header = true;
    struct xmpp_token id = xmpp_random_token(xmpp->domain);
    xml_put(out,
            "<?xml version='1.0'?><stream:stream xmlns='" NS_CLIENT "' xmlns:stream='" NS_STREAM
            "' from='%' id='%' version='1.0' xml:lang='en'>",
            xmpp->domain->name, slice_of_string(id.text));
}

static bool offers_tls(const struct xmpp_connection *xmpp)
{
    return xmpp->service->tls && !connection_is_tls(xmpp->connection) && !xmpp_is_logged_in(xmpp);
}

static void send_features(struct xmpp_connection *xmpp)
{
    struct buffer out = {0};
    xmpp_answer_header(xmpp, &out);
    xml_put(&out, "<stream:features>");
    if (offers_tls(xmpp))
        xml_put(&out, xmpp_is_private(xmpp) ? "<starttls xmlns='" NS_TLS "'/>"
                                            : "<starttls xmlns='" NS_TLS "'><required/></starttls>");
    if (xmpp_is_logged_in(xmpp))
        xml_put(&out, "<bind xmlns='" NS_BIND "'/><session xmlns='" NS_SESSION "'><optional/></session>"
                      "<sm xmlns='" NS_ACKS "'/>");
    else if (xmpp_is_private(xmpp))
        xmpp_sasl_offer(xmpp, &out);
    xml_put(&out, "</stream:features>");
    xmpp_connection_flush(xmpp, 0, &out);
}

static bool is_for_clients(const struct xml_element *header)
{
    struct xml_raw_attribute attribute;
    for (struct slice rest = xml_raw_attributes(header); xml_next_raw_attribute(&rest, &attribute);) {
        if (slice_is(attribute.name, "xmlns") && !slice_is(attribute.value, NS_STREAM))
            return slice_is(attribute.value, NS_CLIENT);
    }
    return true;
}

static bool has_usable_version(const struct xml_element *header)
{
    struct slice version = xml_attribute(header, "version");
    struct slice major;
    int64_t number;
    return slice_cut(&version, '.', &major) && slice_to_integer(major, &number) && number >= 1;
}

void xmpp_open_stream(struct xmpp_connection *xmpp, struct xml_document *document,
                      const struct xml_element *header)
{
    struct slice name = xmpp->domain->name;
    struct slice to = xml_attribute(header, "to");
    struct jid jid;
    if (!xml_is(header, NS_STREAM, "stream") || !is_for_clients(header))
        xmpp_connection_fail(xmpp, "invalid-namespace", "this port is for streams of " NS_CLIENT);
    else if (to.data && !(jid_parse(document, to, &jid) && slice_equal(jid.full, name)))
        xmpp_connection_fail(xmpp, "host-unknown", "the domain is '%.*s' (see --xmpp-domain), not '%.*s'",
                             SLICE_ARGS(name), SLICE_ARGS(to));
    else if (!has_usable_version(header))
        xmpp_connection_fail(xmpp, "unsupported-version", "the stream's version must be 1.0");
    else if (!xmpp_is_private(xmpp) && !offers_tls(xmpp))
        xmpp_connection_fail(
            xmpp, "policy-violation",
            "clients on other machines need TLS, and there is no certificate; see --tls-cert");
    else
        send_features(xmpp);
}

void xmpp_start_tls(struct xmpp_connection *xmpp)
{
    if (!offers_tls(xmpp)) {
        connection_explain(xmpp->connection, "it asked for STARTTLS, which was not offered");
        xmpp_connection_write(xmpp, 0, SLICE("<failure xmlns='" NS_TLS "'/></stream:stream>"));
        connection_close(xmpp->connection);
        return;
    }
    xmpp_connection_write(xmpp, 0, SLICE("<proceed xmlns='" NS_TLS "'/>"));
    connection_start_tls(xmpp->connection, xmpp->service->tls);
    xmpp->discards_input = true;
    xmpp_sasl_discard(xmpp);
    xmpp_connection_restart(xmpp);
}

void xmpp_bind(struct xmpp_connection *xmpp, const struct xml_element *stanza)
{
    const struct xml_element *request = xml_child(stanza, NS_BIND, "bind");
    if (!xmpp_is_logged_in(xmpp) || !request || !slice_is(stanza->name, "iq") ||
        !slice_is(xml_attribute(stanza, "type"), "set")) {
        xmpp_connection_fail(xmpp, "not-authorized", "log in and bind a resource before sending stanzas");
        return;
    }
    const struct xml_element *wish = xml_child(request, NS_BIND, "resource");
    struct xmpp_token token = xmpp_random_token(xmpp->domain);
    struct slice resource = wish && wish->text.length ? wish->text : slice_of_string(token.text);
    struct buffer out = {0};
    struct error error;
    if (!jid_is_resource(resource)) {
        xmpp_put_refusal(&out, stanza, (struct slice){0}, XMPP_BAD_REQUEST,
                         "a resource may have at most 1023 bytes, and no control characters");
    } else if (!xmpp_session_bind(xmpp, resource, &error)) {
        xmpp_put_refusal(&out, stanza, (struct slice){0}, XMPP_RESOURCE_CONSTRAINT, error.text);
    } else {
        xml_put(&out, "<iq type='result' id='%'><bind xmlns='" NS_BIND "'><jid>%</jid></bind></iq>",
                xml_attribute(stanza, "id"), xmpp->session->jid.full);
    }
    xmpp_connection_flush(xmpp, 0, &out);
}
