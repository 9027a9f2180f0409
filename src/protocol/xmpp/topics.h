/* Carries items between the nodes and amq.topic, in both directions. */
#pragma once

#include "protocol/xmpp/node.h"

void xmpp_topics_open(struct xmpp_domain *domain);
void xmpp_topics_close(struct xmpp_domain *domain);

/* From now on, or no longer, what other protocols publish to the topic becomes an item of its node. */
bool xmpp_topic_follow(struct xmpp_domain *domain, struct slice node, struct error *error);
void xmpp_topic_leave(struct xmpp_domain *domain, struct slice node);

/* Gives the item to the subscribers of other protocols, with the publisher's rights. */
bool xmpp_topic_publish(struct xmpp_session *publisher, struct slice node, struct slice id,
                        const struct xml_element *payload, struct error *error);
