/* An object that is made up during replay cannot take the next id, since a later record may have that. So it
 * takes one far above all others until the end. */
#include <inttypes.h>
#include <stdio.h>

#include "core/repair/repair.h"
#include "core/routing/exchange.h"

#define LOST_AND_FOUND "lost-and-found"
#define PROVISIONAL_IDS ((uint64_t)1 << 62)

enum { FIRST_VHOST_ID = 1 };

/* Between these two calls, new objects get provisional ids. */
static uint64_t begin_making_up(struct repair *repair)
{
    uint64_t last_id = repair->broker.objects.last_id;
    repair->broker.objects.last_id = PROVISIONAL_IDS + repair->stand_ins;
    return last_id;
}

static void end_making_up(struct repair *repair, uint64_t last_id)
{
    repair->stand_ins = repair->broker.objects.last_id - PROVISIONAL_IDS;
    repair->broker.objects.last_id = last_id;
}

static void renumber(struct broker *broker, struct object *object, uint64_t id)
{
    map_remove_number(&broker->objects.by_id, object->id);
    map_add_number(&broker->objects.by_id, id, object);
    object->id = id;
    broker->objects.last_id = max_u64(broker->objects.last_id, id);
}

static struct vhost *make_vhost(struct repair *repair, struct slice name)
{
    uint64_t last_id = begin_making_up(repair);
    struct vhost *vhost = vhost_put(&repair->broker, &(struct vhost_definition){.name = name});
    end_making_up(repair, last_id);
    return vhost;
}

struct vhost *stand_in_vhost(struct repair *repair, uint64_t id)
{
    char name[64] = "/";
    if (id != FIRST_VHOST_ID || vhost_find(&repair->broker, SLICE("/")))
        snprintf(name, sizeof name, LOST_AND_FOUND "-%" PRIu64, id);
    if (vhost_find(&repair->broker, slice_of_string(name)))
        return NULL;
    struct vhost *vhost = make_vhost(repair, slice_of_string(name));
    renumber(&repair->broker, &vhost->object, id);
    repair_say(repair, "the settings of a vhost are lost; what it held is in vhost '%s'", name);
    return vhost;
}

/* Whatever the lost queue was, this one has a lane for each of its messages. */
struct queue *stand_in_queue(struct repair *repair, uint64_t id)
{
    struct broker *broker = &repair->broker;
    struct vhost *vhost = vhost_find(broker, SLICE(LOST_AND_FOUND));
    if (!vhost)
        vhost = make_vhost(repair, SLICE(LOST_AND_FOUND));
    uint64_t own_id = id ? id : broker->objects.last_id + 1;
    char name[64];
    snprintf(name, sizeof name, "%s-%" PRIu64, id ? "queue" : "segments", own_id);
    if (queue_find(vhost, slice_of_string(name)))
        return NULL;

    struct buffer arguments = {0};
    fields_add_integer(&arguments, "x-max-priority", UINT8_MAX);
    struct queue_declaration declaration = {slice_of_string(name), buffer_slice(&arguments), .durable = true};
    struct queue *queue = queue_create(vhost, &declaration);
    object_register(broker, &queue->object, own_id);
    buffer_free(&arguments);
    return queue;
}

void stand_in_finish(struct repair *repair)
{
    struct broker *broker = &repair->broker;
    list_each (object, &broker->objects.by_age, struct object, link) {
        if (object->id > PROVISIONAL_IDS)
            renumber(broker, object, broker->objects.last_id + 1);
    }
    struct slice *name;
    map_each (name, &broker->vhosts)
        exchange_create_standard(container_of(name, struct vhost, name));
}
