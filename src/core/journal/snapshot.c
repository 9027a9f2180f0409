#include "core/journal/snapshot.h"

/* Objects that are younger than the checkpoint are whole in the log that follows it. */
static struct object *next_object(const struct objects *objects)
{
    struct object *object = objects->next_to_save;
    return object && object->id <= objects->last_id_to_save ? object : NULL;
}

static void take_piece(struct broker *broker)
{
    struct objects *objects = &broker->objects;
    struct buffer piece = {0};
    struct journal out = {.out = &piece};
    /* No record may have operations from both before and after the piece. */
    log_seal(&broker->store.log);
    journal_begin(&out, OP_LAST_ID, objects->last_id_to_save);
    for (struct object *object; (object = next_object(objects));) {
        if (!objects->partly_saved)
            journal_create(&out, object, log_next_for_state(&broker->store.log));
        objects->partly_saved = object->type->save && !object->type->save(object, &out);
        if (!objects->partly_saved)
            objects->next_to_save = list_next(&objects->by_age, object, struct object, link);
        if (piece.length >= broker->options.page_size / 2)
            break;
    }
    checkpoint_add(&broker->store, piece);
    if (!next_object(objects)) {
        objects->next_to_save = NULL;
        checkpoint_finish(&broker->store);
    }
}

void snapshot_begin(struct broker *broker)
{
    struct objects *objects = &broker->objects;
    checkpoint_begin(&broker->store);
    objects->next_to_save = list_first(&objects->by_age, struct object, link);
    objects->last_id_to_save = objects->last_id;
}

void snapshot_step(struct broker *broker)
{
    if (checkpoint_due(&broker->store) && !broker->stopping)
        snapshot_begin(broker);
    while (checkpoint_wants_piece(&broker->store))
        take_piece(broker);
}
