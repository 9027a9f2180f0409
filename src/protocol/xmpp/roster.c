#include "protocol/xmpp/roster.h"

#include "protocol/xmpp/subscription.h"

unsigned xmpp_contact_state(struct xmpp_domain *domain, const struct jid *user, struct slice contact)
{
    struct slice value = shelf_get(&domain->contacts, user->local, contact);
    return value.length ? value.data[0] : 0;
}

unsigned xmpp_entry_state(const struct xmpp_domain *domain, const struct shelf_entry *entry)
{
    return shelf_value(&domain->contacts, entry).data[0];
}

/* A value that is empty stands for a contact that has been removed. */
static void put_item(struct buffer *out, struct slice contact, struct slice value)
{
    static const char *const subscriptions[] = {"none", "to", "from", "both"};
    if (!value.length) {
        xml_put(out, "<item jid='%' subscription='remove'/>", contact);
        return;
    }
    unsigned state = value.data[0];
    xml_put(out, "<item jid='%' subscription='%'", contact,
            slice_of_string(subscriptions[state & (XMPP_CONTACT_TO | XMPP_CONTACT_FROM)]));
    if (state & XMPP_CONTACT_ASKED)
        xml_put(out, " ask='subscribe'");
    buffer_append(out, slice_after(value, 1));
    xml_put(out, "</item>");
}

static void push(struct xmpp_domain *domain, const struct jid *user, struct slice contact)
{
    struct xmpp_token id = xmpp_serial_token(domain);
    struct buffer out = {0};
    xml_put(&out, "<iq type='set' id='push-%'><query xmlns='" NS_ROSTER "'>", slice_of_string(id.text));
    put_item(&out, contact, shelf_get(&domain->contacts, user->local, contact));
    xml_put(&out, "</query></iq>");
    xmpp_each_session (session, domain, user) {
        if (session->wants_roster)
            xmpp_session_send(session, buffer_slice(&out));
    }
    buffer_free(&out);
}

static void store(struct xmpp_domain *domain, const struct jid *user, struct slice contact, unsigned state,
                  struct slice details)
{
    struct buffer value = {0};
    buffer_u8(&value, (uint8_t)state);
    buffer_append(&value, details);
    shelf_put(&domain->contacts, user->local, contact, buffer_slice(&value));
    buffer_free(&value);
    push(domain, user, contact);
}

void xmpp_contact_change(struct xmpp_domain *domain, const struct jid *user, struct slice contact,
                         unsigned added, unsigned removed)
{
    struct slice value = shelf_get(&domain->contacts, user->local, contact);
    unsigned old = value.length ? value.data[0] : 0;
    unsigned state = (old | added) & ~removed;
    if (state != old)
        store(domain, user, contact, state, value.length ? slice_after(value, 1) : SLICE(">"));
}

bool xmpp_roster_check_room(const struct xmpp_stanza *stanza, struct slice contact, size_t bytes)
{
    struct shelf *contacts = &stanza->domain->contacts;
    struct slice user = stanza->sender->jid.local;
    struct error error;
    if (shelf_count(contacts, user) >= XMPP_CONTACTS_MAX && !shelf_get(contacts, user, contact).data)
        error_format(&error, ERROR_LIMIT, "a roster may have at most %d contacts", XMPP_CONTACTS_MAX);
    else if (xmpp_session_may_store(stanza->sender, user.length + contact.length + bytes, &error))
        return true;
    xmpp_refuse_for(stanza, &error);
    return false;
}

void xmpp_roster_get(const struct xmpp_stanza *request, UNUSED const struct xml_element *query)
{
    struct shelf *contacts = &request->domain->contacts;
    struct buffer out = {0};
    xml_put(&out, "<query xmlns='" NS_ROSTER "'>");
    shelf_each (entry, contacts, request->sender->jid.local)
        put_item(&out, entry->name, shelf_value(contacts, entry));
    xml_put(&out, "</query>");
    request->sender->wants_roster = true;
    xmpp_reply(request, &out);
}

static bool is_repeated(const struct xml_element *group)
{
    for (const struct xml_element *other = group->parent->children; other != group; other = other->next) {
        if (xml_is(other, NS_ROSTER, "group") && slice_equal(other->text, group->text))
            return true;
    }
    return false;
}

/* False if it has refused the request. */
static bool read_details(const struct xmpp_stanza *request, const struct xml_element *item,
                         struct buffer *out)
{
    if (item->outer.length > XMPP_CONTACT_BYTES_MAX) {
        xmpp_refuse(request, XMPP_NOT_ACCEPTABLE, "a roster item may have at most %d bytes",
                    XMPP_CONTACT_BYTES_MAX);
        return false;
    }
    xml_put_attribute(out, "name", xml_attribute(item, "name"));
    xml_put(out, ">");
    xml_each (group, item) {
        if (!xml_is(group, NS_ROSTER, "group"))
            continue;
        if (!group->text.length || is_repeated(group)) {
            xmpp_refuse(request, group->text.length ? XMPP_BAD_REQUEST : XMPP_NOT_ACCEPTABLE,
                        "each group needs a name of its own");
            return false;
        }
        xml_put(out, "<group>%</group>", group->text);
    }
    return true;
}

static void update(const struct xmpp_stanza *request, const struct xml_element *item, struct slice contact)
{
    const struct jid *user = &request->sender->jid;
    struct buffer details = {0};
    if (read_details(request, item, &details) && xmpp_roster_check_room(request, contact, details.length)) {
        store(request->domain, user, contact, xmpp_contact_state(request->domain, user, contact),
              buffer_slice(&details));
        xmpp_reply(request, NULL);
    }
    buffer_free(&details);
}

static void remove_contact(const struct xmpp_stanza *request, const struct jid *contact)
{
    struct xmpp_domain *domain = request->domain;
    struct jid user = jid_split(request->sender->jid.bare);
    if (!shelf_delete(&domain->contacts, user.local, contact->full)) {
        xmpp_refuse(request, XMPP_ITEM_NOT_FOUND, "that contact is not in the roster");
        return;
    }
    xmpp_subscriptions_sever(domain, &user, contact);
    push(domain, &user, contact->full);
    xmpp_reply(request, NULL);
}

void xmpp_roster_set(const struct xmpp_stanza *request, const struct xml_element *query)
{
    const struct xml_element *item = query->children;
    struct jid contact;
    if (!item || item->next || !xml_is(item, NS_ROSTER, "item"))
        xmpp_refuse(request, XMPP_BAD_REQUEST, "a roster set must have exactly one item");
    else if (!jid_parse(request->document, xml_attribute(item, "jid"), &contact) || contact.resource.length)
        xmpp_refuse(request, XMPP_BAD_REQUEST, "the jid of an item must be a bare address");
    else if (slice_is(xml_attribute(item, "subscription"), "remove"))
        remove_contact(request, &contact);
    else
        update(request, item, contact.full);
}
