/* How long work on a whole data directory tells how far it has come. Embed it. */
#pragma once

#include "base/common.h"

struct progress {
    /* Both are bytes. `total` is an estimate, which `done` may fall short of or pass. */
    void (*tell)(struct progress *progress, uint64_t done, uint64_t total);
};
