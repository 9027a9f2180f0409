/* A user's inbox is the queue "xmpp.USER". Offline messages wait there, and other protocols publish there.
 *
 * A message for a session that is there passes the queue by. If that session acknowledges what it gets, the
 * message is insured until it has: a copy is on the shelf `in_flight`, and goes to the inbox if the session
 * or the broker ends first.
 *
 *     group: the user    name: a ticket    value: a varint for when it came, and the stanza */
#pragma once

#include "protocol/xmpp/session.h"

enum { XMPP_INBOX_LENGTH_MAX = 10000, XMPP_INBOX_BYTES_MAX = 16 * MiB, XMPP_IN_FLIGHT_MAX = 16 * MiB };

/* `message` is a stanza with an end tag. */
bool xmpp_inbox_store(struct xmpp_session *sender, struct slice user, struct slice message,
                      struct error *error);

/* After a change of presence: starts or stops reading the inbox. */
void xmpp_inbox_review(struct xmpp_account *account);

/* One of the account's sessions may have room again. */
void xmpp_inbox_wake(struct xmpp_account *account);

/* The session that the inbox is delivered to, or NULL. */
struct xmpp_session *xmpp_inbox_reader(const struct xmpp_account *account);

/* Whether it is being read and has messages left, which later ones must not overtake. */
bool xmpp_inbox_is_draining(const struct xmpp_account *account);

/* Gives the parcel a ticket, which ends with one of the two calls after this. */
bool xmpp_inbox_insure(struct xmpp_session *sender, struct xmpp_account *account, struct xmpp_parcel *parcel,
                       struct error *error);
void xmpp_inbox_discharge(struct xmpp_account *account, const struct xmpp_token *ticket);
void xmpp_inbox_take_back(struct xmpp_account *account, const struct xmpp_token *ticket);

/* At the start: takes back all that was in flight. */
void xmpp_inboxes_recover(struct xmpp_domain *domain);

/* Deletes the inbox of a user that is being deleted. */
void xmpp_inbox_forget(struct xmpp_domain *domain, struct slice user);
