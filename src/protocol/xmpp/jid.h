/* Addresses: [local@]domain[/resource]. The first two parts ignore the case of ASCII letters. */
#pragma once

#include "protocol/xmpp/xml.h"

enum { JID_PART_MAX = 1023 };

/* All point into one text. A part that is absent is empty. */
struct jid {
    struct slice full, bare;
    struct slice local, domain, resource;
};

/* For text that is known to be an address in its normal form. */
struct jid jid_split(struct slice text);

/* Makes the normal form, in the document's memory. False if it is no address. */
bool jid_parse(struct xml_document *document, struct slice text, struct jid *jid);

bool jid_is_local_part(struct slice text);
bool jid_is_domain(struct slice text);
bool jid_is_resource(struct slice text);

void jid_fold_case(uint8_t *text, size_t length);
