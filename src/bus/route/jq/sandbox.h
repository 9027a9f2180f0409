/* What a worker for jq gives up before it looks at a program. */
#pragma once

#include "base/error.h"

/* For good: the process has no environment, can open no file or socket and start nothing, and has `memory`
 * bytes. It can still use its standard input and output. */
bool jq_sandbox_enter(size_t memory, struct error *error);
