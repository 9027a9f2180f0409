/* The routes for access keys. A secret is told once, to the request that has the broker make it up. */
#include "api/call.h"
#include "api/listing.h"
#include "core/access/key.h"

static json_t *describe(const struct access_key *key)
{
    return json_pack("{so so so}", "id", json_of_slice(key->id), "user", json_of_slice(key->user->name),
                     "vhost", json_of_slice(key->vhost->name));
}

static bool list_keys(struct call *call, struct error *error)
{
    json_t *rows = json_array();
    struct access_key key;
    for (const void *cursor = NULL; access_key_next(call->broker, &cursor, &key);)
        json_array_append_new(rows, describe(&key));
    return listing_answer_rows(call, rows, error);
}

static bool require_key(const struct call *call, struct access_key *key, struct error *error)
{
    struct slice id = call_parameter(call, "id");
    return access_key_find(call->broker, id, key) ||
           error_set(error, ERROR_NOT_FOUND, "there is no access key '%.*s'", SLICE_ARGS(id));
}

static bool get_key(struct call *call, struct error *error)
{
    struct access_key key;
    return require_key(call, &key, error) && call_answer_json(call, 200, describe(&key));
}

static bool read_owners(const struct call *call, const json_t *body, struct access_key *key,
                        struct error *error)
{
    struct slice user, vhost = SLICE("/");
    if (!json_require_text(body, "user", &user, error) || !json_get_text(body, "vhost", &vhost, error))
        return false;
    key->user = user_find(call->broker, user);
    key->vhost = vhost_find(call->broker, vhost);
    if (!key->user)
        return error_set(error, ERROR_INVALID, "there is no user '%.*s'", SLICE_ARGS(user));
    return key->vhost || error_set(error, ERROR_INVALID, "there is no vhost '%.*s'", SLICE_ARGS(vhost));
}

static bool store(struct call *call, const struct access_key *key, struct error *error)
{
    if (!access_key_check(call->broker, key, error))
        return false;
    call_log(call, "sets access key '%.*s' for user '%.*s' in vhost '%.*s'", SLICE_ARGS(key->id),
             SLICE_ARGS(key->user->name), SLICE_ARGS(key->vhost->name));
    access_key_put(call->broker, key);
    return true;
}

static bool generate_key(struct call *call, struct error *error)
{
    struct access_key_texts texts = access_key_generate(call->broker);
    struct access_key key = {slice_of_string(texts.id), .secret = slice_of_string(texts.secret)};
    const json_t *body = call_body(call, error);
    if (!body || !json_check_members(body, " user vhost ", error) || !read_owners(call, body, &key, error) ||
        !store(call, &key, error))
        return false;
    json_t *answer = describe(&key);
    json_put_text(answer, "secret", key.secret);
    return call_answer_json(call, 201, answer);
}

static bool put_key(struct call *call, struct error *error)
{
    struct access_key old, key = {.id = call_parameter(call, "id")};
    bool is_new = !access_key_find(call->broker, key.id, &old);
    const json_t *body = call_body(call, error);
    return body && json_check_members(body, " user vhost secret ", error) &&
           read_owners(call, body, &key, error) && json_require_text(body, "secret", &key.secret, error) &&
           store(call, &key, error) && call_stored(call, is_new);
}

static bool delete_key(struct call *call, struct error *error)
{
    struct access_key key;
    if (!require_key(call, &key, error))
        return false;
    call_log(call, "deletes access key '%.*s'", SLICE_ARGS(key.id));
    access_key_delete(call->broker, key.id);
    return call_done(call);
}

const struct route access_key_routes[] = {
    {"GET", "/api/access-keys", ROUTE_ADMINISTRATOR, ROUTE_BROKER, list_keys},
    {"POST", "/api/access-keys", ROUTE_ADMINISTRATOR, ROUTE_BROKER, generate_key},
    {"GET", "/api/access-keys/{id}", ROUTE_ADMINISTRATOR, ROUTE_BROKER, get_key},
    {"PUT", "/api/access-keys/{id}", ROUTE_ADMINISTRATOR, ROUTE_BROKER, put_key},
    {"DELETE", "/api/access-keys/{id}", ROUTE_ADMINISTRATOR, ROUTE_BROKER, delete_key},
    {0},
};
