/* SUBSCRIBE and UNSUBSCRIBE, and the subscription that a /temp-queue/ name in reply-to stands for. */
#pragma once

#include "protocol/stomp/subscription.h"

bool stomp_subscribe(struct stomp_connection *stomp, struct stomp_frame *frame, struct error *error);
bool stomp_unsubscribe(struct stomp_connection *stomp, struct stomp_frame *frame, struct error *error);

/* Subscribes, unless that was done before, and gives the name of the queue. */
bool stomp_subscribe_to_replies(struct stomp_connection *stomp, struct slice reply_to,
                                struct slice *queue_name, struct error *error);
