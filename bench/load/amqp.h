/* The AMQP 0-9-1 client: amqp.c sets a connection up, and these two carry the traffic. */
#pragma once

#include "load/client.h"

void amqp_publish(struct client *client);
size_t amqp_parse(struct client *client);
