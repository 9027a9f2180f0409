#include "core/parameter.h"

#include "core/table.h"

enum { PARAMETER_NAME_MAX = 255, VALUE_MAX = 1024 * 1024 };

struct map *parameter_map(struct broker *broker, struct vhost *vhost)
{
    return vhost ? &vhost->parameters : &broker->parameters;
}

static struct buffer key_of(const struct parameter_address *address)
{
    struct buffer key = {0};
    buffer_counted(&key, address->component);
    buffer_append(&key, address->name);
    return key;
}

struct parameter *parameter_find(struct broker *broker, const struct parameter_address *address)
{
    struct buffer key = key_of(address);
    struct parameter *parameter =
        map_find(parameter_map(broker, address->vhost), buffer_slice(&key), struct parameter, name);
    buffer_free(&key);
    return parameter;
}

static size_t size_of(const struct parameter *parameter)
{
    return sizeof *parameter + parameter->name.length + parameter->value.length;
}

static struct parameter *create(struct broker *broker, const struct parameter_address *address,
                                struct slice value)
{
    struct buffer key = key_of(address);
    struct parameter *parameter = memory_alloc(sizeof *parameter);
    *parameter = (struct parameter){
        .object.type = &parameter_object_type,
        .name = slice_copy(buffer_slice(&key)),
        .address.vhost = address->vhost,
        .value = slice_copy(value),
    };
    buffer_free(&key);
    struct input in = input_of(parameter->name);
    parameter->address.component = input_counted(&in);
    parameter->address.name = input_rest(&in);
    map_add(parameter_map(broker, address->vhost), &parameter->name);
    broker->table_bytes += size_of(parameter);
    return parameter;
}

bool parameter_check(struct broker *broker, const struct parameter_address *address, struct slice value,
                     struct error *error)
{
    if (!address->name.length ||
        max_u64(address->name.length, address->component.length) > PARAMETER_NAME_MAX)
        return error_set(error, ERROR_INVALID, "a parameter's name must take from 1 to %d bytes",
                         PARAMETER_NAME_MAX);
    if (value.length > VALUE_MAX)
        return error_set(error, ERROR_LIMIT, "a parameter's value may take %d bytes at most", VALUE_MAX);
    return table_check_room(broker, value.length, error);
}

bool parameter_put(struct broker *broker, const struct parameter_address *address, struct slice value,
                   struct error *error)
{
    if (!parameter_check(broker, address, value, error))
        return false;
    struct parameter *old = parameter_find(broker, address);
    if (old)
        object_delete(broker, &old->object);
    struct parameter *parameter = create(broker, address, value);
    object_persist(broker, &parameter->object);
    if (broker->parameter_watcher)
        broker->parameter_watcher->added(broker->parameter_watcher, parameter);
    return true;
}

static void describe(const struct object *object, struct buffer *out)
{
    const struct parameter *parameter = container_of(object, struct parameter, object);
    buffer_varint(out, parameter->address.vhost ? parameter->address.vhost->object.id : 0);
    buffer_counted(out, parameter->address.component);
    buffer_counted(out, parameter->address.name);
    buffer_counted(out, parameter->value);
}

static struct object *restore(struct broker *broker, struct input *in)
{
    uint64_t vhost_id = input_varint(in);
    struct object *owner = object_find(broker, vhost_id, OBJECT_VHOST);
    struct parameter_address address = {.vhost = owner ? container_of(owner, struct vhost, object) : NULL};
    address.component = input_counted(in);
    address.name = input_counted(in);
    struct slice value = input_counted(in);
    if (vhost_id && !owner)
        return NULL;
    if (parameter_find(broker, &address))
        input_fail(in);
    return input_ok(in) ? &create(broker, &address, value)->object : NULL;
}

static void destroy(struct broker *broker, struct object *object)
{
    struct parameter *parameter = container_of(object, struct parameter, object);
    if (broker->parameter_watcher)
        broker->parameter_watcher->removing(broker->parameter_watcher, parameter);
    object_forget(broker, object);
    map_remove(parameter_map(broker, parameter->address.vhost), &parameter->name);
    broker->table_bytes -= size_of(parameter);
    slice_free(&parameter->name);
    slice_free(&parameter->value);
    free(parameter);
}

const struct object_type parameter_object_type = {
    .kind = OBJECT_PARAMETER,
    .describe = describe,
    .restore = restore,
    .destroy = destroy,
};
