/* Login sessions, for pages in a browser, which should keep no password.
 *
 * A session has two secrets, and every request needs both. One is in an HttpOnly cookie, which no script can
 * read. The other is a token for the header X-Session-Token, which no other origin can know or send: that
 * stops forged requests, and servers on other ports of the same host, to which browsers give the cookie too.
 *
 * The broker keeps a digest of the two in a durable table, so a session outlives a restart and a failover.
 * Logging in does not wait for the disk: an operator must get in to see what is wrong with it. */
#pragma once

#include "api/call.h"

/* Whether the request has a token. It is then judged by that alone. */
bool login_session_is_claimed(const struct http_request *request);

/* Logs the call's client in as the session's user. Of `peer`, only where it is counts. */
bool login_session_resume(struct call *call, const struct credentials *peer, struct error *error);
