#include "net/address.h"

#include <stdio.h>
#include <uv.h>

bool address_parse(union address *address, const char *host, uint16_t port)
{
    return uv_ip4_addr(host, port, &address->v4) == 0 || uv_ip6_addr(host, port, &address->v6) == 0;
}

struct address_text address_format(const union address *address)
{
    struct address_text result;
    char host[INET6_ADDRSTRLEN] = "";
    uv_ip_name(&address->any, host, sizeof host);
    if (address->any.sa_family == AF_INET6)
        snprintf(result.text, sizeof result.text, "[%s]:%u", host, ntohs(address->v6.sin6_port));
    else
        snprintf(result.text, sizeof result.text, "%s:%u", host, ntohs(address->v4.sin_port));
    return result;
}

bool address_is_loopback(const union address *address)
{
    if (address->any.sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
    return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

uint16_t address_split(const union address *address, char host[INET6_ADDRSTRLEN])
{
    bool v6 = address->any.sa_family == AF_INET6;
    host[0] = '\0';
    uv_ip_name(&address->any, host, INET6_ADDRSTRLEN);
    return ntohs(v6 ? address->v6.sin6_port : address->v4.sin_port);
}
