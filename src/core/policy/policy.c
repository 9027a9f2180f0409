#include "core/policy/policy.h"

#include "core/access/pattern.h"
#include "core/policy/tuning.h"
#include "core/routing/exchange.h"

enum { POLICY_NAME_MAX = 255, DEFINITION_MAX = 64 * 1024 };

#define ALTERNATE "alternate-exchange"

struct policy *policy_find(const struct vhost *vhost, struct slice name, bool of_operator)
{
    list_each (policy, &vhost->policies, struct policy, link) {
        if (policy->declared.of_operator == of_operator && slice_equal(policy->declared.name, name))
            return policy;
    }
    return NULL;
}

static bool covers_queue(const struct policy *policy, const struct queue *queue)
{
    enum policy_target target = policy->declared.target;
    return (target == POLICY_FOR_ALL || target == POLICY_FOR_QUEUES ||
            target == POLICY_FOR_CLASSIC_QUEUES + (unsigned)queue->settings.type) &&
           pattern_matches(policy->pattern, queue->name, &queue->broker->access.matcher);
}

static bool covers_exchange(const struct policy *policy, const struct exchange *exchange)
{
    return policy->declared.target <= POLICY_FOR_EXCHANGES && !policy->declared.of_operator &&
           exchange->name.length &&
           pattern_matches(policy->pattern, exchange->name, &exchange->vhost->broker->access.matcher);
}

void policy_link_queue(struct queue *queue)
{
    bool was_tuned = queue->policy || queue->operator_policy;
    queue->policy = queue->operator_policy = NULL;
    list_each (policy, &queue->vhost->policies, struct policy, link) {
        const struct policy **slot = policy->declared.of_operator ? &queue->operator_policy : &queue->policy;
        if (!*slot && covers_queue(policy, queue))
            *slot = policy;
    }
    if (was_tuned || queue->policy || queue->operator_policy || queue->override)
        tuning_apply(queue);
}

void policy_link_exchange(struct exchange *exchange)
{
    exchange->policy = NULL;
    list_each (policy, &exchange->vhost->policies, struct policy, link) {
        if (!exchange->policy && covers_exchange(policy, exchange))
            exchange->policy = policy;
    }
    struct field field;
    exchange->has_alternate =
        (fields_find(exchange->arguments, SLICE(ALTERNATE), &field) && field.kind == FIELD_TEXT) ||
        (exchange->policy && fields_find(exchange->policy->declared.definition, SLICE(ALTERNATE), &field));
    exchange->alternate = exchange->has_alternate ? field.bytes : (struct slice){0};
    struct exchange_watcher *watcher = exchange->vhost->broker->exchange_watcher;
    if (watcher)
        watcher->relinked(watcher, exchange);
}

void policy_link_all(struct broker *broker)
{
    list_each (queue, &broker->all_queues.members, struct queue, listed)
        policy_link_queue(queue);
    list_each (exchange, &broker->all_exchanges.members, struct exchange, listed)
        policy_link_exchange(exchange);
}

/* Takes `old` out of effect and puts `fresh` in. Either may be NULL. */
static void relink(struct vhost *vhost, const struct policy *old, const struct policy *fresh)
{
    struct slice *name;
    map_each (name, &vhost->queues) {
        struct queue *queue = container_of(name, struct queue, name);
        if ((old && (queue->policy == old || queue->operator_policy == old)) ||
            (fresh && covers_queue(fresh, queue)))
            policy_link_queue(queue);
    }
    map_each (name, &vhost->exchanges) {
        struct exchange *exchange = container_of(name, struct exchange, name);
        if ((old && exchange->policy == old) || (fresh && covers_exchange(fresh, exchange)))
            policy_link_exchange(exchange);
    }
}

static bool is_always_idle(struct slice key)
{
    static const char *const idle[] = {
        "ha-mode",
        "ha-params",
        "ha-sync-mode",
        "ha-sync-batch-size",
        "ha-promote-on-shutdown",
        "ha-promote-on-failure",
        "target-group-size",
    };
    for (size_t i = 0; i < count_of(idle); i++) {
        if (slice_is(key, idle[i]))
            return true;
    }
    return arguments_key_is_idle(key);
}

static bool is_for_federation(struct slice key)
{
    return slice_is(key, "federation-upstream") || slice_is(key, "federation-upstream-set") ||
           slice_is(key, "federation-upstream-pattern");
}

bool policy_key_is_idle(const struct policy_declaration *policy, struct slice key)
{
    return is_for_federation(key) ? policy->target > POLICY_FOR_EXCHANGES : is_always_idle(key);
}

static bool check_upstreams(const struct field *field, struct error *error)
{
    if (field->kind != FIELD_TEXT)
        return argument_refuse(field, "text", error);
    if (!slice_is(field->name, "federation-upstream-pattern"))
        return true;
    struct pattern *pattern = pattern_compile(field->bytes, error);
    if (!pattern)
        return error_prefix(error, "federation-upstream-pattern: ");
    pattern_free(pattern);
    return true;
}

static bool check_federation(struct slice definition, struct error *error)
{
    size_t count = 0;
    struct input in = input_of(definition);
    for (struct field field; fields_next(&in, &field);) {
        if (!is_for_federation(field.name))
            continue;
        if (!check_upstreams(&field, error))
            return error_prefix(error, "definition: ");
        count++;
    }
    return count <= 1 ||
           error_set(error, ERROR_INVALID,
                     "definition: give only one of federation-upstream, federation-upstream-set "
                     "and federation-upstream-pattern");
}

static bool check_key(const struct field *field, struct error *error)
{
    if (slice_is(field->name, ALTERNATE))
        return field->kind == FIELD_TEXT || argument_refuse(field, "the name of an exchange", error);
    return is_always_idle(field->name) || is_for_federation(field->name) ||
           arguments_check_policy_key(field, error);
}

static bool check(const struct policy_declaration *declaration, struct error *error)
{
    struct slice definition = declaration->definition;
    struct field field;
    if (!declaration->name.length || declaration->name.length > POLICY_NAME_MAX)
        return error_set(error, ERROR_INVALID, "a policy's name must take from 1 to %d bytes",
                         POLICY_NAME_MAX);
    if (definition.length > DEFINITION_MAX)
        return error_set(error, ERROR_LIMIT, "the definition may take %d bytes at most", DEFINITION_MAX);
    if (!definition.length)
        return error_set(error, ERROR_INVALID,
                         "the definition must set something, as in {\"max-length\": 1000}");
    if (fields_find(definition, SLICE("dead-letter-queue"), &field) &&
        fields_find(definition, SLICE("dead-letter-exchange"), &field))
        return error_set(
            error, ERROR_INVALID,
            "dead-letter-queue and dead-letter-exchange both say where dead letters go; give one of them");
    for (struct input in = input_of(definition); fields_next(&in, &field);) {
        if (!check_key(&field, error))
            return error_prefix(error, "definition: ");
    }
    return true;
}

static bool comes_before(const struct policy_declaration *a, const struct policy_declaration *b)
{
    return a->priority != b->priority ? a->priority > b->priority : slice_compare(a->name, b->name) < 0;
}

/* Logs nothing, and does not put it into effect. */
static struct policy *create(struct vhost *vhost, const struct policy_declaration *declaration,
                             struct error *error)
{
    if (!check(declaration, error))
        return NULL;
    struct pattern *pattern = pattern_compile(declaration->pattern, error);
    if (!pattern)
        return NULL;
    struct policy *policy = memory_alloc(sizeof *policy);
    *policy = (struct policy){
        .object.type = &policy_object_type, .vhost = vhost, .declared = *declaration, .pattern = pattern};
    policy->declared.name = slice_copy(declaration->name);
    policy->declared.pattern = slice_copy(declaration->pattern);
    policy->declared.definition = slice_copy(declaration->definition);

    struct link *ahead = vhost->policies.ring.previous;
    while (ahead != &vhost->policies.ring &&
           comes_before(declaration, &container_of(ahead, struct policy, link)->declared))
        ahead = ahead->previous;
    link_insert_after(ahead, &policy->link);
    vhost->policy_count++;
    return policy;
}

static void replace(struct vhost *vhost, struct policy *old, struct policy *fresh)
{
    if (old)
        link_remove(&old->link);
    relink(vhost, old, fresh);
    if (old)
        object_delete(vhost->broker, &old->object);
    if (fresh)
        object_persist(vhost->broker, &fresh->object);
}

bool policy_put(struct vhost *vhost, const struct policy_declaration *declaration, struct error *error)
{
    struct policy *old = policy_find(vhost, declaration->name, declaration->of_operator);
    if (!old && vhost->policy_count >= POLICIES_MAX)
        return error_set(error, ERROR_LIMIT, "a vhost may have %d policies at most; delete some",
                         POLICIES_MAX);
    struct policy *fresh =
        check_federation(declaration->definition, error) ? create(vhost, declaration, error) : NULL;
    if (fresh)
        replace(vhost, old, fresh);
    return fresh != NULL;
}

void policy_delete(struct policy *policy)
{
    replace(policy->vhost, policy, NULL);
}

static void describe(const struct object *object, struct buffer *out)
{
    const struct policy *policy = container_of(object, struct policy, object);
    buffer_varint(out, policy->vhost->object.id);
    buffer_u8(out, policy->declared.of_operator);
    buffer_u8(out, policy->declared.target);
    buffer_signed_varint(out, policy->declared.priority);
    buffer_counted(out, policy->declared.name);
    buffer_counted(out, policy->declared.pattern);
    buffer_counted(out, policy->declared.definition);
}

static struct object *restore(struct broker *broker, struct input *in)
{
    struct object *owner = object_find(broker, input_varint(in), OBJECT_VHOST);
    struct policy_declaration declaration;
    declaration.of_operator = input_u8(in);
    declaration.target = input_u8(in);
    declaration.priority = input_signed_varint(in);
    declaration.name = input_counted(in);
    declaration.pattern = input_counted(in);
    declaration.definition = input_counted(in);
    if (!owner || !input_ok(in))
        return NULL;
    struct error error;
    bool sound = declaration.target < POLICY_TARGET_COUNT && fields_valid(declaration.definition);
    struct policy *policy =
        sound ? create(container_of(owner, struct vhost, object), &declaration, &error) : NULL;
    if (!policy) {
        input_fail(in);
        return NULL;
    }
    return &policy->object;
}

static void destroy(struct broker *broker, struct object *object)
{
    struct policy *policy = container_of(object, struct policy, object);
    object_forget(broker, object);
    link_remove(&policy->link);
    policy->vhost->policy_count--;
    pattern_free(policy->pattern);
    slice_free(&policy->declared.name);
    slice_free(&policy->declared.pattern);
    slice_free(&policy->declared.definition);
    free(policy);
}

void policy_destroy_all(struct vhost *vhost)
{
    list_each_safe (policy, &vhost->policies, struct policy, link)
        destroy(vhost->broker, &policy->object);
}

const struct object_type policy_object_type = {
    .kind = OBJECT_POLICY,
    .describe = describe,
    .restore = restore,
    .destroy = destroy,
};
