/* What the texts that an administrator gives to users, vhosts and permissions have in common. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

enum { NAME_LENGTH_MAX = 255, TAGS_LENGTH_MAX = 1024 };

/* UTF-8 of at most `most` bytes. `what` is the subject of the error, as in "a description". */
bool name_check_text(const char *what, struct slice text, size_t most, struct error *error);

/* The same for a name, which is not empty and has no control characters. */
bool name_check(const char *what, struct slice name, struct error *error);

/* Takes the next tag off a list that is separated by commas. Spaces around it and empty ones are skipped. */
bool name_next_tag(struct slice *tags, struct slice *tag);
