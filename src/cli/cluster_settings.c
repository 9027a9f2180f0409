#include "cli/cluster_settings.h"

#include <unistd.h>

#include "cli/password.h"

enum { ETCD_TIMEOUT_LEAST_MS = 2000 };

/* It stays empty if neither is given, and else ends with a NUL that its length leaves out. */
static bool read_secret(const char *name, const char *value, const char *file, struct buffer *secret,
                        struct error *error)
{
    if (*value && *file)
        return error_set(error, ERROR_INVALID, "%s and %s-file are both set; keep one", name, name);
    buffer_append(secret, slice_of_string(value));
    bool ok = !*file || password_read(file, secret, error) || error_prefix(error, "%s-file: ", name);
    *buffer_reserve(secret, 1) = 0;
    return ok;
}

bool cluster_setup_to_found(struct cluster_setup *setup, const struct settings *settings, struct error *error)
{
    const struct cluster_settings *given = &settings->cluster;
    *setup = (struct cluster_setup){0};
    if (!*given->node || !*given->etcd)
        return error_set(error, ERROR_INVALID, "a node of a cluster needs both --node NAME and --etcd URL");
    if (!node_name_parse(&setup->name, slice_of_string(given->node), error) ||
        !etcd_check_urls(given->etcd, error) ||
        !read_secret("etcd-password", given->etcd_password, given->etcd_password_file, &setup->etcd_password,
                     error))
        return false;
    setup->etcd = (struct etcd_options){given->etcd,
                                        given->etcd_prefix,
                                        given->etcd_user,
                                        (const char *)setup->etcd_password.data,
                                        {given->etcd_ca, given->etcd_cert, given->etcd_key},
                                        max_i64(2 * given->timeout, ETCD_TIMEOUT_LEAST_MS)};
    return !*given->etcd_user == !setup->etcd_password.length ||
           error_set(error, ERROR_INVALID, "a login for etcd needs both etcd-user and etcd-password");
}

static void choose_host(const struct settings *settings, char *host, size_t size)
{
    const char *first = settings->listen.count ? settings->listen.items[0] : "127.0.0.1";
    struct slice given = slice_of_string(settings->cluster.advertise);
    if (given.length > 2 && given.data[0] == '[' && given.data[given.length - 1] == ']')
        given = slice_of(given.data + 1, given.length - 2);
    if (given.length)
        snprintf(host, size, "%.*s", SLICE_ARGS(given));
    else if (strcmp(first, "0.0.0.0") != 0 && strcmp(first, "::") != 0)
        snprintf(host, size, "%s", first);
    else
        gethostname(host, size - 1);
}

static bool choose_address(struct node_address *address, const struct settings *settings, struct error *error)
{
    uint32_t port = settings->cluster.port + settings->port_offset;
    if (port > UINT16_MAX)
        return error_set(error, ERROR_INVALID,
                         "cluster-port %u plus port-offset %u is past the last port, 65535",
                         settings->cluster.port, settings->port_offset);
    address->port = (uint16_t)port;
    choose_host(settings, address->host, sizeof address->host);
    union address numeric;
    return !strpbrk(address->host, ":/ ") || address_parse(&numeric, address->host, 0) ||
           error_set(error, ERROR_INVALID,
                     "advertise must be a host's name or address, not '%s'; the port is cluster-port",
                     address->host);
}

bool cluster_setup_to_serve(struct cluster_setup *setup, const struct settings *settings, struct error *error)
{
    const struct cluster_settings *given = &settings->cluster;
    return cluster_setup_to_found(setup, settings, error) &&
           choose_address(&setup->address, settings, error) &&
           read_secret("cluster-secret", given->secret, given->secret_file, &setup->secret, error) &&
           (setup->secret.length ||
            error_set(error, ERROR_INVALID,
                      "a node needs the cluster's secret, the same on each: set HEADRACE_CLUSTER_SECRET or "
                      "--cluster-secret-file, for example to what 'openssl rand -hex 32' prints"));
}

void cluster_setup_free(struct cluster_setup *setup)
{
    buffer_free(&setup->secret);
    buffer_free(&setup->etcd_password);
}

bool cluster_settings_check(const struct settings *settings, struct error *error)
{
    struct cluster_setup setup = {0};
    bool ok = !cluster_is_wanted(settings) || cluster_setup_to_serve(&setup, settings, error);
    cluster_setup_free(&setup);
    return ok;
}
