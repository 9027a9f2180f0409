/* The relay's file: a thread writes and syncs one batch of bodies while the next batch fills. */
#pragma once

#include <stdbool.h>

#include "wire.h"

struct journal {
    struct bytes filling; /* the caller appends to this */
    struct bytes writing; /* the thread's, while it is not empty */
    int file;
    int start_event;
    int done_event; /* readable when a batch is on disk */
};

/* Makes the directory, and in it a file whose blocks have all been written, as those are cheapest to sync. */
bool journal_open(struct journal *journal, const char *directory);

static inline bool journal_is_idle(const struct journal *journal)
{
    return journal->writing.length == 0;
}

/* Hands `filling` to the thread, which must be idle. */
void journal_submit(struct journal *journal);

/* To be called when `done_event` is readable. */
void journal_complete(struct journal *journal);
