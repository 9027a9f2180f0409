/* CONNECT: the version, the login, the vhost and the heart-beats. */
#pragma once

#include "protocol/stomp/connection.h"

/* The answer may come in a later turn, and input is paused until then. */
bool stomp_connect(struct stomp_connection *stomp, struct stomp_frame *frame, struct error *error);
