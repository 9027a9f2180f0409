#include "cluster/founding.h"

#include <time.h>

#include "cluster/identity.h"

enum { RETRY_MS = 200 };

struct founding {
    const struct founding_request *request;
    struct identity identity;
    struct loop loop;
    struct etcd etcd;
    struct etcd_call call;
    struct register_answer answer;
    struct error failure;
};

/* Asking etcd, one call at a time */

static void do_nothing(UNUSED struct loop *loop)
{
}

static int64_t sleep_on(UNUSED struct loop *loop)
{
    return NEVER;
}

static void end_turn(struct loop *loop)
{
    if (!etcd_call_running(&container_of(loop, struct founding, loop)->call))
        uv_stop(&loop->uv);
}

static const struct loop_owner loop_owner = {do_nothing, end_turn, sleep_on, do_nothing, do_nothing};

static void answered(struct etcd_call *call, const json_t *json, const struct error *failure)
{
    struct founding *founding = container_of(call, struct founding, call);
    founding->answer = etcd_register_answer(json, failure, &founding->failure);
    if (failure) {
        founding->failure = *failure;
        founding->answer.failure = &founding->failure;
    }
}

/* Reads the key or, given a value, swaps that in. It tries again for as long as it has patience. */
static bool ask(struct founding *founding, const struct register_value *value, struct error *error)
{
    int64_t revision = founding->answer.revision;
    for (int64_t deadline = founding->loop.timers.now + founding->request->patience;; uv_sleep(RETRY_MS)) {
        if (value)
            etcd_swap_register(&founding->call, &founding->etcd, revision, value);
        else
            etcd_read_register(&founding->call, &founding->etcd);
        loop_run(&founding->loop);
        if (!founding->answer.failure)
            return true;
        if (founding->loop.timers.now >= deadline || founding->failure.kind == ERROR_DAMAGED)
            return error_set(error, founding->failure.kind, "%s", founding->failure.text);
    }
}

/* The directory */

/* Opened as a single node, it takes all of its log as durable, and has an epoch above all that it knows. */
static bool settle_log(const struct founding_request *request, uint32_t *epoch, struct error *error)
{
    struct broker broker;
    if (!broker_open(&broker, request->broker_options, request->disk, request->random, request->logger,
                     time(NULL) * 1000, error))
        return false;
    *epoch = broker.store.log.epoch;
    broker_begin_stop(&broker);
    return broker_close(&broker, error);
}

static bool check_directory(const struct founding_request *request, const struct identity *identity,
                            struct error *error)
{
    const char *path = request->disk->path;
    if (request->kind == FOUND_FIRST)
        return !identity->cluster ||
               error_set(
                   error, ERROR_CONFLICT,
                   "%s is already node '%s' of a cluster, which is founded once; start it with 'headrace "
                   "serve --node', or see 'headrace cluster recover --help'",
                   path, identity->self.name.text);
    if (!identity->cluster)
        return error_set(error, ERROR_NOT_FOUND, "%s is no node of a cluster; check --data-dir", path);
    return !identity->is_partial ||
           error_set(error, ERROR_CONFLICT, "%s has only a part of a copy; go on from another node", path);
}

/* The key names the directory before the directory names the cluster. If it stops between the two, the node
 * finds itself in the key when it starts. */
static bool found(struct founding *founding, struct error *error)
{
    const struct founding_request *request = founding->request;
    struct identity *identity = &founding->identity;
    if (!ask(founding, NULL, error))
        return false;
    if (request->kind == FOUND_FIRST && founding->answer.revision)
        return error_set(
            error, ERROR_CONFLICT,
            "etcd already has a cluster; join it with 'headrace serve --node' and an empty directory, "
            "or choose another --etcd-prefix");
    identity->self = (struct member){request->name, max_u64(random_next(request->random), 1)};
    struct register_value value = {
        max_u64(random_next(request->random), 1), 0, identity->self, {{identity->self}, 1}};
    if (!settle_log(request, &value.epoch, error) || !identity_write(identity, request->disk, error) ||
        !ask(founding, &value, error))
        return false;
    if (!founding->answer.revision || founding->answer.value.cluster != value.cluster)
        return error_set(error, ERROR_CONFLICT,
                         "the key in etcd has just been changed; stop all nodes, and try again");
    identity->cluster = value.cluster;
    return identity_write(identity, request->disk, error);
}

bool founding_run(const struct founding_request *request, struct error *error)
{
    struct founding founding = {.request = request, .call.done = answered};
    if (!identity_read(&founding.identity, request->disk, error) ||
        !check_directory(request, &founding.identity, error))
        return false;
    if (request->kind == FOUND_NOTHING)
        return identity_remove(request->disk, error);
    if (!loop_open(&founding.loop, &loop_owner, (struct loop_options){0}, request->logger, error))
        return false;
    etcd_open(&founding.etcd, &founding.loop, &request->etcd);
    bool ok = found(&founding, error);
    etcd_close(&founding.etcd);
    loop_close(&founding.loop);
    return ok;
}
