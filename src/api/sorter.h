/* Sorts runs of bytes with no long step: each is added to a heap, and later taken from it. */
#pragma once

#include "base/buffer.h"
#include "base/memory.h"

/* The number counts first, then the text, and then the bytes themselves. */
struct sort_key {
    double number;
    struct slice text;
};

struct sorted {
    double number;
    size_t offset; /* of its text in the store, which its bytes follow */
    uint32_t text_length, length;
};

/* Zeroed, it is empty. */
struct sorter {
    bool reversed;
    ARRAY_OF(struct sorted) heap;
    struct buffer store;
};

/* Copies the text and the bytes. */
void sorter_add(struct sorter *sorter, struct sort_key key, struct slice bytes);

/* Takes the first, which stays valid until more is added. False if it is empty. */
bool sorter_take(struct sorter *sorter, struct slice *bytes);

void sorter_free(struct sorter *sorter);
