/* The bindings of a federated exchange, as its upstream is to have them: so only what somebody here wants
 * crosses the link. Bindings that differ only in their destination are one there. */
#pragma once

#include "bus/link/site.h"
#include "core/routing/trail.h"

/* Fill in the first group and call mirror_fill. The names must last until mirror_clear. */
struct mirror {
    struct stop here, there;
    struct slice exchange; /* the name of the one upstream */
    int64_t max_hops;

    struct map images;   /* by key and arguments */
    struct list changed; /* those that may have to be bound or unbound */
};

void mirror_fill(struct mirror *mirror, const struct exchange *federated);
void mirror_clear(struct mirror *mirror);

/* A binding has been added to the federated exchange, or is being taken from it. */
void mirror_note(struct mirror *mirror, const struct binding *binding, bool added);

/* Each binds the upstream exchange to `collector`, an exchange beside it. The first is for a new one. */
void mirror_send_all(struct mirror *mirror, struct site *site, struct slice collector);
void mirror_send_changes(struct mirror *mirror, struct site *site, struct slice collector);
