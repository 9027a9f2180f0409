#include "cli/found.h"

#include "cli/cluster_settings.h"
#include "cli/command.h"
#include "cli/key_file.h"
#include "cli/offline.h"
#include "cli/report.h"
#include "cluster/founding.h"

enum { PATIENCE_MS = 15000 };

static bool found(const struct settings *settings, enum founding_kind kind, const struct cluster_setup *setup,
                  struct error *error)
{
    static const struct logger warnings = {LOG_WARNING, logger_write_stderr};
    struct directory directory;
    if ((kind != FOUND_FIRST && !offline_find_data(settings, error)) ||
        !key_file_open_directory(&directory, settings, error))
        return false;
    struct random random = random_system();
    bool ok = founding_run(&(struct founding_request){kind, setup->name, setup->etcd, PATIENCE_MS,
                                                      &settings->broker, &directory.disk, &random, &warnings},
                           error);
    directory_close(&directory);
    return ok;
}

static int run(const struct offline *offline, enum founding_kind kind)
{
    const struct settings *settings = &offline->settings;
    if (offline->operand)
        return offline_misused(offline);
    struct cluster_setup setup = {0};
    struct error error;
    int status = EXIT_SUCCESS;
    if (kind != FOUND_NOTHING && !cluster_setup_to_found(&setup, settings, &error))
        status = EXIT_USAGE;
    else if (!found(settings, kind, &setup, &error))
        status = EXIT_FAILURE;
    cluster_setup_free(&setup);
    if (status != EXIT_SUCCESS)
        command_complain("%s", error.text);
    else if (kind == FOUND_NOTHING)
        report_line("%s is a single broker's again; serve it without --node and --etcd", settings->data_dir);
    else
        report_line("%s is node '%s' of a new cluster; serve it, and the others from empty directories",
                    settings->data_dir, setup.name.text);
    return status;
}

int found_first(char *const *arguments)
{
    struct offline offline = {
        .usage =
            "Usage: headrace cluster init --node NAME --etcd URL[,URL] [--data-dir DIR] [--config FILE]\n\n"
            "Founds a cluster, once, from a new directory or that of a stopped single broker.\n"
            "It takes the settings of serve, such as those for etcd's login and TLS.\n",
    };
    int status;
    return offline_parse(&offline, arguments, &status) ? run(&offline, FOUND_FIRST) : status;
}

int found_again(char *const *arguments)
{
    struct offline offline = {
        .usage =
            "Usage: headrace cluster recover --node NAME --etcd URL[,URL] [--data-dir DIR] [--config FILE]\n"
            "       headrace cluster recover --alone [--data-dir DIR] [--config FILE]\n\n"
            "Goes on from one stopped node, after etcd's data or the other in-sync nodes are lost for good.\n"
            "It founds a new cluster in place of whatever etcd has, which the others join with empty\n"
            "directories; with --alone the node becomes a single broker. Stop all nodes first, and choose "
            "one\n"
            "that was in sync: what it lacks is lost.\n",
        .flags = {{"alone", .takes_value = false}},
    };
    int status;
    if (!offline_parse(&offline, arguments, &status))
        return status;
    return run(&offline, offline.flags[0].value ? FOUND_NOTHING : FOUND_AGAIN);
}
