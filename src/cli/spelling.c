#include "cli/spelling.h"

#include <ctype.h>

/* No name is this long, so the rest of what was typed changes nothing. */
enum { LETTERS_MAX = 64 };

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)(a == '_' ? '-' : a)) == tolower((unsigned char)(b == '_' ? '-' : b));
}

static size_t distance(const char *a, const char *b)
{
    size_t rows = strnlen(a, LETTERS_MAX), columns = strnlen(b, LETTERS_MAX);
    size_t cost[LETTERS_MAX + 1][LETTERS_MAX + 1]; /* of turning the first i of `a` into the first j of `b` */
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            size_t best = i + j;
            if (i && j) {
                best = min_u64(cost[i - 1][j], cost[i][j - 1]) + 1;
                best = min_u64(best, cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            }
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1]))
                best = min_u64(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

void spelling_consider(struct spelling *spelling, const char *name)
{
    size_t found = distance(spelling->typed, name);
    if (found < spelling->distance) {
        spelling->distance = found;
        spelling->nearest = name;
    }
}
