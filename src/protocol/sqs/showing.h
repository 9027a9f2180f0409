/* Writes a received message, with those of its attributes that the request asks for. */
#pragma once

#include "core/queue/receiver.h"
#include "protocol/sqs/call.h"

void sqs_show_messages(struct sqs_call *call, const struct received *messages, size_t count, bool is_fifo);
