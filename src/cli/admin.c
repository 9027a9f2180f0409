#include "cli/admin.h"

#include <time.h>

#include "cli/command.h"
#include "cli/key_file.h"
#include "cli/offline.h"
#include "cli/password.h"
#include "cluster/identity.h"
#include "core/access/hashing.h"
#include "core/access/permission.h"
#include "net/address.h"
#include "store/directory.h"

/* It stays empty if there is to be no administrator. */
static bool read_admin_password(const struct settings *settings, struct buffer *password, struct error *error)
{
    int sources = (*settings->admin_password != '\0') + (*settings->admin_password_file != '\0');
    if (!*settings->admin_user)
        return !sources ||
               error_set(error, ERROR_INVALID,
                         "an administrator's password is given, but no name; set HEADRACE_ADMIN_USER");
    if (sources != 1)
        return error_set(
            error, ERROR_INVALID,
            "admin-user needs exactly one of HEADRACE_ADMIN_PASSWORD and HEADRACE_ADMIN_PASSWORD_FILE");
    if (!name_check("admin-user", slice_of_string(settings->admin_user), error))
        return false;
    buffer_append(password, slice_of_string(settings->admin_password));
    return password->length || password_read(settings->admin_password_file, password, error) ||
           error_prefix(error, "admin-password-file: ");
}

static struct user *put_with_password(struct broker *broker, struct slice name, struct slice tags,
                                      struct slice text)
{
    const struct user *old = user_find(broker, name);
    struct hashing *hashing = hashing_create(broker);
    struct user_definition definition = {name, tags, hashing_add(hashing, text, old ? &old->password : NULL)};
    hashing_run(hashing);
    struct user *user = user_put(broker, &definition);
    hashing_free(hashing);
    return user;
}

static void replace_guest(struct broker *broker, const struct settings *settings, struct slice password)
{
    struct slice name = slice_of_string(settings->admin_user);
    const struct user *old = user_find(broker, name);
    struct slice tags = old && old->roles & ROLE_ADMINISTRATOR ? old->tags : SLICE("administrator");
    struct user *admin = put_with_password(broker, name, tags, password);
    if (!old) {
        struct slice *vhost;
        map_each (vhost, &broker->vhosts)
            permission_put(admin, container_of(vhost, struct vhost, name), &permission_for_everything);
        logger_say(broker->logger, LOG_INFO, "user '%s' is created as an administrator",
                   settings->admin_user);
    }
    struct user *guest = user_find(broker, SLICE(GUEST));
    if (guest && guest != admin) {
        user_delete(broker, guest);
        logger_say(broker->logger, LOG_INFO, "user 'guest' is deleted, since admin-user replaces it");
    }
}

bool admin_check(const struct settings *settings, struct error *error)
{
    struct buffer password = {0};
    bool sound = read_admin_password(settings, &password, error);
    buffer_free(&password);
    return sound;
}

bool admin_install(struct broker *broker, const struct settings *settings, struct error *error)
{
    struct buffer password = {0};
    bool sound = read_admin_password(settings, &password, error);
    if (sound && password.length)
        replace_guest(broker, settings, buffer_slice(&password));
    buffer_free(&password);
    return sound;
}

static bool listens_beyond_loopback(const struct settings *settings)
{
    for (size_t i = 0; i < settings->listen.count; i++) {
        union address address;
        if (address_parse(&address, settings->listen.items[i], 0) && !address_is_loopback(&address))
            return true;
    }
    return false;
}

void admin_warn(const struct broker *broker, const struct settings *settings)
{
    if (!user_find(broker, SLICE(GUEST)))
        return;
    if (broker->access.allow_remote_guest)
        logger_say(broker->logger, LOG_WARNING,
                   "--allow-remote-guest lets anyone who can reach this broker log in as guest; "
                   "set HEADRACE_ADMIN_USER and HEADRACE_ADMIN_PASSWORD instead");
    else if (broker->access.users.count == 1 && listens_beyond_loopback(settings))
        logger_say(
            broker->logger, LOG_WARNING,
            "nobody can log in from another machine, since guest is the only user and is held to loopback; "
            "set HEADRACE_ADMIN_USER and HEADRACE_ADMIN_PASSWORD, or give --allow-remote-guest");
}

/* Resetting a password */

static const struct logger warnings = {LOG_WARNING, logger_write_stderr};

/* The broker takes no turn, so no message expires or moves. */
static bool reset_in(struct directory *directory, const struct settings *settings, const char *name,
                     struct slice text, struct error *error)
{
    struct broker broker;
    struct random random = random_system();
    if (!identity_check_single(&directory->disk, error) ||
        !broker_open(&broker, &settings->broker, &directory->disk, &random, &warnings, time(NULL) * 1000,
                     error))
        return false;
    const struct user *user = user_find(&broker, slice_of_string(name));
    bool exists = user != NULL;
    if (exists)
        put_with_password(&broker, user->name, user->tags, text);
    broker_begin_stop(&broker);
    return broker_close(&broker, error) &&
           (exists || error_set(error, ERROR_NOT_FOUND,
                                "there is no user '%s' in %s; to make a new administrator, start the broker "
                                "with HEADRACE_ADMIN_USER and HEADRACE_ADMIN_PASSWORD",
                                name, settings->data_dir));
}

static bool reset(const struct settings *settings, const char *name, const char *file, struct error *error)
{
    struct directory directory;
    if (!offline_find_data(settings, error) || !key_file_open_directory(&directory, settings, error))
        return false;
    struct buffer text = {0};
    bool done =
        password_read(file, &text, error) && reset_in(&directory, settings, name, buffer_slice(&text), error);
    buffer_free(&text);
    directory_close(&directory);
    return done;
}

int admin_reset_password(char *const *arguments)
{
    struct offline offline = {
        .usage =
            "Usage: headrace reset-password USER [--data-dir DIR] [--config FILE] [--password-file FILE]\n\n"
            "Sets a user's password while the broker is stopped. It is read from standard input, or the "
            "file.\n",
        .flags = {{"password-file", .takes_value = true}},
    };
    int status;
    if (!offline_parse(&offline, arguments, &status))
        return status;
    const char *user = offline.operand;
    if (!user)
        return offline_misused(&offline);
    struct error error;
    if (!reset(&offline.settings, user, offline.flags[0].value, &error)) {
        command_complain("%s", error.text);
        return EXIT_FAILURE;
    }
    printf("user '%s' has a new password\n", user);
    return EXIT_SUCCESS;
}
