#include "bus/link/webhook_request.h"

#include <ctype.h>
#include <inttypes.h>
#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <stdio.h>

#include "base/base64.h"

enum { TIMEOUT_MS = 15000, SECRET_MIN = 16, SECRET_MAX = 256, OWN_HEADERS = 5 };

bool webhook_text_is_plain(struct slice text)
{
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] < ' ' || text.data[i] > '~')
            return false;
    }
    return text.length && slice_trim(text).length == text.length;
}

/* Settings */

static bool read_secret(struct webhook_settings *settings, const json_t *value, struct error *error)
{
    struct slice text = json_slice(value);
    struct buffer *secret = &settings->secrets[settings->secret_count++];
    if (slice_starts_with(text, SLICE("whsec_")))
        text = slice_after(text, strlen("whsec_"));
    return (base64_decode(secret, text) && secret->length >= SECRET_MIN && secret->length <= SECRET_MAX) ||
           error_set(error, ERROR_INVALID,
                     "secret must be whsec_ and then %d to %d random bytes in base64, such as "
                     "'openssl rand -base64 32' prints",
                     SECRET_MIN, SECRET_MAX);
}

static bool read_secrets(struct webhook_settings *settings, const json_t *value, struct error *error)
{
    size_t count = json_array_size(value);
    if (count > WEBHOOK_SECRETS_MAX)
        return error_set(error, ERROR_LIMIT, "secret may be a list of %d at most", WEBHOOK_SECRETS_MAX);
    bool sound = !value || count || read_secret(settings, value, error);
    for (size_t i = 0; sound && i < count; i++)
        sound = read_secret(settings, json_array_get(value, i), error);
    return sound;
}

static bool check_header(const char *name, const json_t *value, struct error *error)
{
    static const char *const reserved[] = {"webhook-id",     "webhook-timestamp", "webhook-signature",
                                           "content-length", "transfer-encoding", "connection"};
    bool is_token = *name != '\0';
    for (const char *at = name; *at; at++)
        is_token &= isalnum((unsigned char)*at) || strchr("-_.", *at);
    for (size_t i = 0; i < count_of(reserved); i++)
        is_token &= strcasecmp(name, reserved[i]) != 0;
    if (!is_token)
        return error_set(error, ERROR_INVALID, "headers: '%s' is not a name that can be set", name);
    return webhook_text_is_plain(json_slice(value)) ||
           error_set(error, ERROR_INVALID, "headers: %s must be one line of ASCII text, in quotes", name);
}

static bool read_headers(struct webhook_settings *settings, json_t *headers, struct error *error)
{
    settings->headers = headers;
    if (headers && (!json_is_object(headers) || json_object_size(headers) > WEBHOOK_HEADERS_MAX))
        return error_set(error, ERROR_INVALID, "headers must be an object of at most %d names and values",
                         WEBHOOK_HEADERS_MAX);
    const char *name;
    json_t *value;
    json_object_foreach (headers, name, value) {
        if (!check_header(name, value, error))
            return false;
    }
    return true;
}

static bool read_string(const json_t *webhook, const char *member, const char **string, struct error *error)
{
    struct slice text = {0};
    bool sound = json_get_text(webhook, member, &text, error);
    *string = slice_chars(text);
    return sound;
}

bool webhook_settings_read(struct webhook_settings *settings, const json_t *webhook, struct error *error)
{
    *settings = (struct webhook_settings){.fetch = {"POST", .timeout = TIMEOUT_MS}};
    struct http_fetch_options *fetch = &settings->fetch;
    if (!json_is_object(webhook))
        return error_set(error, ERROR_INVALID, "it must be an object, as in {url: URL, secret: SECRET}");
    return json_check_members(webhook, " url secret headers timeout ca_file cert_file key_file ", error) &&
           read_string(webhook, "url", &fetch->url, error) &&
           (http_url_check(fetch->url, error) || error_prefix(error, "url: ")) &&
           read_secrets(settings, json_member(webhook, "secret"), error) &&
           read_headers(settings, json_member(webhook, "headers"), error) &&
           json_get_duration(webhook, "timeout", 1, &fetch->timeout, error) &&
           read_string(webhook, "ca_file", &fetch->tls.ca_file, error) &&
           read_string(webhook, "cert_file", &fetch->tls.certificate_file, error) &&
           read_string(webhook, "key_file", &fetch->tls.key_file, error);
}

void webhook_settings_free(struct webhook_settings *settings)
{
    for (size_t i = 0; i < settings->secret_count; i++)
        buffer_free(&settings->secrets[i]);
}

/* Requests */

struct lines {
    char *items[OWN_HEADERS + WEBHOOK_HEADERS_MAX];
    size_t count;
};

/* Of two lines with one name, the first stands. */
static void add_line(struct lines *lines, const char *name, struct slice value)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < lines->count; i++) {
        if (strncasecmp(lines->items[i], name, length) == 0 && lines->items[i][length] == ':')
            return;
    }
    struct buffer line = {0};
    buffer_printf(&line, "%s: %.*s", name, SLICE_ARGS(value));
    lines->items[lines->count++] = (char *)line.data;
}

/* Appends "v1," and the HMAC-SHA256 of the parts, with a dot between each two. */
static void put_signature(struct buffer *out, const struct buffer *secret, const struct slice parts[3])
{
    char digest_name[] = "SHA256";
    OSSL_PARAM parameters[] = {OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest_name, 0),
                               OSSL_PARAM_construct_end()};
    EVP_MAC *hmac = EVP_MAC_fetch(NULL, "HMAC", NULL);
    EVP_MAC_CTX *context = hmac ? EVP_MAC_CTX_new(hmac) : NULL;
    bool done = context && EVP_MAC_init(context, secret->data, secret->length, parameters);
    for (size_t i = 0; done && i < 3; i++)
        done = EVP_MAC_update(context, (const uint8_t *)".", i > 0) &&
               EVP_MAC_update(context, parts[i].data, parts[i].length);
    uint8_t digest[EVP_MAX_MD_SIZE];
    size_t length = 0;
    done = done && EVP_MAC_final(context, digest, &length, sizeof digest);
    assert(done);
    EVP_MAC_CTX_free(context);
    EVP_MAC_free(hmac);
    buffer_printf(out, "%sv1,", out->length ? " " : "");
    base64_encode(out, slice_of(digest, length));
}

static void add_content_lines(struct lines *lines, const struct message *message)
{
    static const char *const codings[] = {"gzip", "deflate", "br", "zstd"};
    struct slice type = message_property(message, PROPERTY_CONTENT_TYPE);
    struct slice body = message_body(message);
    if (!webhook_text_is_plain(type))
        type = slice_starts_with(body, SLICE("{")) || slice_starts_with(body, SLICE("["))
                   ? SLICE(JSON_CONTENT_TYPE)
                   : SLICE("application/octet-stream");
    add_line(lines, "Content-Type", type);
    /* Many publishers put a character set there, which HTTP would not understand. */
    for (size_t i = 0; i < count_of(codings); i++) {
        if (slice_is(message_property(message, PROPERTY_CONTENT_ENCODING), codings[i]))
            add_line(lines, "Content-Encoding", slice_of_string(codings[i]));
    }
}

void webhook_post(struct http_fetch *fetch, struct http_client *client,
                  const struct webhook_settings *settings, struct slice id, const struct message *message,
                  int64_t now)
{
    char seconds[24];
    snprintf(seconds, sizeof seconds, "%" PRId64, now / 1000);
    struct slice parts[] = {id, slice_of_string(seconds), message_body(message)};
    struct buffer signatures = {0};
    for (size_t i = 0; i < settings->secret_count; i++)
        put_signature(&signatures, &settings->secrets[i], parts);

    struct lines lines = {0};
    add_line(&lines, "webhook-id", id);
    add_line(&lines, "webhook-timestamp", slice_of_string(seconds));
    if (signatures.length)
        add_line(&lines, "webhook-signature", buffer_slice(&signatures));
    const char *name;
    json_t *value;
    json_object_foreach (settings->headers, name, value)
        add_line(&lines, name, json_slice(value));
    add_content_lines(&lines, message);

    struct http_fetch_options options = settings->fetch;
    options.headers = (const char *const *)lines.items;
    options.header_count = lines.count;
    options.body = message_body(message);
    http_fetch_start(fetch, client, &options);
    for (size_t i = 0; i < lines.count; i++)
        free(lines.items[i]);
    buffer_free(&signatures);
}
