/* Base64, with the standard alphabet. */
#pragma once

#include "base/buffer.h"

void base64_encode(struct buffer *out, struct slice bytes);

/* Appends the bytes. White space is skipped, and padding is optional. False if `text` is not base64. */
bool base64_decode(struct buffer *out, struct slice text);
