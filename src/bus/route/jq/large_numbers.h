/* libjq keeps every number as a double, which from 2^53 up cannot hold each integer. Such a number is called
 * large here, and must never come out changed.
 *
 * So a body that has one is run twice: as it is, and with its large numbers quoted as strings, which libjq
 * leaves alone. If the two results differ only by rounding, the program has merely carried those numbers, and
 * the second result has their digits. All texts here are JSON. */
#pragma once

#include "base/buffer.h"

/* Those within strings do not count. */
bool large_numbers_occur(struct slice text);

/* Appends the text with each of them in quotes. */
void large_numbers_quote(struct slice text, struct buffer *out);

/* Appends `exact`, the result of the second run, without the quotes that `rounded` does not have. False if
 * the two differ otherwise. */
bool large_numbers_restore(struct slice rounded, struct slice exact, struct buffer *out);
