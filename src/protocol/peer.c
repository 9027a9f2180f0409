#include "protocol/peer.h"

/* One IPv6 host commonly has all the addresses of a network of this many bytes. */
enum { IPV6_NETWORK_SIZE = 8 };

static struct slice origin_of(const union address *address)
{
    if (address->any.sa_family == AF_INET)
        return slice_of(&address->v4.sin_addr, sizeof address->v4.sin_addr);
    const struct in6_addr *host = &address->v6.sin6_addr;
    return slice_of(host, IN6_IS_ADDR_V4MAPPED(host) ? sizeof *host : IPV6_NETWORK_SIZE);
}

struct credentials peer_credentials(const struct connection *connection, struct slice user,
                                    struct slice password)
{
    return (struct credentials){user, password, origin_of(&connection->transport.peer),
                                connection_is_local(connection)};
}

static struct endpoint endpoint_of(const union address *address)
{
    struct endpoint endpoint;
    endpoint.port = address_split(address, endpoint.host);
    return endpoint;
}

void peer_describe(const struct connection *connection, struct client_description *description)
{
    description->peer = endpoint_of(&connection->transport.peer);
    description->local = endpoint_of(&connection->transport.local);
    description->encrypted = connection_is_tls(connection);
    description->bytes_in = connection->transport.bytes_in;
    description->bytes_out = connection->transport.bytes_out;
}
