#include "bus/workflow/workflow.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "bus/workflow/awaiting.h"
#include "bus/workflow/intake.h"
#include "bus/workflow/workflows.h"

/* The vhost's id, a colon and the workflow's name follow. */
#define TABLE_PREFIX "workflow:"

/* Rows */

struct row_key {
    uint8_t bytes[1 + sizeof(uint64_t)];
};

static struct slice key_of(struct row_key *key, enum workflow_row kind, uint64_t number)
{
    put_be64(put_u8(key->bytes, (uint8_t)kind), number);
    return slice_of(key->bytes, sizeof key->bytes);
}

struct slice workflow_get_row(const struct workflow *workflow, enum workflow_row kind, uint64_t number)
{
    const struct row *row = table_get(workflow->table, key_of(&(struct row_key){0}, kind, number));
    return row ? row_value(row) : (struct slice){0};
}

void workflow_put_row(struct workflow *workflow, enum workflow_row kind, uint64_t number,
                      struct buffer *value)
{
    struct row_key key;
    table_put(workflow->table,
              &(struct row_draft){key_of(&key, kind, number), buffer_slice(value), NEVER, .durable = true});
    buffer_free(value);
}

static void save_header(struct workflow *workflow)
{
    struct buffer value = {0};
    buffer_varint(&value, workflow->tag);
    buffer_append(&value, slice_of(workflow->secret, sizeof workflow->secret));
    buffer_varint(&value, workflow->saved_next_run = workflow->next_run);
    workflow_put_row(workflow, WORKFLOW_ROW_HEADER, 0, &value);
}

static bool load_header(struct workflow *workflow)
{
    struct input in = input_of(workflow_get_row(workflow, WORKFLOW_ROW_HEADER, 0));
    workflow->tag = input_varint(&in);
    slice_put(workflow->secret, input_bytes(&in, sizeof workflow->secret));
    workflow->next_run = workflow->saved_next_run = input_varint(&in);
    return input_finished(&in);
}

void workflow_delete_row(struct workflow *workflow, enum workflow_row kind, uint64_t number)
{
    if (kind == WORKFLOW_ROW_RUN && number >= workflow->saved_next_run)
        save_header(workflow); /* or its number could be given out again */
    table_delete(workflow->table, key_of(&(struct row_key){0}, kind, number));
}

void workflow_log(const struct workflow *workflow, enum log_level level, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    logger_say(workflow->broker->logger, level, "workflow '%.*s' in vhost '%.*s': %s",
               SLICE_ARGS(workflow->name), SLICE_ARGS(workflow->vhost->name), text);
}

/* Versions */

/* They are kept in the order of their numbers. */
static void add_version(struct workflow *workflow, uint32_t number, struct plan *plan)
{
    struct version *version = memory_alloc(sizeof *version);
    *version = (struct version){.workflow = workflow, .plan = plan, .number = number};
    struct link *before = workflow->versions.ring.previous;
    while (before != &workflow->versions.ring && container_of(before, struct version, link)->number > number)
        before = before->previous;
    link_insert_after(before, &version->link);
}

static void free_version(struct version *version)
{
    link_remove(&version->link);
    plan_free(version->plan);
    free(version);
}

static void review_soon(struct workflow *workflow)
{
    workflow->needs_review = true;
    workflow_wake(workflow);
}

void workflow_note_unused(struct version *version)
{
    struct workflow *workflow = version->workflow;
    if (!version->unfinished && (!workflow->definition || version != workflow_latest(workflow)))
        review_soon(workflow);
}

/* Its life */

void workflow_free(struct workflow *workflow)
{
    if (workflow->definition)
        workflow->definition->instance = NULL;
    intake_close_all(workflow);
    tracker_free_all(workflow);
    awaiting_free_all(workflow);
    list_each_safe (version, &workflow->versions, struct version, link)
        free_version(version);
    bus_cancel(&workflow->task);
    timer_stop(&workflow->broker->timers, &workflow->pause);
    client_close(&workflow->client);
    link_remove(&workflow->link);
    map_remove_number(&workflow->all->by_tag, workflow->tag);
    map_remove_number(&workflow->all->by_table, workflow->table->object.id);
    free(workflow);
}

static void delete_with_table(struct workflow *workflow)
{
    struct table *table = workflow->table;
    workflow_free(workflow);
    object_delete(table->broker, &table->object);
}

/* Only the deletion of its vhost evicts a client that has every right. */
static void evict(struct client *client, UNUSED const char *reason)
{
    delete_with_table(container_of(client, struct workflow, client));
}

static void work(struct bus_task *task)
{
    struct workflow *workflow = container_of(task, struct workflow, task);
    if (workflow->needs_review) {
        workflow->needs_review = false;
        if (!workflow->definition && !workflow->trackers.count && !workflow->matches.count) {
            delete_with_table(workflow);
            return;
        }
        list_each_safe (version, &workflow->versions, struct version, link) {
            if (!version->runs && version != workflow_latest(workflow)) {
                workflow_delete_row(workflow, WORKFLOW_ROW_PLAN, version->number);
                free_version(version);
            }
        }
        intake_review(workflow);
    }
    intake_work(workflow);
}

void workflow_wake(struct workflow *workflow)
{
    bus_post(workflow->all->bus, &workflow->task, work);
}

static void end_pause(struct timer *timer)
{
    workflow_wake(container_of(timer, struct workflow, pause));
}

void workflow_wake_at(struct workflow *workflow, int64_t time)
{
    timer_start_by(&workflow->broker->timers, &workflow->pause, time, end_pause);
}

static struct buffer table_name_of(const struct vhost *vhost, struct slice name)
{
    struct buffer text = {0};
    buffer_printf(&text, TABLE_PREFIX "%" PRIu64 ":", vhost->object.id);
    buffer_append(&text, name);
    return text;
}

struct workflow *workflow_find(struct bus *bus, const struct vhost *vhost, struct slice name)
{
    struct buffer table_name = table_name_of(vhost, name);
    const struct table *table = map_find(&bus->broker->tables, buffer_slice(&table_name), struct table, name);
    buffer_free(&table_name);
    return table ? map_find_number(&bus->workflows->by_table, table->object.id) : NULL;
}

static void found(struct workflow *workflow)
{
    struct random *random = workflow->broker->random;
    do
        workflow->tag = random_next(random) % ADDRESS_NUMBER_END;
    while (map_find_number(&workflow->all->by_tag, workflow->tag));
    for (uint8_t *at = workflow->secret; at < workflow->secret + sizeof workflow->secret;)
        at = put_le64(at, random_next(random));
    workflow->next_run = 1;
    save_header(workflow);
}

/* The name is the end of the table's. */
static struct workflow *create(struct workflows *all, struct vhost *vhost, struct table *table,
                               size_t name_length)
{
    static const struct client_adapter adapter = {.evict = evict};
    struct workflow *workflow = memory_alloc(sizeof *workflow);
    *workflow = (struct workflow){
        .all = all,
        .broker = vhost->broker,
        .vhost = vhost,
        .name = slice_after(table->name, table->name.length - name_length),
        .table = table,
        .matches.seed = vhost->broker->hash_seed,
    };
    list_init(&workflow->versions);
    list_init(&workflow->intakes);
    tracker_init_all(workflow);
    struct error unused;
    client_init_internal(&workflow->client, workflow->broker, &adapter);
    client_enter_vhost(&workflow->client, vhost->name, &unused);
    if (!load_header(workflow))
        found(workflow);
    list_append(&all->list, &workflow->link);
    map_add_number(&all->by_tag, workflow->tag, workflow);
    map_add_number(&all->by_table, table->object.id, workflow);
    return workflow;
}

struct workflow *workflow_define(struct definition *definition, struct plan *plan)
{
    struct bus *bus = definition->bus;
    struct workflow *workflow = workflow_find(bus, definition->vhost, definition->name);
    if (!workflow) {
        struct buffer name = table_name_of(definition->vhost, definition->name);
        struct table *table = table_open(bus->broker, buffer_slice(&name));
        buffer_free(&name);
        if (table->rows.count) {
            plan_free(plan);
            return NULL;
        }
        workflow = create(bus->workflows, definition->vhost, table, definition->name.length);
    }
    const struct version *latest = workflow_latest(workflow);
    if (latest && json_equal(latest->plan->source, plan->source)) {
        plan_free(plan);
    } else {
        struct buffer text = {0};
        json_write(&text, json_incref(plan->source));
        add_version(workflow, latest ? latest->number + 1 : 1, plan);
        workflow_put_row(workflow, WORKFLOW_ROW_PLAN, workflow_latest(workflow)->number, &text);
    }
    workflow->definition = definition;
    review_soon(workflow);
    return workflow;
}

void workflow_undefine(struct workflow *workflow)
{
    workflow->definition = NULL;
    review_soon(workflow);
}

/* After recovery */

static bool restore_plan(struct workflow *workflow, uint64_t number, struct slice text)
{
    struct error error;
    json_t *source = json_parse(text, &error);
    struct plan *plan = source ? plan_read(source, &error) : NULL;
    json_decref(source);
    if (plan)
        add_version(workflow, (uint32_t)number, plan);
    return plan != NULL;
}

/* Returns how many of them make no sense. */
static uint64_t restore_rows(struct workflow *workflow, enum workflow_row kind,
                             bool (*restore)(struct workflow *workflow, uint64_t number, struct slice value))
{
    uint64_t unreadable = 0;
    list_each (row, &workflow->table->by_age, struct row, link) {
        struct input key = input_of(row->key);
        if (input_u8(&key) == kind)
            unreadable += !restore(workflow, input_be64(&key), row_value(row));
    }
    return unreadable;
}

void workflow_restore(struct workflows *all, struct table *table)
{
    if (!slice_starts_with(table->name, SLICE(TABLE_PREFIX)))
        return;
    struct slice name = slice_after(table->name, strlen(TABLE_PREFIX));
    struct slice digits;
    int64_t id = 0;
    slice_cut(&name, ':', &digits);
    slice_to_integer(digits, &id);
    struct object *vhost = object_find(table->broker, (uint64_t)id, OBJECT_VHOST);
    if (!vhost)
        return;
    struct workflow *workflow = create(all, container_of(vhost, struct vhost, object), table, name.length);
    uint64_t unreadable = restore_rows(workflow, WORKFLOW_ROW_PLAN, restore_plan);
    unreadable += restore_rows(workflow, WORKFLOW_ROW_RUN, tracker_restore);
    unreadable += restore_rows(workflow, WORKFLOW_ROW_EVENT, awaiting_restore);
    if (!unreadable) {
        review_soon(workflow);
        return;
    }
    workflow_log(workflow, LOG_ERROR,
                 "%" PRIu64 " of its rows make no sense to this release, so it is left as it is; run the "
                 "release that wrote them",
                 unreadable);
    workflow_free(workflow);
}
