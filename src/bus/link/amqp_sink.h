/* A queue or an exchange of another broker as a sink: {amqp: {uri, exchange, routing_key}}. A parcel is
 * complete when the far end has confirmed it. What was not confirmed when a connection is lost is sent again.
 */
#pragma once

#include "bus/route/endpoint.h"

extern const struct sink_type amqp_sink_type;
