/* Message bodies that can be checked on arrival, also by a later run with the same --size and --json.
 * A body is a stamp followed by noise that depends on the stamp. */
#pragma once

#include <stdbool.h>

#include "wire.h"

struct stamp {
    uint64_t publisher : 8, number : 56; /* each publisher counts from 0 */
    int64_t sent_ns;
};

struct body_format {
    size_t size;
    bool json;
    uint8_t *noise;
};

long body_smallest(bool json);
void body_format_init(struct body_format *format, size_t size, bool json);

void body_put(const struct body_format *format, struct bytes *out, struct stamp stamp);

/* Returns false if the body is not one that body_put makes. */
bool body_check(const struct body_format *format, const uint8_t *body, size_t size, struct stamp *stamp);
