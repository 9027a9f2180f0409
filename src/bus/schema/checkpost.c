#include "bus/schema/checkpost.h"

#include "bus/aside.h"
#include "bus/schema/body.h"
#include "core/inspection.h"
#include "core/queue/queue.h"

/* An exchange or a queue that has schemas. */
struct target {
    struct slice name;
    struct topic_trie schemas;
};

typedef ARRAY_OF(struct schema *) schema_list;

struct checkpost {
    struct inspector inspector;
    struct map exchanges, queues; /* targets by name */

    /* For the message in hand. */
    uint64_t stamp;
    struct topic_search search;
    schema_list matching, passed;
    ARRAY_OF(struct exchange *) closed;
    ARRAY_OF(struct queue *) admitted;
};

/* One message on its way past the schemas. */
struct passage {
    struct checkpost *post;
    struct inspection *inspection;
    bool is_trusted;    /* every schema is taken to pass it, to find out which they are */
    uint64_t clearance; /* stands for the set of those that have */
    json_t *body;       /* read when it is first needed */
    struct error *error;
};

enum verdict { VERDICT_PASSED, VERDICT_WITHHELD, VERDICT_REFUSED };

/* Finding the schemas */

static void match_key(struct checkpost *post, struct target *target, struct slice key, bool slashed)
{
    topic_trie_search(&target->schemas, key, slashed, &post->search);
    for (size_t i = 0; i < post->search.reached.count; i++) {
        list_each (filing, topic_node_entries(post->search.reached.items[i]), struct filing, link) {
            if (filing->schema->stamp != post->stamp)
                array_push(&post->matching, filing->schema);
            filing->schema->stamp = post->stamp;
        }
    }
}

/* A message is routed by the keys in CC and BCC too, so they count here. */
static void match(struct checkpost *post, struct target *target, const struct message *message)
{
    static const struct slice copies[] = {SLICE_INIT("CC"), SLICE_INIT("BCC")};
    bool slashed = message->flags & MESSAGE_SLASHED_KEY;
    post->stamp++;
    post->matching.count = 0;
    match_key(post, target, message_key(message), slashed);
    for (size_t i = 0; message->flags & MESSAGE_COPIED && i < count_of(copies); i++) {
        struct field field;
        if (!message_header(message, copies[i], &field) || field.kind != FIELD_ARRAY)
            continue;
        for (struct input keys = input_of(field.bytes); fields_next_item(&keys, &field);) {
            if (field.kind == FIELD_TEXT)
                match_key(post, target, field.bytes, slashed);
        }
    }
}

/* Judging */

/* A queue gets one copy, however many schemas send it there. */
static void divert(struct inspection *inspection, const struct schema *schema, struct queue *queue,
                   const char *fault)
{
    for (size_t i = 0; i < inspection->diversions.count; i++) {
        if (inspection->diversions.items[i].queue == queue)
            return;
    }
    const struct aside_note notes[] = {{"x-schema", schema->name},
                                       {"x-schema-error", slice_of_string(fault)}};
    array_push(&inspection->diversions,
               (struct diversion){queue, aside_copy(inspection->message, notes, count_of(notes))});
}

static bool fits(struct passage *passage, const struct schema *schema)
{
    if (!passage->body)
        passage->body = body_parse(message_body(passage->inspection->message), passage->error);
    return passage->body && validator_check(schema->validator, passage->body, passage->error);
}

static enum verdict judge(struct passage *passage, struct schema *schema)
{
    struct inspection *inspection = passage->inspection;
    /* This only takes a retained message away. It may do so, and no consumer here is given an empty body. */
    if (inspection->message->flags & MESSAGE_RETAINED && !inspection->message->body_length)
        return VERDICT_WITHHELD;
    if (passage->is_trusted || fits(passage, schema)) {
        passage->clearance += schema->mark;
        array_push(&passage->post->passed, schema);
        return VERDICT_PASSED;
    }
    const struct error *fault = &schema->last_fault;
    schema->last_fault = *passage->error;
    struct queue *queue =
        schema->invalid_queue.data ? queue_find(schema->vhost, schema->invalid_queue) : NULL;
    if (queue && !queue->owner) {
        schema->diverted += inspection->is_final;
        divert(inspection, schema, queue, fault->text);
        return VERDICT_WITHHELD;
    }
    schema->refused++;
    error_format(passage->error, ERROR_INVALID, "schema '%.*s': %s%s", SLICE_ARGS(schema->name), fault->text,
                 schema->invalid_queue.data ? "; its queue for invalid messages is missing" : "");
    return VERDICT_REFUSED;
}

/* The worst verdict of the schemas of one exchange or queue. */
static enum verdict visit(struct passage *passage, const struct map *targets, struct slice name)
{
    struct checkpost *post = passage->post;
    struct target *target = map_find(targets, name, struct target, name);
    if (!target)
        return VERDICT_PASSED;
    match(post, target, passage->inspection->message);
    enum verdict worst = VERDICT_PASSED;
    for (size_t i = 0; worst != VERDICT_REFUSED && i < post->matching.count; i++)
        worst = (enum verdict)max_u64(worst, judge(passage, post->matching.items[i]));
    passage->inspection->is_withheld |= worst == VERDICT_WITHHELD;
    return worst;
}

/* Leaves the route as it is without the exchanges that withhold the message. */
static bool pass_exchanges(struct passage *passage)
{
    struct checkpost *post = passage->post;
    struct inspection *inspection = passage->inspection;
    struct router *router = inspection->exchange->vhost->broker->router;
    enum verdict verdict = visit(passage, &post->exchanges, inspection->exchange->name);
    if (verdict != VERDICT_PASSED) {
        inspection->route.count = 0;
        return verdict == VERDICT_WITHHELD;
    }
    post->closed.count = 0;
    for (size_t i = 0; verdict != VERDICT_REFUSED && i < router_passed(router).count;) {
        struct exchange *exchange = router_passed(router).items[i];
        verdict = visit(passage, &post->exchanges, exchange->name);
        if (verdict != VERDICT_WITHHELD) {
            i++;
            continue;
        }
        /* Those before it keep their places, since they were not reached through it. */
        array_push(&post->closed, exchange);
        inspection->route = router_route_around(router, inspection->exchange, inspection->message,
                                                (struct exchanges){post->closed.items, post->closed.count});
    }
    return verdict != VERDICT_REFUSED;
}

static bool pass_queues(struct passage *passage)
{
    struct checkpost *post = passage->post;
    struct route *route = &passage->inspection->route;
    if (!post->queues.count)
        return true;
    post->admitted.count = 0;
    for (size_t i = 0; i < route->count; i++) {
        enum verdict verdict = visit(passage, &post->queues, route->queues[i]->name);
        if (verdict == VERDICT_REFUSED)
            return false;
        if (verdict == VERDICT_PASSED)
            array_push(&post->admitted, route->queues[i]);
    }
    *route = (struct route){post->admitted.items, post->admitted.count};
    return true;
}

static bool pass(struct passage *passage, bool is_trusted)
{
    passage->is_trusted = is_trusted;
    passage->clearance = passage->post->passed.count = 0;
    return pass_exchanges(passage) && pass_queues(passage);
}

static bool inspect(struct inspector *inspector, struct inspection *inspection, struct error *error)
{
    struct checkpost *post = container_of(inspector, struct checkpost, inspector);
    struct passage passage = {post, inspection, .error = error};
    bool is_cleared =
        inspection->clearance && pass(&passage, true) && passage.clearance == inspection->clearance;
    bool ok = is_cleared || pass(&passage, false);
    json_decref(passage.body);
    inspection->clearance = passage.clearance;
    for (size_t i = 0; ok && inspection->is_final && i < post->passed.count; i++)
        post->passed.items[i]->passed++;
    return ok;
}

/* Adding and removing */

static struct checkpost *checkpost_of(struct vhost *vhost)
{
    if (!vhost->inspector) {
        struct checkpost *post = memory_new(struct checkpost);
        post->inspector.inspect = inspect;
        post->exchanges.seed = post->queues.seed = vhost->broker->hash_seed;
        vhost->inspector = &post->inspector;
    }
    return container_of(vhost->inspector, struct checkpost, inspector);
}

static void free_checkpost(struct checkpost *post)
{
    map_free(&post->exchanges);
    map_free(&post->queues);
    topic_search_free(&post->search);
    free(post->matching.items);
    free(post->passed.items);
    free(post->closed.items);
    free(post->admitted.items);
    free(post);
}

static struct map *targets_like(struct checkpost *post, const struct schema *schema)
{
    return schema->is_on_exchange ? &post->exchanges : &post->queues;
}

static size_t filing_count(const struct schema *schema)
{
    return memchr(slice_chars(schema->key), '/', schema->key.length) ? 2 : 1;
}

void checkpost_add(struct schema *schema)
{
    struct broker *broker = schema->vhost->broker;
    struct map *targets = targets_like(checkpost_of(schema->vhost), schema);
    struct target *target = map_find(targets, schema->target, struct target, name);
    if (!target) {
        target = memory_alloc(sizeof *target);
        *target = (struct target){slice_copy(schema->target), .schemas.literals.seed = broker->hash_seed};
        map_add(targets, &target->name);
    }
    schema->mark = random_next(broker->random);
    for (size_t i = 0; i < filing_count(schema); i++) {
        struct filing *filing = &schema->filings[i];
        filing->schema = schema;
        filing->node = topic_trie_add(&target->schemas, schema->key, i == 1, &filing->link);
    }
}

void checkpost_remove(struct schema *schema)
{
    struct checkpost *post = checkpost_of(schema->vhost);
    struct map *targets = targets_like(post, schema);
    struct target *target = map_find(targets, schema->target, struct target, name);
    for (size_t i = 0; i < filing_count(schema); i++)
        topic_trie_remove(&target->schemas, schema->filings[i].node, &schema->filings[i].link);
    if (!target->schemas.root && !target->schemas.root_without_dollar) {
        map_remove(targets, &target->name);
        slice_free(&target->name);
        free(target);
    }
    if (!post->exchanges.count && !post->queues.count) {
        free_checkpost(post);
        schema->vhost->inspector = NULL;
    }
}
