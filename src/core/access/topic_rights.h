/* For rights.c: topic permissions as they apply to one client, with its {username}, {vhost} and {client_id}.
 */
#pragma once

#include "core/access/rights.h"

/* The topic permission that holds the client at this exchange, or NULL. */
const struct permission *topic_rights_find(const struct client *client, const struct exchange *exchange);

bool topic_rights_check(struct client *client, const struct permission *permission, enum right right,
                        struct slice key, bool slashed, struct error *error);

/* Frees what has been worked out for the client. */
void topic_rights_forget(struct client *client);
