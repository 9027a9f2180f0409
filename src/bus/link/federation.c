#include "bus/link/federation.h"

#include "bus/link/sweeper.h"
#include "core/access/pattern.h"
#include "core/identity.h"
#include "core/policy/policy.h"

/* An exchange whose policy names upstreams, or did until now. */
struct federated {
    struct federation *federation;
    struct exchange *exchange;
    struct link link;
    struct list links;
    struct bus_task review;
};

struct federation {
    struct bus *bus;
    struct exchange_watcher watcher;
    struct list exchanges;
    struct map by_exchange; /* the same, by address */
    struct list sweepers;
    uint32_t link_count;
};

static void close_link(struct federated *federated, struct federation_link *link)
{
    struct federation *federation = federated->federation;
    if (!link->upstream.keeps_queue && !federation->bus->broker->stopping)
        sweeper_add(&federation->sweepers, link);
    federation->link_count--;
    link_remove(&link->link);
    federation_link_close(link);
}

static void federated_free(struct federated *federated)
{
    list_each_safe (link, &federated->links, struct federation_link, link)
        close_link(federated, link);
    map_remove_number(&federated->federation->by_exchange, (uintptr_t)federated->exchange);
    link_remove(&federated->link);
    bus_cancel(&federated->review);
    free(federated);
}

/* Which links an exchange is to have */

struct review {
    struct federated *federated;
    struct list unclaimed; /* the links that it had */
};

static struct federation_link *find_link(const struct list *links, const struct definition *upstream,
                                         const json_t *value)
{
    list_each (link, links, struct federation_link, link) {
        if (link->definition == upstream && json_equal(link->value, value))
            return link;
    }
    return NULL;
}

/* `changes` is a member of a set, or NULL. An upstream that does not exist is passed over. */
static void want(struct review *review, struct definition *upstream, json_t *changes)
{
    struct federated *federated = review->federated;
    struct federation *federation = federated->federation;
    if (!upstream || !upstream->instance)
        return;
    json_t *value = json_copy(upstream->value);
    json_object_update(value, changes);
    json_object_del(value, "upstream");
    struct federation_link *link = find_link(&review->unclaimed, upstream, value);
    if (link) {
        list_move_to_end(&federated->links, &link->link);
    } else if (federation->link_count >= FEDERATION_LINKS_MAX) {
        definition_log(upstream, LOG_ERROR, "exchange '%.*s' is not federated: there are %d links already",
                       SLICE_ARGS(federated->exchange->name), FEDERATION_LINKS_MAX);
    } else if (!find_link(&federated->links, upstream, value)) {
        link = federation_link_open(upstream, federated->exchange, json_incref(value));
        list_append(&federated->links, &link->link);
        federation->link_count++;
    }
    json_decref(value);
}

static struct definition *find_definition(const struct review *review, const struct bus_kind *kind,
                                          struct slice name)
{
    const struct federated *federated = review->federated;
    return definition_find(federated->federation->bus, kind, federated->exchange->vhost, name);
}

static void want_one(struct review *review, struct slice name)
{
    want(review, find_definition(review, &upstream_kind, name), NULL);
}

static void want_matching(struct review *review, struct slice text)
{
    struct bus *bus = review->federated->federation->bus;
    struct error unused;
    struct pattern *pattern = pattern_compile(text, &unused);
    if (!pattern)
        return;
    list_each (definition, &bus->definitions.members, struct definition, listed) {
        if (definition->kind == &upstream_kind && definition->vhost == review->federated->exchange->vhost &&
            pattern_matches(pattern, definition->name, &bus->broker->access.matcher))
            want(review, definition, NULL);
    }
    pattern_free(pattern);
}

static void want_set(struct review *review, struct slice name)
{
    const struct definition *set = find_definition(review, &upstream_set_kind, name);
    if (slice_is(name, "all")) {
        want_matching(review, SLICE(".*"));
        return;
    }
    for (size_t i = 0; set && set->instance && i < json_array_size(set->value); i++) {
        json_t *member = json_array_get(set->value, i);
        want(review, find_definition(review, &upstream_kind, json_slice(json_object_get(member, "upstream"))),
             member);
    }
}

static const struct policy_key {
    struct slice name;
    void (*want)(struct review *review, struct slice value);
} policy_keys[] = {
    {SLICE_INIT("federation-upstream"), want_one},
    {SLICE_INIT("federation-upstream-set"), want_set},
    {SLICE_INIT("federation-upstream-pattern"), want_matching},
};

/* Nothing may publish to an internal exchange. And a link's own must not be federated in their turn. */
static const struct policy_key *find_policy_key(const struct exchange *exchange, struct field *field)
{
    for (size_t i = 0; exchange->policy && !exchange->internal && i < count_of(policy_keys); i++) {
        if (fields_find(exchange->policy->declared.definition, policy_keys[i].name, field))
            return field->kind == FIELD_TEXT ? &policy_keys[i] : NULL;
    }
    return NULL;
}

static void review_links(struct bus_task *task)
{
    struct federated *federated = container_of(task, struct federated, review);
    struct field field;
    const struct policy_key *key = find_policy_key(federated->exchange, &field);
    if (!key) {
        federated_free(federated);
        return;
    }
    struct review review = {.federated = federated};
    list_init(&review.unclaimed);
    list_splice(&review.unclaimed, &federated->links);
    key->want(&review, field.bytes);
    list_each_safe (link, &review.unclaimed, struct federation_link, link)
        close_link(federated, link);
    list_each (link, &federated->links, struct federation_link, link)
        sweeper_spare(&federated->federation->sweepers, link);
}

/* What the core tells */

static struct federated *find_federated(struct exchange_watcher *watcher, const struct exchange *exchange)
{
    return map_find_number(&container_of(watcher, struct federation, watcher)->by_exchange,
                           (uintptr_t)exchange);
}

static void on_relinked(struct exchange_watcher *watcher, struct exchange *exchange)
{
    struct federation *federation = container_of(watcher, struct federation, watcher);
    struct federated *federated = find_federated(watcher, exchange);
    struct field unused;
    if (!federated && find_policy_key(exchange, &unused)) {
        federated = memory_alloc(sizeof *federated);
        *federated = (struct federated){federation, .exchange = exchange};
        list_init(&federated->links);
        list_append(&federation->exchanges, &federated->link);
        map_add_number(&federation->by_exchange, (uintptr_t)exchange, federated);
    }
    if (federated)
        bus_post(federation->bus, &federated->review, review_links);
}

static void on_removing(struct exchange_watcher *watcher, struct exchange *exchange)
{
    struct federated *removed = find_federated(watcher, exchange);
    if (removed)
        federated_free(removed);
    list_each (federated, &container_of(watcher, struct federation, watcher)->exchanges, struct federated,
               link) {
        list_each (link, &federated->links, struct federation_link, link)
            federation_link_note_removal(link, exchange);
    }
}

static void on_binding(struct exchange_watcher *watcher, const struct binding *binding, bool added)
{
    struct federated *federated = find_federated(watcher, binding->source);
    if (!federated)
        return;
    list_each (link, &federated->links, struct federation_link, link)
        federation_link_note_binding(link, binding, added);
}

static void open_federation(struct bus *bus)
{
    struct federation *federation = bus->federation = memory_alloc(sizeof *federation);
    *federation = (struct federation){bus, .watcher = {on_relinked, on_removing, on_binding}};
    list_init(&federation->exchanges);
    list_init(&federation->sweepers);
    identity_establish(bus->broker);
    bus->broker->exchange_watcher = &federation->watcher;
    list_each (exchange, &bus->broker->all_exchanges.members, struct exchange, listed)
        on_relinked(&federation->watcher, exchange);
}

static void close_federation(struct bus *bus)
{
    struct federation *federation = bus->federation;
    bus->broker->exchange_watcher = NULL;
    list_each_safe (federated, &federation->exchanges, struct federated, link)
        federated_free(federated);
    sweeper_cancel_all(&federation->sweepers);
    map_free(&federation->by_exchange);
    free(federation);
    bus->federation = NULL;
}

/* The two kinds of definition. They have no state of their own, and only cause reviews. */

static bool check_upstream(const json_t *value, struct needs *needs, struct error *error)
{
    struct upstream upstream;
    needs->reaches_outside = true;
    bool sound = upstream_read(&upstream, value, error);
    upstream_free(&upstream);
    return sound;
}

/* A set can point an upstream's login at another exchange. */
static bool check_set(const json_t *value, struct needs *needs, struct error *error)
{
    needs->reaches_outside = true;
    if (slice_is(needs->name, "all"))
        return error_set(error, ERROR_INVALID,
                         "the set 'all' is built in, and has every upstream of the vhost");
    return upstream_set_check(value, error);
}

static void note_change(struct definition *definition)
{
    list_each (federated, &definition->bus->federation->exchanges, struct federated, link) {
        if (federated->exchange->vhost != definition->vhost)
            continue;
        list_each_safe (link, &federated->links, struct federation_link, link) {
            if (link->definition == definition)
                close_link(federated, link);
        }
        bus_post(definition->bus, &federated->review, review_links);
    }
}

static bool start(struct definition *definition, UNUSED struct error *error)
{
    definition->instance = definition;
    note_change(definition);
    return true;
}

static void put_status(UNUSED const struct definition *definition, json_t *status)
{
    json_put_string(status, "state", "defined");
}

const struct bus_kind upstream_kind = {
    .name = "federation-upstream",
    .plural = "federation-upstreams",
    .secrets = " uri ",
    .check = check_upstream,
    .start = start,
    .stop = note_change,
    .status = put_status,
    .open = open_federation,
    .close = close_federation,
};

const struct bus_kind upstream_set_kind = {
    .name = "federation-upstream-set",
    .plural = "federation-upstream-sets",
    .secrets = "",
    .is_list = true,
    .check = check_set,
    .start = start,
    .stop = note_change,
    .status = put_status,
};

/* For the API */

void federation_list_links(const struct bus *bus, const struct vhost *vhost, json_t *rows)
{
    list_each (federated, &bus->federation->exchanges, struct federated, link) {
        if (federated->exchange->vhost != vhost)
            continue;
        list_each (link, &federated->links, struct federation_link, link)
            json_array_append_new(rows, federation_link_status(link));
    }
}

bool federation_restart_link(const struct bus *bus, const struct vhost *vhost, struct slice id)
{
    list_each (federated, &bus->federation->exchanges, struct federated, link) {
        list_each (link, &federated->links, struct federation_link, link) {
            if (federated->exchange->vhost == vhost && slice_is(id, link->id)) {
                federation_link_restart(link);
                return true;
            }
        }
    }
    return false;
}
