/* The table of settings, and how a value of each kind is read and written. */
#pragma once

#include "cli/settings.h"

struct setting;

struct setting_kind {
    const char *placeholder; /* stands for the value in the help */
    bool (*parse)(const struct setting *setting, const char *text, void *member, struct error *error);
    void (*print)(const struct setting *setting, const void *member, FILE *out);
    const char *bare; /* optional: the value of a flag that is given none */
    bool is_list;     /* parsing adds to what is there */

    const struct unit *units; /* for a quantity */
    const char *choices[5];   /* for a choice; they end with NULL */
    const char *expected;
};

struct setting {
    const char *name;
    const struct setting_kind *kind;
    size_t offset, size; /* of its member of struct settings */
    const char *summary;
    uint64_t least, most, step; /* for a quantity; `step` may be 0 */
};

enum { SETTING_TABLE_MAX = 128 };

/* Ends with a NULL name. */
extern const struct setting setting_table[];

static inline void *setting_member(const struct setting *setting, const struct settings *settings)
{
    return (char *)settings + setting->offset;
}
