/* The log divided into stretches, each with a number that is higher than the last: by epoch, or by file.
 * Zeroed, there are none. */
#pragma once

#include "base/buffer.h"
#include "base/input.h"

struct stretch {
    uint64_t number;
    uint64_t first; /* position; it lasts until the next one's */
};

struct stretches {
    struct stretch *items;
    size_t count, capacity;
};

/* From `first` on the log is in stretch `number`, whatever was known of those positions. */
void stretches_begin(struct stretches *stretches, uint64_t number, uint64_t first);

/* The one that has the position, or NULL if that is before them all. Valid until they change. */
const struct stretch *stretches_find(const struct stretches *stretches, uint64_t position);

/* The last position of one of them, in a log that ends with `last`. */
uint64_t stretches_end(const struct stretches *stretches, const struct stretch *stretch, uint64_t last);

/* These forget the ones that end before `position`, and those that begin after it. */
void stretches_trim(struct stretches *stretches, uint64_t position);
void stretches_cut(struct stretches *stretches, uint64_t position);

/* For the epochs of two logs: the last position that is in the same epoch in both, or 0 if none is known. */
uint64_t stretches_agree(const struct stretches *one, uint64_t its_last, const struct stretches *other,
                         uint64_t others_last);

/* Writes those that begin up to `position`. */
void stretches_write(const struct stretches *stretches, uint64_t position, struct buffer *out);
void stretches_read(struct stretches *stretches, struct input *in);

void stretches_free(struct stretches *stretches);
