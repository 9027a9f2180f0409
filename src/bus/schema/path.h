/* A place in a JSON value. Each step of it lives on the stack of whoever took it. NULL is the whole value. */
#pragma once

#include "base/buffer.h"

struct path {
    const struct path *parent;
    struct slice name; /* without data for an item of an array */
    size_t index;
    uint32_t depth;
};

static inline uint32_t path_depth(const struct path *path)
{
    return path ? path->depth : 0;
}

static inline struct path path_to_member(const struct path *parent, struct slice name)
{
    return (struct path){parent, name, .depth = path_depth(parent) + 1};
}

static inline struct path path_to_item(const struct path *parent, size_t index)
{
    return (struct path){parent, .index = index, .depth = path_depth(parent) + 1};
}

struct short_text {
    char text[128];
};

/* As in "lines[2].price", on one line. A long one loses its beginning. */
struct short_text path_text(const struct path *path);

/* UTF-8 on one line. A long one loses its end. */
struct short_text short_text_of(struct slice text);
