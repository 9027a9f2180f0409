/* Where the nodes are, as they have written it into etcd. Nothing but finding each other rests on it. */
#pragma once

#include "cluster/etcd.h"

#define ADDRESS_BOOK_FOLDER "nodes/"

struct cluster;

struct address_book {
    struct etcd_call call;
    int64_t read_at; /* 0 for never */
};

/* Reads it if that is due, and enters this node. For the end of each turn. */
void address_book_step(struct cluster *cluster);

/* Removing a node that has gone: whether it may be; the call to etcd; and what follows its success. */
bool address_book_check_removal(struct cluster *cluster, const struct node_name *name, struct error *error);
void address_book_remove(struct cluster *cluster, const struct node_name *name, struct etcd_call *call);
void address_book_forget(struct cluster *cluster, const struct node_name *name);
