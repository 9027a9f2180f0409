#include "core/journal/object.h"

#include "core/broker.h"

void object_register(struct broker *broker, struct object *object, uint64_t id)
{
    struct objects *objects = &broker->objects;
    object->id = id;
    objects->last_id = max_u64(objects->last_id, id);
    list_append(&objects->by_age, &object->link);
    map_add_number(&objects->by_id, id, object);
}

void object_persist(struct broker *broker, struct object *object)
{
    object_register(broker, object, broker->objects.last_id + 1);
    journal_create(&broker->journal, object, 0);
    journal_raise_barrier(&broker->journal);
}

void object_update(struct broker *broker, struct object *object)
{
    journal_update(&broker->journal, object);
    journal_raise_barrier(&broker->journal);
}

void object_delete(struct broker *broker, struct object *object)
{
    if (object_is_durable(object)) {
        journal_begin(&broker->journal, OP_DELETE, object->id);
        journal_raise_barrier(&broker->journal);
    }
    object->type->destroy(broker, object);
}

void object_forget(struct broker *broker, struct object *object)
{
    struct objects *objects = &broker->objects;
    if (!object_is_durable(object))
        return;
    if (objects->next_to_save == object) {
        objects->next_to_save = list_next(&objects->by_age, object, struct object, link);
        objects->partly_saved = false;
    }
    link_remove(&object->link);
    map_remove_number(&objects->by_id, object->id);
    object->id = 0;
}

struct object *object_find(const struct broker *broker, uint64_t id, enum object_kind kind)
{
    struct object *object = map_find_number(&broker->objects.by_id, id);
    return object && object->type->kind == kind ? object : NULL;
}

void object_destroy_named(struct broker *broker, struct map *map, ptrdiff_t name_to_object)
{
    size_t count = map->count;
    void **names = map_values(map);
    for (size_t i = 0; i < count; i++) {
        struct object *object = (struct object *)(void *)((char *)names[i] + name_to_object);
        object->type->destroy(broker, object);
    }
    free(names);
    map_free(map);
}
