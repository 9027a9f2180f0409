/* The port on which nodes talk. Every connection to it is TLS, keyed by the cluster's secret, and carries
 * frames: 8 bytes of length, little-endian, and so many bytes. The first says what it is for. */
#pragma once

#include "cluster/register.h"
#include "net/connection.h"

/* A node talks to those whose range of versions meets its own. */
enum { WIRE_VERSION = 1, WIRE_OLDEST_VERSION = 1 };

enum { WIRE_GREETING_MAX = 4 * KiB, HOST_MAX = 255, OPEN_PORTS_MAX = 32 };

/* The first byte of the first frame. These numbers and a hello's fields stay, whatever the version. */
enum greeting {
    GREETING_HELLO = 1,   /* from both sides of a link; then come a node's messages */
    GREETING_REFUSAL = 2, /* in its place: whether it is for a duplicate name, and the reason */
    GREETING_TUNNEL = 3,  /* a client that a follower forwards; then come its bytes, unframed */
};

struct node_address {
    char host[HOST_MAX + 1]; /* empty if it is not known */
    uint16_t port;
};

struct open_port {
    char name[16]; /* of its listener */
    uint16_t number;
    bool has_tls;
};

struct hello {
    uint64_t version, oldest_version, store_format;
    char release[32];
    struct node_name name;
    uint64_t process; /* tells apart two that claim one name */
    uint64_t key_id;  /* of its encryption key */
    struct node_address address;
    struct open_port ports[OPEN_PORTS_MAX];
    size_t port_count;
};

void wire_send(struct connection *connection, struct slice head, struct slice rest);

/* Takes a frame off the front. False if it is not whole yet. */
bool wire_take(struct slice *bytes, struct slice *frame);

/* Writes or reads what follows the greeting's first byte. */
void hello_write(const struct hello *hello, struct buffer *out);
bool hello_read(struct hello *hello, struct slice bytes);

/* Whether the two can work together. */
bool hello_check(const struct hello *own, const struct hello *other, struct error *error);
