#include "bus/link/amqp_uri.h"

#include "base/json.h"
#include "net/http_request.h"
#include "protocol/amqp/frame.h"

enum { PLAIN_PORT = 5672, TLS_PORT = 5671, HEARTBEAT_SECONDS = 10, CONNECTION_TIMEOUT_MS = 30000 };

static bool holds(struct slice text, char character)
{
    return memchr(slice_chars(text), character, text.length) != NULL;
}

static bool decode(struct slice encoded, const char *what, struct slice *text, struct error *error)
{
    struct buffer decoded = {0};
    bool sound = http_percent_decode(&decoded, encoded, false) && !holds(buffer_slice(&decoded), '\0');
    slice_free(text);
    *text = slice_copy(buffer_slice(&decoded));
    buffer_free(&decoded);
    return sound || error_set(error, ERROR_INVALID, "its %s has a wrong escape; write '%%' as %%25", what);
}

/* Options */

enum option_kind { OPTION_TEXT, OPTION_NUMBER, OPTION_SWITCH, OPTION_IDLE };

static const struct option {
    const char *name;
    enum option_kind kind;
    size_t offset;
    int64_t min, max;
    const char *off, *on;
} options[] = {
#define AT(member) .offset = offsetof(struct amqp_uri, member)
    {"heartbeat", OPTION_NUMBER, AT(heartbeat), .max = UINT16_MAX},
    {"frame_max", OPTION_NUMBER, AT(frame_max), .max = INT32_MAX},
    {"connection_timeout", OPTION_NUMBER, AT(connection_timeout), .min = 1, .max = INT32_MAX},
    {"auth_mechanism", OPTION_SWITCH, AT(logs_in_by_certificate), .off = "plain", .on = "external"},
    {"cacertfile", OPTION_TEXT, AT(ca_file)},
    {"certfile", OPTION_TEXT, AT(certificate_file)},
    {"keyfile", OPTION_TEXT, AT(key_file)},
    {"server_name_indication", OPTION_TEXT, AT(server_name)},
    {"verify", OPTION_SWITCH, AT(trusts_anybody), .off = "verify_peer", .on = "verify_none"},
    {"channel_max", .kind = OPTION_IDLE},
    {"customize_hostname_check", .kind = OPTION_IDLE},
    {"depth", .kind = OPTION_IDLE},
    {"fail_if_no_peer_cert", .kind = OPTION_IDLE},
    {"versions", .kind = OPTION_IDLE},
#undef AT
};

static bool set_option(struct amqp_uri *uri, const struct option *option, struct slice value,
                       struct error *error)
{
    void *member = (char *)uri + option->offset;
    int64_t *number = member;
    switch (option->kind) {
    case OPTION_TEXT:
        return decode(value, option->name, member, error);
    case OPTION_NUMBER:
        return (slice_to_integer(value, number) && *number >= option->min && *number <= option->max) ||
               error_set(error, ERROR_INVALID, "its %s must be a whole number from %d to %d", option->name,
                         (int)option->min, (int)option->max);
    case OPTION_SWITCH:
        *(bool *)member = slice_is_any_case(value, option->on);
        return *(bool *)member || slice_is_any_case(value, option->off) ||
               error_set(error, ERROR_INVALID, "its %s must be %s or %s", option->name, option->off,
                         option->on);
    default:
        return true;
    }
}

static bool read_options(struct amqp_uri *uri, struct slice query, struct error *error)
{
    for (struct slice name, value; http_query_next(&query, &name, &value);) {
        const struct option *option = options;
        while (option < options + count_of(options) && !slice_is(name, option->name))
            option++;
        if (option == options + count_of(options))
            return error_set(error, ERROR_INVALID,
                             "it has the unknown option '%.*s'; there are heartbeat, frame_max, "
                             "connection_timeout, auth_mechanism, cacertfile, certfile, keyfile, verify and "
                             "server_name_indication",
                             SLICE_ARGS(name));
        if (!set_option(uri, option, value, error))
            return false;
    }
    if (slice_is(uri->server_name, "disable"))
        slice_free(&uri->server_name);
    uri->frame_max =
        uri->frame_max ? max_i64(min_i64(uri->frame_max, AMQP_FRAME_MAX), AMQP_FRAME_MIN) : AMQP_FRAME_MAX;
    return uri->tls || !(uri->ca_file.data || uri->certificate_file.data || uri->logs_in_by_certificate) ||
           error_set(error, ERROR_INVALID, "it has options for TLS, so it must begin with amqps://");
}

/* The parts before them */

static bool read_login(struct amqp_uri *uri, struct slice login, struct error *error)
{
    struct slice user;
    bool has_password = slice_cut(&login, ':', &user);
    return decode(user, "user", &uri->user, error) &&
           (!has_password || decode(login, "password", &uri->password, error));
}

static bool read_address(struct amqp_uri *uri, struct slice address, struct error *error)
{
    struct slice host;
    struct slice before_port = {0};
    bool sound = true;
    if (slice_starts_with(address, SLICE("["))) {
        address = slice_after(address, 1);
        sound = slice_cut(&address, ']', &host);
        slice_cut(&address, ':', &before_port);
    } else {
        slice_cut(&address, ':', &host);
    }
    int64_t port = uri->tls ? TLS_PORT : PLAIN_PORT;
    if (address.length)
        sound &= host.length && slice_to_integer(address, &port) && port > 0 && port <= UINT16_MAX;
    if (!sound || before_port.length)
        return error_set(error, ERROR_INVALID,
                         "its address must be HOST or HOST:PORT; in a password, write '/' as %%2F and '?' "
                         "as %%3F");
    uri->port = (uint16_t)port;
    return decode(host, "host", &uri->host, error);
}

static bool parse(struct amqp_uri *uri, struct slice text, struct error *error)
{
    struct slice scheme, place, authority;
    slice_cut(&text, ':', &scheme);
    uri->tls = slice_is_any_case(scheme, "amqps");
    if (!(uri->tls || slice_is_any_case(scheme, "amqp")) || !slice_starts_with(text, SLICE("//")))
        return error_set(error, ERROR_INVALID, "it must begin with amqp:// or amqps://");
    struct slice query = slice_after(text, 2);
    slice_cut(&query, '?', &place);
    struct slice vhost = place;
    slice_cut(&vhost, '/', &authority);
    const uint8_t *at = memrchr(slice_chars(authority), '@', authority.length);
    size_t login_length = at ? (size_t)(at - authority.data) + 1 : 0;
    if ((at && !read_login(uri, slice_of(authority.data, login_length - 1), error)) ||
        !read_address(uri, slice_after(authority, login_length), error))
        return false;
    /* An '@' further on may be the end of a password, whose parts must not pass for a vhost or an option. */
    if (holds(vhost, '/') || holds(vhost, '@') || holds(query, '@'))
        return error_set(
            error, ERROR_INVALID,
            "within its password, vhost or options, write '/' as %%2F, '?' as %%3F and '@' as %%40");
    if (!decode(vhost, "vhost", &uri->vhost, error))
        return false;
    if (uri->vhost.length > AMQP_STRING_MAX)
        return error_set(error, ERROR_LIMIT, "its vhost may take %d bytes at most", AMQP_STRING_MAX);

    struct buffer shown = {0};
    buffer_printf(&shown, "%.*s://%.*s", SLICE_ARGS(scheme), SLICE_ARGS(slice_after(place, login_length)));
    uri->shown = slice_copy(buffer_slice(&shown));
    buffer_free(&shown);
    return read_options(uri, query, error);
}

static bool read_one(const json_t *value, amqp_uris *uris, struct error *error)
{
    array_push(
        uris, (struct amqp_uri){.heartbeat = HEARTBEAT_SECONDS, .connection_timeout = CONNECTION_TIMEOUT_MS});
    struct amqp_uri *uri = &uris->items[uris->count - 1];
    if (!json_is_string(value) || json_string_length(value) > AMQP_URI_MAX)
        return error_set(error, ERROR_INVALID,
                         "it must be text of at most %d bytes, as in amqp://USER:PASSWORD@HOST/VHOST",
                         AMQP_URI_MAX);
    if (!parse(uri, slice_trim(json_slice(value)), error))
        return false;
    return uris->count == 1 || (uri->host.length && !amqp_uris_are_local(uris)) ||
           error_set(error, ERROR_INVALID, "in a list, each URI must name a host");
}

bool amqp_uris_read(const json_t *object, const char *name, amqp_uris *uris, struct error *error)
{
    const json_t *value = json_object_get(object, name);
    size_t count = json_array_size(value);
    if (count > AMQP_URIS_MAX)
        return error_set(error, ERROR_LIMIT, "%s: a list may have %d URIs at most", name, AMQP_URIS_MAX);
    bool sound = count || read_one(value, uris, error);
    for (size_t i = 0; sound && i < count; i++)
        sound = read_one(json_array_get(value, i), uris, error);
    return sound || error_prefix(error, "%s: ", name);
}

void amqp_uris_default_vhost(amqp_uris *uris, struct slice vhost)
{
    for (struct amqp_uri *uri = uris->items; uri < uris->items + uris->count; uri++) {
        if (uri->vhost.length)
            continue;
        slice_free(&uri->vhost);
        uri->vhost = slice_copy(vhost);
    }
}

void amqp_uris_free(amqp_uris *uris)
{
    for (size_t i = 0; i < uris->count; i++) {
        struct amqp_uri *uri = &uris->items[i];
        struct slice *texts[] = {&uri->shown,
                                 &uri->host,
                                 &uri->user,
                                 &uri->password,
                                 &uri->vhost,
                                 &uri->ca_file,
                                 &uri->certificate_file,
                                 &uri->key_file,
                                 &uri->server_name};
        for (size_t j = 0; j < count_of(texts); j++)
            slice_free(texts[j]);
    }
    free(uris->items);
    *uris = (amqp_uris){0};
}
