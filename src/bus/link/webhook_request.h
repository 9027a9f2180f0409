/* A webhook's settings, and the header lines of its requests. */
#pragma once

#include "base/json.h"
#include "core/message/message.h"
#include "net/http_client.h"

enum { WEBHOOK_SECRETS_MAX = 4, WEBHOOK_HEADERS_MAX = 32 };

/* It points into the JSON that it was read from. */
struct webhook_settings {
    struct http_fetch_options fetch; /* all but the headers and the body */
    struct buffer secrets[WEBHOOK_SECRETS_MAX];
    size_t secret_count;
    json_t *headers;
};

/* Free them also if this fails. */
bool webhook_settings_read(struct webhook_settings *settings, const json_t *webhook, struct error *error);
void webhook_settings_free(struct webhook_settings *settings);

/* Whether it can stand in a header as it is. */
bool webhook_text_is_plain(struct slice text);

/* Starts the request for one attempt. `now` is in milliseconds since 1970. */
void webhook_post(struct http_fetch *fetch, struct http_client *client,
                  const struct webhook_settings *settings, struct slice id, const struct message *message,
                  int64_t now);
