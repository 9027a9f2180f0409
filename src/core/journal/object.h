/* Whatever is durable is an object: a vhost, an exchange, a queue, a binding, a table, a user, and so on.
 * An object is created and deleted by one operation each in the log, and is one piece of a checkpoint.
 * It may depend only on objects that are older than itself. */
#pragma once

#include "base/buffer.h"
#include "base/input.h"
#include "base/list.h"
#include "base/map.h"

struct broker;
struct journal;

/* These numbers are stored. */
enum object_kind {
    OBJECT_VHOST = 1,
    OBJECT_EXCHANGE = 2,
    OBJECT_QUEUE = 3,
    OBJECT_BINDING = 4,
    OBJECT_READER = 5,
    OBJECT_TABLE = 6,
    OBJECT_USER = 7,
    OBJECT_PERMISSION = 8,
    OBJECT_POLICY = 9,
    OBJECT_OVERRIDE = 10,
    OBJECT_PARAMETER = 11,
};

/* Embed it, and set `type`. */
struct object {
    const struct object_type *type;
    uint64_t id;       /* never reused; 0 for an object that is only in memory */
    uint64_t taken_at; /* in recovery: the checkpoint has what the records before this one did to it */
    struct link link;
};

struct object_type {
    enum object_kind kind;
    /* Writes what `restore` needs. Other objects are named by their ids. */
    void (*describe)(const struct object *object, struct buffer *out);
    /* Makes the object again, logging nothing. NULL if something that it depends on is gone, or, having
     * called input_fail, if the description makes no sense. */
    struct object *(*restore)(struct broker *broker, struct input *in);
    /* Frees the object and those that depend on it, logging nothing. Calls object_forget for each. */
    void (*destroy)(struct broker *broker, struct object *object);
    /* Optional: writes the operations that rebuild its contents. False to be called again for more. */
    bool (*save)(struct object *object, struct journal *out);
    /* For object_update: takes on a later description, logging nothing. */
    void (*update)(struct object *object, struct input *in);
};

/* A broker's durable objects. */
struct objects {
    struct list by_age;
    struct map by_id;
    uint64_t last_id;
    /* How far the checkpoint that is being taken has come. */
    struct object *next_to_save;
    uint64_t last_id_to_save;
    bool partly_saved;
};

static inline bool object_is_durable(const struct object *object)
{
    return object->id != 0;
}

/* Makes a new object durable: gives it an id and logs its description. Raises the barrier. */
void object_persist(struct broker *broker, struct object *object);

/* Logs the description of a durable object again, after a change to it. Raises the barrier. */
void object_update(struct broker *broker, struct object *object);

/* Logs the deletion if the object is durable, raising the barrier, and destroys it. */
void object_delete(struct broker *broker, struct object *object);

/* Enters an object that recovery has restored. */
void object_register(struct broker *broker, struct object *object, uint64_t id);

/* For `destroy`. Does nothing to an object that is only in memory. */
void object_forget(struct broker *broker, struct object *object);

/* NULL if there is none, or if it is of another kind. */
struct object *object_find(const struct broker *broker, uint64_t id, enum object_kind kind);

void object_destroy_named(struct broker *broker, struct map *map, ptrdiff_t name_to_object);

/* Destroys everything in a map by name, and frees the map. `type` has the members `object` and `name`. */
#define object_destroy_all(broker, map, type)                                                                \
    object_destroy_named(broker, map, (ptrdiff_t)offsetof(type, object) - (ptrdiff_t)offsetof(type, name))
