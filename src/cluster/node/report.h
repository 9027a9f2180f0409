/* How the cluster looks from one node, for the other nodes and for operators. */
#pragma once

#include "cluster/node/node.h"

/* The part of a status that every node has, and then the part that only a leader has. */
void report_stance(const struct node *node, struct node_status *status);
void report_leadership(const struct node *node, struct node_status *status);

/* The leader's name, or NULL while this node has none. */
const char *report_leader(const struct node *node);

/* Fills in `reports` and `problem`: the leader's word, or without one what this node knows by itself. */
void report_cluster(const struct node *node, struct node_status *status);

/* Whether a client of this node would be served now. If not, the error says why. */
bool report_readiness(const struct node *node, struct error *reason);
