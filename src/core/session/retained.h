/* Retained messages: the last word on each topic, kept for those who subscribe later.
 *
 * A vhost has them in a table, by slashed topic; a row's value is a varint for when it expires and the stored
 * message. A tree of the topics' levels, which is only in memory, leads a filter to them. */
#pragma once

#include "core/message/message.h"
#include "core/vhost.h"

/* ERROR_LIMIT if there is no room for it, or its topic has too many levels. */
bool retained_check(struct vhost *vhost, const struct message *message, struct error *error);

/* Replaces the message of its topic. One with no body only removes that. Raises the barrier. */
void retained_put(struct vhost *vhost, const struct message *message);

/* It must not change what is retained. `expires` may be NEVER. False ends the search. */
typedef bool retained_fn(void *context, struct message *message, int64_t expires);

/* `filter` is slashed, has '#' only last, and has at most TOPIC_PATTERN_LEVELS_MAX levels. */
void retained_find(struct vhost *vhost, struct slice filter, retained_fn *found, void *context);

/* After recovery. */
void retained_restore(struct vhost *vhost);

/* For a vhost that is being destroyed. Logs nothing. */
void retained_free(struct vhost *vhost);
