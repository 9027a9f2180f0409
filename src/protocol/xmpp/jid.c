#include "protocol/xmpp/jid.h"

struct jid jid_split(struct slice text)
{
    struct jid jid = {.full = text, .resource = text};
    slice_cut(&jid.resource, '/', &jid.bare);
    jid.domain = jid.bare;
    if (jid.bare.length && memchr(jid.bare.data, '@', jid.bare.length))
        slice_cut(&jid.domain, '@', &jid.local);
    return jid;
}

static bool is_part(struct slice text, const char *forbidden)
{
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] < ' ' || text.data[i] == 0x7F || strchr(forbidden, text.data[i]))
            return false;
    }
    return text.length && text.length <= JID_PART_MAX;
}

bool jid_is_local_part(struct slice text)
{
    return is_part(text, " \"&'/:<>@");
}

bool jid_is_domain(struct slice text)
{
    return is_part(text, " \"&'/<>@");
}

bool jid_is_resource(struct slice text)
{
    return is_part(text, "");
}

void jid_fold_case(uint8_t *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        text[i] += text[i] >= 'A' && text[i] <= 'Z' ? 'a' - 'A' : 0;
}

bool jid_parse(struct xml_document *document, struct slice text, struct jid *jid)
{
    struct jid given = jid_split(text);
    struct slice tail = slice_after(text, given.bare.length);
    bool has_local = given.domain.length < given.bare.length;
    if (given.domain.length && given.domain.data[given.domain.length - 1] == '.') {
        given.domain.length--;
        given.bare.length--;
    }
    if ((has_local && !jid_is_local_part(given.local)) || !jid_is_domain(given.domain) ||
        (tail.length && !jid_is_resource(given.resource)))
        return false;
    uint8_t *normal = xml_document_alloc(document, text.length);
    slice_put(slice_put(normal, given.bare), tail);
    jid_fold_case(normal, given.bare.length);
    *jid = jid_split(slice_of(normal, given.bare.length + tail.length));
    return true;
}
