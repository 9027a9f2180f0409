#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

/* A bare K, M or G is left out, as it means a power of two to some tools and a power of ten to others. */
const struct unit units_of_size[] = {
    {"TiB", 1ULL << 40}, {"GiB", 1 << 30}, {"MiB", 1 << 20}, {"KiB", 1 << 10},      {"B", 1},
    {"Ti", 1ULL << 40},  {"Gi", 1 << 30},  {"Mi", 1 << 20},  {"Ki", 1 << 10},       {"", 1},
    {"GB", 1000000000},  {"MB", 1000000},  {"kB", 1000},     {"TB", 1000000000000}, {NULL, 0},
};

const struct unit units_of_time[] = {
    {"d", 86400000}, {"h", 3600000}, {"s", 1000}, {"ms", 1}, {"m", 60000}, {"min", 60000}, {NULL, 0},
};

const struct unit units_of_count[] = {{"", 1}, {NULL, 0}};

enum { DIGITS_MAX = 24 }; /* so that no product overflows 128 bits */

bool units_parse(const struct unit *units, const char *text, uint64_t *value)
{
    unsigned __int128 number = 0, divisor = 1;
    bool in_fraction = false;
    size_t digits = 0;
    for (; isdigit((unsigned char)*text) || (*text == '.' && !in_fraction); text++) {
        if (*text == '.') {
            in_fraction = true;
            continue;
        }
        number = number * 10 + (unsigned)(*text - '0');
        divisor *= in_fraction ? 10 : 1;
        digits++;
    }
    text += strspn(text, " \t");
    const struct unit *unit = units;
    while (unit->name && strcasecmp(unit->name, text) != 0)
        unit++;
    if (!digits || digits > DIGITS_MAX || (!unit->name && (number || *text)))
        return false;
    /* A point needs a unit after it: alone, 10.000 may well mean ten thousand. */
    if (in_fraction && !*text)
        return false;
    number *= unit->factor;
    *value = number / divisor > UINT64_MAX ? UINT64_MAX : (uint64_t)(number / divisor);
    return number % divisor == 0;
}

struct quantity_text units_format(const struct unit *units, uint64_t value)
{
    while (value % units->factor)
        units++;
    struct quantity_text result;
    snprintf(result.text, sizeof result.text, "%" PRIu64 "%s", value / units->factor,
             value ? units->name : "");
    return result;
}
