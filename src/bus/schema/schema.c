#include "bus/schema/schema.h"

#include "bus/schema/checkpost.h"
#include "core/routing/topic_trie.h"

static bool read_target(const json_t *value, struct schema *schema, struct error *error)
{
    schema->is_on_exchange = json_member(value, "exchange") != NULL;
    if (schema->is_on_exchange == (json_member(value, "queue") != NULL))
        return error_set(error, ERROR_INVALID, "a schema needs either 'exchange' or 'queue'");
    schema->key = SLICE("#");
    if (!json_require_text(value, schema->is_on_exchange ? "exchange" : "queue", &schema->target, error) ||
        !json_get_text(value, "routing_key", &schema->key, error))
        return false;
    if (schema->is_on_exchange && !schema->target.length)
        return error_set(error, ERROR_INVALID,
                         "exchange: the default exchange takes no schema; name the queue");
    return max_u64(topic_level_count(schema->key, false), topic_level_count(schema->key, true)) <=
               TOPIC_PATTERN_LEVELS_MAX ||
           error_set(error, ERROR_LIMIT, "routing_key: a pattern may have %d levels at most",
                     TOPIC_PATTERN_LEVELS_MAX);
}

static bool read_invalid(const json_t *invalid, struct schema *schema, struct error *error)
{
    if (!invalid)
        return true;
    if (!json_check_members(invalid, " queue ", error) ||
        !json_require_text(invalid, "queue", &schema->invalid_queue, error))
        return error_prefix(error, "invalid: ");
    return schema->is_on_exchange || !slice_equal(schema->invalid_queue, schema->target) ||
           error_set(error, ERROR_INVALID,
                     "invalid: that is the queue which the schema guards; name another");
}

/* If it succeeds, the validator is the caller's to free. */
static bool read_schema(const json_t *value, uint64_t seed, struct schema *schema, struct error *error)
{
    if (!json_check_members(value, " exchange queue routing_key schema invalid ", error) ||
        !read_target(value, schema, error) || !read_invalid(json_member(value, "invalid"), schema, error))
        return false;
    if (!json_member(value, "schema"))
        return error_set(error, ERROR_INVALID,
                         "'schema' is missing: give a JSON Schema, such as {type: object}");
    schema->validator = validator_compile(json_member(value, "schema"), seed, error);
    return schema->validator || error_prefix(error, "schema: ");
}

static bool check(const json_t *value, struct needs *needs, struct error *error)
{
    struct schema schema = {0};
    if (!read_schema(value, 0, &schema, error))
        return false;
    validator_free(schema.validator);
    needs_add(needs, (struct need){USE_CONTROL, schema.is_on_exchange, .name = schema.target});
    if (!schema.invalid_queue.data)
        return true;
    /* Whoever may divert a message may read it. */
    needs_add(needs, (struct need){USE_READ, schema.is_on_exchange, .name = schema.target});
    needs_add_queue(needs, USE_WRITE, schema.invalid_queue);
    return true;
}

static bool start(struct definition *definition, struct error *error)
{
    struct schema *schema = memory_alloc(sizeof *schema);
    *schema = (struct schema){definition->vhost, .name = definition->name};
    if (!read_schema(definition->value, definition->vhost->broker->hash_seed, schema, error)) {
        free(schema);
        return false;
    }
    checkpost_add(schema);
    definition->instance = schema;
    return true;
}

static void stop(struct definition *definition)
{
    struct schema *schema = definition->instance;
    checkpost_remove(schema);
    validator_free(schema->validator);
    free(schema);
}

static void put_status(const struct definition *definition, json_t *status)
{
    const struct schema *schema = definition->instance;
    json_put_string(status, "state", "running");
    json_put_count(status, "passed", schema->passed);
    json_put_count(status, "refused", schema->refused);
    json_put_count(status, "diverted", schema->diverted);
    if (schema->last_fault.kind)
        json_put_string(status, "last_error", schema->last_fault.text);
}

static const struct bus_counter counters[] = {
    {"passed", "Messages that fitted the schema"},
    {"refused", "Publishes that it refused"},
    {"diverted", "Messages that it sent to its queue for invalid ones"},
    {0},
};

const struct bus_kind schema_kind = {
    .name = "schema",
    .plural = "schemas",
    .has_section = true,
    .starts_at_once = true,
    .check = check,
    .start = start,
    .stop = stop,
    .status = put_status,
    .counters = counters,
};
