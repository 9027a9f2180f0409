#include "net/proxy_header.h"

#include <stdio.h>

#include "base/input.h"
#include "net/recognise.h"

enum { V1_LINE_MAX = 107, V2_FIXED_SIZE = 16 };
enum { V2_LOCAL = 0x20, V2_PROXY = 0x21, V2_TCP4 = 0x11, V2_TCP6 = 0x21 };

static const struct slice v1_signature = SLICE_INIT("PROXY ");
static const struct slice v2_signature = SLICE_INIT("\r\n\r\n\0\r\nQUIT\n");

static bool malformed(struct error *error)
{
    return error_set(error, ERROR_INVALID, "its PROXY header is malformed");
}

static bool parse_address(union address *address, int family, struct slice host, struct slice port)
{
    char text[V1_LINE_MAX];
    int64_t number;
    return (size_t)snprintf(text, sizeof text, "%.*s", SLICE_ARGS(host)) == host.length &&
           slice_to_integer(port, &number) && number >= 0 && number <= UINT16_MAX &&
           address_parse(address, text, (uint16_t)number) && address->any.sa_family == family;
}

/* PROXY TCP4 192.0.2.1 192.0.2.2 40000 5672 */
static bool parse_v1(struct proxy_header *header, struct slice bytes, struct error *error)
{
    const uint8_t *end = memmem(bytes.data, min_u64(bytes.length, V1_LINE_MAX), "\r\n", 2);
    if (!end)
        return bytes.length < V1_LINE_MAX || malformed(error);
    struct slice rest = slice_after(slice_of(bytes.data, (size_t)(end - bytes.data)), v1_signature.length);
    header->length = (size_t)(end - bytes.data) + 2;
    struct slice words[4];
    for (size_t i = 0; i < count_of(words); i++)
        slice_cut(&rest, ' ', &words[i]);
    if (slice_is(words[0], "UNKNOWN"))
        return true;
    int family = slice_is(words[0], "TCP4") ? AF_INET : slice_is(words[0], "TCP6") ? AF_INET6 : AF_UNSPEC;
    header->has_addresses = true;
    return (parse_address(&header->source, family, words[1], words[3]) &&
            parse_address(&header->destination, family, words[2], rest)) ||
           malformed(error);
}

static void read_host(struct input *in, union address *address, bool v6)
{
    address->any.sa_family = v6 ? AF_INET6 : AF_INET;
    if (v6)
        slice_put(address->v6.sin6_addr.s6_addr, input_bytes(in, sizeof address->v6.sin6_addr));
    else
        address->v4.sin_addr.s_addr = htonl(input_be32(in));
}

static void read_port(struct input *in, union address *address, bool v6)
{
    *(v6 ? &address->v6.sin6_port : &address->v4.sin_port) = htons(input_be16(in));
}

/* The signature, a command, a family, a length; then two hosts, two ports, and extensions that are skipped.
 */
static bool parse_v2(struct proxy_header *header, struct slice bytes, struct error *error)
{
    struct input in = input_of(slice_after(bytes, v2_signature.length));
    uint8_t command = input_u8(&in);
    uint8_t family = input_u8(&in);
    size_t length = input_be16(&in);
    if (!input_ok(&in))
        return true;
    if (command != V2_LOCAL && command != V2_PROXY)
        return malformed(error);
    if (V2_FIXED_SIZE + length > PROXY_HEADER_MAX)
        return error_set(error, ERROR_LIMIT, "its PROXY header is longer than %d bytes", PROXY_HEADER_MAX);
    struct input body = input_of(input_bytes(&in, length));
    if (!input_ok(&in))
        return true;
    header->length = V2_FIXED_SIZE + length;
    header->has_addresses = command == V2_PROXY && (family == V2_TCP4 || family == V2_TCP6);
    if (!header->has_addresses)
        return true;
    bool v6 = family == V2_TCP6;
    read_host(&body, &header->source, v6);
    read_host(&body, &header->destination, v6);
    read_port(&body, &header->source, v6);
    read_port(&body, &header->destination, v6);
    return input_ok(&body) || malformed(error);
}

bool proxy_header_parse(struct proxy_header *header, struct slice bytes, struct error *error)
{
    *header = (struct proxy_header){0};
    if (slice_starts_with(bytes, v1_signature))
        return parse_v1(header, bytes, error);
    if (slice_starts_with(bytes, v2_signature))
        return parse_v2(header, bytes, error);
    return slice_starts_with(v1_signature, bytes) || slice_starts_with(v2_signature, bytes) ||
           error_set(error, ERROR_INVALID,
                     "it speaks %s with no PROXY header, but --proxy-protocol asks for one here",
                     recognise_protocol(bytes));
}
