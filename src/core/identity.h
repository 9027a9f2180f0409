/* What tells this broker, or its whole cluster, from every other. */
#pragma once

#include "core/broker.h"

/* Makes one up and logs it, unless there is one. */
void identity_establish(struct broker *broker);

/* As in "headrace-3f9a61c2d07b". It never changes, and no export has it. Until it is established, "headrace".
 */
struct slice identity_of(const struct broker *broker);

/* What other brokers know it by: the global parameter cluster_name, or else its identity. It is valid until
 * the parameters change. */
struct slice identity_name(struct broker *broker);
