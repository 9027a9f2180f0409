/* What the cluster agrees on: the value of its one key in etcd. Safety rests on this, and on no clock. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum { NODES_MAX = 7, NODE_NAME_MAX = 63 };

struct node_name {
    char text[NODE_NAME_MAX + 1];
};

/* Letters, digits and ".-_@". Anything else is ERROR_INVALID. */
bool node_name_parse(struct node_name *name, struct slice text, struct error *error);

static inline bool node_name_equal(const struct node_name *a, const struct node_name *b)
{
    return strcmp(a->text, b->text) == 0;
}

/* A node with a disk that was wiped or replaced is another member. */
struct member {
    struct node_name name;
    uint64_t directory;
};

static inline bool member_equal(const struct member *a, const struct member *b)
{
    return a->directory == b->directory && node_name_equal(&a->name, &b->name);
}

struct members {
    struct member items[NODES_MAX];
    size_t count;
};

bool members_have(const struct members *members, const struct member *member);
bool members_have_name(const struct members *members, const struct node_name *name);
bool members_equal(const struct members *a, const struct members *b);

struct register_value {
    uint64_t cluster;
    uint32_t epoch;
    struct member leader;
    struct members in_sync;
};

/* As JSON, which an operator can read with etcdctl. */
void register_value_write(const struct register_value *value, struct buffer *out);
bool register_value_read(struct register_value *value, struct slice text, struct error *error);

/* What comes of reading the key, or of a transaction on it. */
struct register_answer {
    const struct error *failure; /* if not NULL nothing else is known, and a transaction may yet happen */
    bool swapped;
    int64_t revision; /* of the key's last change; 0 if there is no key */
    struct register_value value;
};
