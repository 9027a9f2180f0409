/* What the settings say about a cluster, checked and with the secrets read from their files. */
#pragma once

#include "cli/settings.h"
#include "cluster/cluster.h"

/* It points into the settings. */
struct cluster_setup {
    struct node_name name;
    struct node_address address;
    struct etcd_options etcd;
    struct buffer secret, etcd_password;
};

static inline bool cluster_is_wanted(const struct settings *settings)
{
    return *settings->cluster.node || *settings->cluster.etcd;
}

/* The first reads the name and the way to etcd, and the second also what a node needs to meet others.
 * cluster_setup_free is due whether or not they succeed. */
bool cluster_setup_to_found(struct cluster_setup *setup, const struct settings *settings,
                            struct error *error);
bool cluster_setup_to_serve(struct cluster_setup *setup, const struct settings *settings,
                            struct error *error);
void cluster_setup_free(struct cluster_setup *setup);

/* Whether serve would accept them. */
bool cluster_settings_check(const struct settings *settings, struct error *error);
