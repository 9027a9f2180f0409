/* Bytes as hexadecimal digits, for tokens that must be safe in any URL, JSON or XML. */
#pragma once

#include "base/slice.h"

/* Writes two digits for each byte, and a NUL. */
void hex_put(char *to, struct slice bytes);

/* The bytes, within `to`. Empty if `text` is not pairs of digits, or has more than `room` of them. */
struct slice hex_read(uint8_t *to, size_t room, struct slice text);
