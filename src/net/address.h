/* An IPv4 or IPv6 address with a port. */
#pragma once

#include <netinet/in.h>

#include "base/common.h"

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct address_text {
    char text[INET6_ADDRSTRLEN + sizeof "[]:65535"];
};

/* `host` is numeric, without brackets. */
bool address_parse(union address *address, const char *host, uint16_t port);

/* As in 127.0.0.1:5672 or [::1]:5672. */
struct address_text address_format(const union address *address);

bool address_is_loopback(const union address *address);

/* Writes the host, as address_parse reads it, and returns the port. */
uint16_t address_split(const union address *address, char host[INET6_ADDRSTRLEN]);
