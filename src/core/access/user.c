#include "core/access/user.h"

#include "core/access/key.h"
#include "core/access/permission.h"
#include "core/client.h"

struct user *user_find(const struct broker *broker, struct slice name)
{
    return map_find(&broker->access.users, name, struct user, name);
}

bool user_check(const struct user_definition *definition, struct error *error)
{
    return name_check("a user's name", definition->name, error) &&
           name_check_text("a user's tags", definition->tags, TAGS_LENGTH_MAX, error);
}

bool user_matches(const struct user *user, const struct user_definition *definition)
{
    return slice_equal(user->tags, definition->tags) &&
           (!definition->password || password_equal(&user->password, definition->password));
}

static unsigned roles_of(struct slice tags)
{
    static const struct {
        const char *tag;
        unsigned roles;
    } meanings[] = {
        {"management", ROLE_MANAGEMENT},
        {"policymaker", ROLE_MANAGEMENT | ROLE_POLICYMAKER},
        {"monitoring", ROLE_MANAGEMENT | ROLE_MONITORING},
        {"administrator", ROLE_MANAGEMENT | ROLE_POLICYMAKER | ROLE_MONITORING | ROLE_ADMINISTRATOR},
        {"impersonator", ROLE_IMPERSONATOR},
    };
    unsigned roles = 0;
    for (struct slice tag; name_next_tag(&tags, &tag);) {
        for (size_t i = 0; i < count_of(meanings); i++)
            roles |= slice_is(tag, meanings[i].tag) ? meanings[i].roles : 0;
    }
    return roles;
}

static void change(struct user *user, const struct user_definition *definition)
{
    struct slice tags = slice_copy(definition->tags);
    slice_free(&user->tags);
    user->tags = tags;
    user->roles = roles_of(tags);
    if (definition->password && !password_equal(&user->password, definition->password)) {
        user->password = *definition->password;
        user->has_proof = false;
    }
}

static struct user *create(struct broker *broker, const struct user_definition *definition)
{
    struct user *user = memory_new(struct user);
    user->object.type = &user_object_type;
    user->name = slice_copy(definition->name);
    list_init(&user->clients);
    change(user, definition);
    map_add(&broker->access.users, &user->name);
    return user;
}

struct user *user_put(struct broker *broker, const struct user_definition *definition)
{
    struct user *user = user_find(broker, definition->name);
    if (!user) {
        user = create(broker, definition);
        object_persist(broker, &user->object);
    } else if (!user_matches(user, definition)) {
        change(user, definition);
        object_update(broker, &user->object);
    }
    return user;
}

void user_delete(struct broker *broker, struct user *user)
{
    struct buffer reason = {0};
    buffer_printf(&reason, "user '%.*s' is deleted", SLICE_ARGS(user->name));
    for (struct client *client; (client = list_first(&user->clients, struct client, of_user));) {
        rights_withdraw(client);
        client_evict(client, (const char *)reason.data);
    }
    buffer_free(&reason);
    if (broker->access.user_watcher)
        broker->access.user_watcher->removing(broker->access.user_watcher, user);
    access_key_delete_all(broker, &user->object);
    object_delete(broker, &user->object);
}

/* The description: counted, the name and the tags; a byte for the password's scheme; counted, its hash. */
static void describe(const struct object *object, struct buffer *out)
{
    const struct user *user = container_of(object, struct user, object);
    buffer_counted(out, user->name);
    buffer_counted(out, user->tags);
    buffer_u8(out, (uint8_t)user->password.scheme);
    buffer_counted(out, password_hash(&user->password));
}

static struct user_definition read_description(struct input *in, struct password *password)
{
    struct user_definition definition = {.password = password};
    definition.name = input_counted(in);
    definition.tags = input_counted(in);
    uint8_t scheme = input_u8(in);
    struct error error;
    if (scheme >= PASSWORD_SCHEME_COUNT || !password_import(password, scheme, input_counted(in), &error))
        input_fail(in);
    return definition;
}

static struct object *restore(struct broker *broker, struct input *in)
{
    struct password password;
    struct user_definition definition = read_description(in, &password);
    if (user_find(broker, definition.name))
        input_fail(in);
    return input_ok(in) ? &create(broker, &definition)->object : NULL;
}

static void update(struct object *object, struct input *in)
{
    struct password password;
    struct user_definition definition = read_description(in, &password);
    if (input_ok(in))
        change(container_of(object, struct user, object), &definition);
}

static void destroy(struct broker *broker, struct object *object)
{
    struct user *user = container_of(object, struct user, object);
    object_destroy_named(broker, &user->permissions,
                         (ptrdiff_t)offsetof(struct permission, object) -
                             (ptrdiff_t)offsetof(struct permission, key));
    object_forget(broker, object);
    map_remove(&broker->access.users, &user->name);
    slice_free(&user->name);
    slice_free(&user->tags);
    free(user);
}

const struct object_type user_object_type = {
    .kind = OBJECT_USER,
    .describe = describe,
    .restore = restore,
    .update = update,
    .destroy = destroy,
};
