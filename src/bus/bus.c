#include "bus/bus.h"

static void parameter_added(struct parameter_watcher *watcher, struct parameter *parameter)
{
    definition_add(container_of(watcher, struct bus, watcher), parameter);
}

static void parameter_removing(struct parameter_watcher *watcher, struct parameter *parameter)
{
    struct bus *bus = container_of(watcher, struct bus, watcher);
    struct definition *definition = map_find_number(&bus->by_parameter, (uintptr_t)parameter);
    if (definition)
        definition_free(definition);
}

void bus_open(struct bus *bus, struct broker *broker, struct loop *loop)
{
    *bus = (struct bus){broker, loop, .watcher = {parameter_added, parameter_removing}};
    roster_init(&bus->definitions);
    list_init(&bus->unstarted);
    list_init(&bus->tasks);
    list_init(&bus->waiting);
    broker->parameter_watcher = &bus->watcher;
    struct slice *vhost_name;
    map_each (vhost_name, &broker->vhosts) {
        struct slice *name;
        map_each (name, &container_of(vhost_name, struct vhost, name)->parameters)
            definition_add(bus, container_of(name, struct parameter, name));
    }
    for (const struct bus_kind *const *kind = bus_kinds; *kind; kind++) {
        if ((*kind)->open)
            (*kind)->open(bus);
    }
}

void bus_close(struct bus *bus)
{
    for (struct definition *first;
         (first = list_first(&bus->definitions.members, struct definition, listed));)
        definition_free(first);
    for (const struct bus_kind *const *kind = bus_kinds; *kind; kind++) {
        if ((*kind)->close)
            (*kind)->close(bus);
    }
    assert(list_empty(&bus->tasks) && list_empty(&bus->waiting));
    map_free(&bus->by_parameter);
    bus->broker->parameter_watcher = NULL;
}

void bus_post(struct bus *bus, struct bus_task *task, bus_task_fn *run)
{
    if (task->position)
        bus_cancel(task);
    task->run = run;
    task->position = 0;
    list_include(&bus->tasks, &task->link);
}

void bus_post_when_durable(struct bus *bus, struct bus_task *task, uint64_t position, bus_task_fn *run)
{
    if (link_in_list(&task->link))
        position = min_u64(position, task->position);
    if (position <= broker_durable(bus->broker)) {
        bus_post(bus, task, run);
        return;
    }
    task->run = run;
    task->position = position;
    list_include(&bus->waiting, &task->link);
}

static void release_durable(struct bus *bus)
{
    bus->durable = broker_durable(bus->broker);
    list_each_safe (task, &bus->waiting, struct bus_task, link) {
        if (task->position <= bus->durable)
            bus_post(bus, task, task->run);
    }
}

void bus_end_turn(struct bus *bus)
{
    if (bus->broker->stopping)
        return;
    for (struct definition *first; (first = list_first(&bus->unstarted, struct definition, unstarted));)
        definition_start(first);
    if (bus->durable != broker_durable(bus->broker))
        release_durable(bus);
    struct list due;
    list_init(&due);
    list_splice(&due, &bus->tasks);
    for (struct bus_task *task; (task = list_pop(&due, struct bus_task, link));)
        task->run(task);
}

bool bus_has_work(const struct bus *bus)
{
    return !bus->broker->stopping && (!list_empty(&bus->tasks) || !list_empty(&bus->unstarted));
}
