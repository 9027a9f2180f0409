/* Tells what the other side is speaking, for the log line when a connection is to the wrong port. */
#pragma once

#include "base/slice.h"

/* A name such as "HTTP" for the first bytes of a connection, of which eight are enough. Never NULL. */
const char *recognise_protocol(struct slice greeting);
