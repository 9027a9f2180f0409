/* The header of the PROXY protocol, versions 1 and 2, in which a load balancer names the real client. */
#pragma once

#include "base/error.h"
#include "base/slice.h"
#include "net/address.h"

enum { PROXY_HEADER_MAX = 4 * KiB };

struct proxy_header {
    size_t length;      /* 0 if more must come */
    bool has_addresses; /* not for a health check, or a client that did not come by TCP */
    union address source, destination;
};

/* `bytes` are the first of a connection, and may go past the header. */
bool proxy_header_parse(struct proxy_header *header, struct slice bytes, struct error *error);
