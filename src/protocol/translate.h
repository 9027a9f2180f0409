/* Showing a message that came by one protocol in the terms of another. */
#pragma once

#include "base/text.h"
#include "core/message/message.h"

/* Writes a dotted key with slashes, or a slashed one with dots, and returns the address after it. The two
 * characters change places, so the levels stay the same and doing it twice gives the key back. */
uint8_t *translate_separators(uint8_t *to, struct slice key);

/* Writes the message's key, which is `key_length` bytes, with slashes or with dots between its levels. */
static inline uint8_t *translate_key(uint8_t *to, const struct message *message, bool slashed)
{
    bool is_slashed = message->flags & MESSAGE_SLASHED_KEY;
    return is_slashed == slashed ? slice_put(to, message_key(message))
                                 : translate_separators(to, message_key(message));
}

/* A header's value for a protocol that has only text, or false if it is void, an array or a table. `text`
 * points into the field or into `digits`. It is whatever bytes the publisher sent: perhaps not UTF-8. */
bool translate_value(const struct field *field, struct digits *digits, struct slice *text);
