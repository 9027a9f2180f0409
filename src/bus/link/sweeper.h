/* Deletes the upstream queue of a federation link that is no more, which would otherwise grow for ever. */
#pragma once

#include "bus/link/federation_link.h"

/* Adds one to the list for a link that is about to be closed. It waits for the end of the turn after this
 * one, in case the link is only being replaced, and takes itself off the list when it is done. */
void sweeper_add(struct list *sweepers, const struct federation_link *link);

/* Calls off those whose queue this new link takes over. */
void sweeper_spare(struct list *sweepers, const struct federation_link *link);

void sweeper_cancel_all(struct list *sweepers);
