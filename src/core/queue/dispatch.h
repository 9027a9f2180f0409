/* Dispatch: pairs a reader's offered messages with the consumers that have room. */
#pragma once

#include "core/queue/reader.h"

/* Delivers until messages, consumers, the rate or the queue's share of this turn run out. */
void dispatch(struct reader *reader);
