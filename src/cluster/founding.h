/* Makes a cluster of one data directory: the only way in which the key comes to be. It blocks. */
#pragma once

#include "cluster/etcd.h"
#include "core/broker.h"

enum founding_kind {
    FOUND_FIRST,  /* from a directory that is in no cluster, where etcd has none */
    FOUND_AGAIN,  /* from a survivor, in place of whatever etcd has */
    FOUND_NOTHING /* the survivor becomes a single node, and etcd is not asked */
};

struct founding_request {
    enum founding_kind kind;
    struct node_name name;
    struct etcd_options etcd;
    int64_t patience; /* for etcd to answer at all */
    const struct broker_options *broker_options;
    struct disk *disk;
    struct random *random;
    const struct logger *logger;
};

bool founding_run(const struct founding_request *request, struct error *error);
