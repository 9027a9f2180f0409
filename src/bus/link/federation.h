/* Exchange federation, configured as in RabbitMQ: parameters name upstreams and sets of them, and a policy
 * says which exchanges take messages from which. This keeps one federation_link for each such pair. */
#pragma once

#include "bus/bus.h"

enum { FEDERATION_LINKS_MAX = 4096 };

extern const struct bus_kind upstream_kind, upstream_set_kind;

/* Appends the status of each link of the vhost. */
void federation_list_links(const struct bus *bus, const struct vhost *vhost, json_t *rows);

/* Restarts the link whose status has this id. False if there is none. */
bool federation_restart_link(const struct bus *bus, const struct vhost *vhost, struct slice id);
