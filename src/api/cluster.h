/* The API on a node of a cluster. What concerns the node itself it answers, and the rest goes to the leader.
 */
#pragma once

#include "api/call.h"

/* Whether clients are served. If not, the error says why. It holds for a single node too. */
bool api_is_ready(const struct api *api, struct error *reason);

/* The nodes as the leader sees them, with this node's problem. A single node reports itself. */
void api_report_cluster(const struct api *api, struct node_status *status);

/* The `divert` of its service. */
enum http_diversion api_divert(struct http_request *request);
