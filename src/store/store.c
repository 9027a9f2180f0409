#include "store/store.h"

void store_init(struct store *store)
{
    list_init(&store->segments.dead);
    store->segments.frozen = true;
    /* Where there is no checkpoint, it is as if an empty one stood before the first record. */
    store->checkpoint.number = 1;
    store->checkpoint.start = (struct log_point){.position = 1, .file = 1, .offset = BLOCK_ALIGNMENT};
    store->checkpoint.first_position = 1;
}

void store_stop(struct store *store)
{
    log_stop(&store->log);
    store->segments.frozen = true;
}

void store_close(struct store *store)
{
    timer_stop(store->timers, &store->space.timer);
    checkpoint_free(store);
    segments_free(store);
    log_free(&store->log);
    free(store->spares.retired.items);
}

void store_fail(struct store *store, const struct file_outcome *outcome)
{
    if (!store->failure.kind)
        file_error(&store->failure, store->disk, outcome->action, outcome->name.text, outcome->code);
}
