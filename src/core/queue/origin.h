/* Where a dead letter came from, by the headers that the broker or a framework gave it. */
#pragma once

#include "core/message/message.h"

/* It points into the message. The names are no longer than an exchange's and a key's may be. */
struct origin {
    struct slice queue; /* without data if the exchange is to route it */
    struct slice exchange, key;
};

/* False if it has no such headers. The exchange and the key are then the message's own. */
bool origin_find(const struct message *message, struct origin *origin);
