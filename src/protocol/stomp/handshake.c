#include "protocol/stomp/handshake.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "protocol/peer.h"

enum { BEAT_MIN_MS = 1000, BEAT_MAX_MS = 24 * 3600 * 1000, BEATS_MISSED_MAX = 3, HOST_MAX = 255 };

static const char *const versions[] = {[STOMP_1_0] = "1.0", [STOMP_1_1] = "1.1", [STOMP_1_2] = "1.2"};

static bool agree_version(struct stomp_connection *stomp, struct slice offered, struct error *error)
{
    bool found = !offered.data;
    for (struct slice rest = offered, item; rest.length;) {
        slice_cut(&rest, ',', &item);
        for (enum stomp_version version = stomp->version; version <= STOMP_1_2; version++) {
            if (slice_is(stomp_trim(item), versions[version])) {
                stomp->version = version;
                found = true;
            }
        }
    }
    return found || error_set(error, ERROR_INVALID,
                              "accept-version is '%.*s', but the supported versions are 1.0, 1.1 and 1.2",
                              STOMP_QUOTE(offered));
}

static bool read_beat(struct slice text, uint32_t *interval)
{
    int64_t wish;
    if (!slice_to_integer(stomp_trim(text), &wish) || wish < 0)
        return false;
    *interval = wish && wish <= BEAT_MAX_MS ? (uint32_t)max_i64(wish, BEAT_MIN_MS) : 0;
    return true;
}

static bool agree_heart_beats(struct stomp_connection *stomp, struct slice wishes, struct error *error)
{
    struct slice sends;
    struct slice wants = wishes;
    return !wishes.data ||
           (slice_cut(&wants, ',', &sends) && read_beat(sends, &stomp->beat_in) &&
            read_beat(wants, &stomp->beat_out)) ||
           error_set(error, ERROR_INVALID,
                     "heart-beat must be two numbers of milliseconds, such as 10000,10000, not '%.*s'",
                     STOMP_QUOTE(wishes));
}

/* The vhost */

/* Whether two host names are the same, or one is the other with its domain. */
static bool same_machine(const char *a, const char *b)
{
    size_t shorter = min_u64(strlen(a), strlen(b));
    return strncasecmp(a, b, shorter) == 0 &&
           (a[shorter] == b[shorter] || a[shorter] == '.' || b[shorter] == '.');
}

/* Takes off the port and the brackets, as in localhost:61613 and [::1]:61613. */
static struct slice bare_host(struct slice host)
{
    struct slice name;
    struct slice rest = host;
    int64_t port;
    if (slice_starts_with(host, SLICE("[")) && slice_cut(&rest, ']', &name))
        return slice_after(name, 1);
    return slice_cut(&rest, ':', &name) && slice_to_integer(rest, &port) ? name : host;
}

static bool is_this_server(const struct stomp_connection *stomp, struct slice host)
{
    char name[HOST_MAX + 1];
    snprintf(name, sizeof name, "%.*s", SLICE_ARGS(bare_host(host)));
    union address address;
    if (!address_parse(&address, name, 0))
        return same_machine(name, "localhost") || same_machine(name, stomp->service->host_name);
    struct client_description description = {0};
    peer_describe(stomp->connection, &description);
    return address_is_loopback(&address) || strcasecmp(name, description.local.host) == 0;
}

/* The specification has clients send the name that they dialled, so that stands for the default vhost. */
static bool enter_vhost(struct stomp_connection *stomp, struct error *error)
{
    struct slice host = stomp->host;
    bool exists = vhost_find(stomp_broker(stomp), host) != NULL;
    if (!host.length || (!exists && is_this_server(stomp, host)))
        return client_enter_vhost(&stomp->client, SLICE("/"), error);
    return client_enter_vhost(&stomp->client, host, error) ||
           error_prefix(error, "the header 'host' names the vhost, and / is the default: ");
}

static bool establish(struct stomp_connection *stomp, struct error *error)
{
    if (!enter_vhost(stomp, error))
        return false;
    snprintf(stomp->session, sizeof stomp->session, "%016" PRIx64, random_next(stomp_broker(stomp)->random));
    struct buffer out = {0};
    buffer_printf(&out, "CONNECTED\nversion:%s\nsession:%s\nheart-beat:%u,%u\nserver:headrace/%s\n\n%c",
                  versions[stomp->version], stomp->session, stomp->beat_out, stomp->beat_in, HEADRACE_VERSION,
                  '\0');
    connection_send(stomp->connection, buffer_slice(&out));
    connection_end_packet(stomp->connection);
    buffer_free(&out);
    connection_establish(stomp->connection, stomp->beat_out / 2, stomp->beat_in * BEATS_MISSED_MAX);
    stomp->phase = STOMP_RUNNING;
    return true;
}

/* The login */

static void answer_login(struct client *client, const struct error *refusal)
{
    struct stomp_connection *stomp = container_of(client, struct stomp_connection, client);
    struct error error;
    if (refusal || !establish(stomp, &error))
        stomp_connection_fail(stomp, refusal ? refusal->text : error.text, (struct slice){0});
    connection_resume(stomp->connection, PAUSE_FOR_ANSWER);
}

static bool log_in(struct stomp_connection *stomp, const struct stomp_frame *frame, struct error *error)
{
    struct connection *connection = stomp->connection;
    struct slice user = stomp_frame_find(frame, "login");
    struct slice certified = connection_certificate_name(connection);
    if (!user.length && certified.length) {
        struct credentials credentials = peer_credentials(connection, certified, (struct slice){0});
        return client_log_in_verified(&stomp->client, &credentials, error) && establish(stomp, error);
    }
    struct credentials credentials =
        user.length ? peer_credentials(connection, user, stomp_frame_find(frame, "passcode"))
                    : peer_credentials(connection, SLICE("guest"), SLICE("guest"));
    if (client_log_in(&stomp->client, &credentials, answer_login))
        return establish(stomp, error);
    stomp->phase = STOMP_AWAITS_LOGIN;
    connection_pause(connection, PAUSE_FOR_ANSWER);
    return true;
}

bool stomp_connect(struct stomp_connection *stomp, struct stomp_frame *frame, struct error *error)
{
    struct slice host = stomp_frame_find(frame, "host");
    if (host.length > HOST_MAX)
        return error_set(error, ERROR_LIMIT, "the header 'host' may have at most %d bytes", HOST_MAX);
    stomp->host = slice_copy(host);
    return agree_version(stomp, stomp_frame_find(frame, "accept-version"), error) &&
           agree_heart_beats(stomp, stomp_frame_find(frame, "heart-beat"), error) &&
           log_in(stomp, frame, error);
}
