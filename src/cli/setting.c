#include "cli/setting.h"

#include <arpa/inet.h>
#include <strings.h>

#include "base/units.h"
#include "cli/listener_settings.h"
#include "core/session/session.h"

static bool parse_quantity(const struct setting *setting, const char *text, void *member, struct error *error)
{
    const struct unit *units = setting->kind->units;
    uint64_t value;
    if (!units_parse(units, text, &value))
        return error_set(error, ERROR_INVALID, "must be %s, not '%s'", setting->kind->expected, text);
    if (value < setting->least || value > setting->most)
        return error_set(error, ERROR_INVALID, "must be from %s to %s, not '%s'",
                         units_format(units, setting->least).text, units_format(units, setting->most).text,
                         text);
    if (setting->step && value % setting->step)
        return error_set(error, ERROR_INVALID, "must be a multiple of %s, not '%s'",
                         units_format(units, setting->step).text, text);
    if (setting->size == sizeof(uint32_t))
        *(uint32_t *)member = (uint32_t)value;
    else
        *(uint64_t *)member = value;
    return true;
}

static void print_quantity(const struct setting *setting, const void *member, FILE *out)
{
    uint64_t value =
        setting->size == sizeof(uint32_t) ? *(const uint32_t *)member : *(const uint64_t *)member;
    fputs(units_format(setting->kind->units, value).text, out);
}

static bool parse_path(const struct setting *setting, const char *text, void *member, struct error *error)
{
    if (text[0] == '~')
        return error_set(error, ERROR_INVALID,
                         "cannot begin with '~', which only a shell expands; "
                         "write the whole path");
    if (strlen(text) >= setting->size)
        return error_set(error, ERROR_LIMIT, "must be shorter than %zu bytes", setting->size);
    snprintf(member, setting->size, "%s", text);
    return true;
}

static void print_path(UNUSED const struct setting *setting, const void *member, FILE *out)
{
    const char *quote = !strpbrk(member, " \t#;'\"") ? "" : strchr(member, '"') ? "'" : "\"";
    fprintf(out, "%s%s%s", quote, (const char *)member, quote);
}

static bool parse_file(const struct setting *setting, const char *text, void *member, struct error *error)
{
    return parse_path(setting, strcmp(text, "none") == 0 ? "" : text, member, error);
}

static void print_file(const struct setting *setting, const void *member, FILE *out)
{
    print_path(setting, *(const char *)member ? member : "none", out);
}

#define HIDDEN "(hidden)"

static bool parse_secret(const struct setting *setting, const char *text, void *member, struct error *error)
{
    if (strcmp(text, HIDDEN) == 0)
        return error_set(error, ERROR_INVALID,
                         "is what --check prints in place of a secret; give the real one");
    if (strlen(text) >= setting->size)
        return error_set(error, ERROR_LIMIT, "must be shorter than %zu bytes", setting->size);
    snprintf(member, setting->size, "%s", strcmp(text, "none") == 0 ? "" : text);
    return true;
}

static void print_secret(UNUSED const struct setting *setting, const void *member, FILE *out)
{
    fputs(*(const char *)member ? HIDDEN : "none", out);
}

/* Writes it in its one canonical spelling. */
static bool normalise_address(struct slice word, char *address, size_t size)
{
    if (word.length > 2 && word.data[0] == '[' && word.data[word.length - 1] == ']')
        word = slice_of(word.data + 1, word.length - 2);
    if (word.length >= size)
        return false;
    snprintf(address, size, "%.*s", SLICE_ARGS(word));
    struct in6_addr binary;
    int family = strchr(address, ':') ? AF_INET6 : AF_INET;
    return inet_pton(family, address, &binary) == 1 && inet_ntop(family, &binary, address, (socklen_t)size);
}

static bool add_address(struct address_list *list, struct slice word, struct error *error)
{
    char address[sizeof list->items[0]];
    if (!normalise_address(word, address, sizeof address))
        return error_set(
            error, ERROR_INVALID,
            "must be 'loopback' or IP addresses with no port, such as 0.0.0.0 or ::1, not '%.*s'",
            SLICE_ARGS(word));
    for (size_t i = 0; i < list->count; i++)
        if (!strcmp(list->items[i], address))
            return true;
    if (list->count == SETTINGS_ADDRESSES_MAX)
        return error_set(error, ERROR_LIMIT, "takes at most %d addresses; 0.0.0.0 stands for all of IPv4",
                         SETTINGS_ADDRESSES_MAX);
    memcpy(list->items[list->count++], address, sizeof address);
    return true;
}

static bool parse_addresses(UNUSED const struct setting *setting, const char *text, void *member,
                            struct error *error)
{
    struct address_list *list = member;
    if (!list->count && (!strcasecmp(text, "loopback") || !strcasecmp(text, "localhost")))
        return true;
    do {
        size_t length = strcspn(text, ", \t");
        if (!add_address(list, slice_of(text, length), error))
            return false;
        text += length;
        text += strspn(text, ", \t");
    } while (*text);
    return true;
}

static void print_addresses(UNUSED const struct setting *setting, const void *member, FILE *out)
{
    const struct address_list *list = member;
    if (!list->count)
        fputs("loopback", out);
    for (size_t i = 0; i < list->count; i++)
        fprintf(out, "%s%s", i ? ", " : "", list->items[i]);
}

/* The member is an enum, in the order of the kind's `choices`. */
static bool parse_choice(const struct setting *setting, const char *text, void *member, struct error *error)
{
    for (unsigned i = 0; setting->kind->choices[i]; i++) {
        if (!strcasecmp(text, setting->kind->choices[i])) {
            *(unsigned *)member = i;
            return true;
        }
    }
    return error_set(error, ERROR_INVALID, "must be %s, not '%s'", setting->kind->expected, text);
}

static void print_choice(const struct setting *setting, const void *member, FILE *out)
{
    fputs(setting->kind->choices[*(const unsigned *)member], out);
}

static const struct setting_kind count = {"N", parse_quantity, print_quantity, .units = units_of_count,
                                          .expected = "a whole number"};
static const struct setting_kind size = {"SIZE", parse_quantity, print_quantity, .units = units_of_size,
                                         .expected = "a size in whole bytes, such as 512MiB or 2GB"};
static const struct setting_kind duration = {
    "DURATION", parse_quantity, print_quantity, .units = units_of_time,
    .expected = "a duration with its unit, such as 500ms, 30s or 5m"};
static const struct setting_kind optional_file = {"FILE", parse_file, print_file, .is_list = false};
static const struct setting_kind optional_name = {"NAME", parse_file, print_file, .is_list = false};
static const struct setting_kind optional_host = {"HOST", parse_file, print_file, .is_list = false};
static const struct setting_kind optional_urls = {"URLS", parse_file, print_file, .is_list = false};
static const struct setting_kind prefix = {"PREFIX", parse_path, print_path, .is_list = false};
static const struct setting_kind secret = {"SECRET", parse_secret, print_secret, .is_list = false};
static const struct setting_kind toggle = {"BOOLEAN",
                                           parse_choice,
                                           print_choice,
                                           .bare = "true",
                                           .choices = {"false", "true"},
                                           .expected = "true or false"};
static const struct setting_kind directory = {"DIR", parse_path, print_path, .is_list = false};
static const struct setting_kind addresses = {"ADDRESS", parse_addresses, print_addresses, .is_list = true};
static const struct setting_kind level = {"LEVEL", parse_choice, print_choice,
                                          .choices = {"debug", "info", "warning", "error"},
                                          .expected = "debug, info, warning or error"};
static const struct setting_kind format = {"FORMAT", parse_choice, print_choice, .choices = {"text", "json"},
                                           .expected = "text or json"};
static const struct setting_kind audience = {
    "WHO", parse_choice, print_choice, .choices = {"monitoring", "open"}, .expected = "monitoring or open"};

#define MEMBER(name) offsetof(struct settings, name), sizeof(((struct settings *)NULL)->name)
#define ANY_SIZE (1ULL << 50)
#define ANY_COUNT 1000000000

const struct setting setting_table[] = {
    {"data-dir", &directory, MEMBER(data_dir), .summary = "Where messages and definitions are kept"},
    {"encryption-key-file", &optional_file, MEMBER(encryption_key_file),
     .summary = "A file of 32 random bytes, with which the data directory is encrypted"},
    {"definitions", &optional_file, MEMBER(definitions),
     .summary = "A file of definitions in YAML or JSON, applied at each start"},
    {"listen", &addresses, MEMBER(listen), .summary = "The IP addresses to listen on, one or several"},
    {"port-offset", &count, MEMBER(port_offset), "Added to every port", .most = 65534},
    {"amqp-port", &setting_port, MEMBER(ports[PORT_AMQP]), .summary = "The port for AMQP 0-9-1, or off"},
    {"amqps-port", &setting_port, MEMBER(ports[PORT_AMQPS]),
     .summary = "The port for AMQP 0-9-1 over TLS, or off"},
    {"mqtt-port", &setting_port, MEMBER(ports[PORT_MQTT]), .summary = "The port for MQTT, or off"},
    {"mqtts-port", &setting_port, MEMBER(ports[PORT_MQTTS]), .summary = "The port for MQTT over TLS, or off"},
    {"stomp-port", &setting_port, MEMBER(ports[PORT_STOMP]), .summary = "The port for STOMP, or off"},
    {"stomps-port", &setting_port, MEMBER(ports[PORT_STOMPS]),
     .summary = "The port for STOMP over TLS, or off"},
    {"xmpp-port", &setting_port, MEMBER(ports[PORT_XMPP]),
     .summary = "The port for XMPP, with STARTTLS, or off"},
    {"xmpps-port", &setting_port, MEMBER(ports[PORT_XMPPS]), .summary = "The port for XMPP over TLS, or off"},
    {"sqs-port", &setting_port, MEMBER(ports[PORT_SQS]), .summary = "The port for Amazon SQS, or off"},
    {"sqss-port", &setting_port, MEMBER(ports[PORT_SQSS]), .summary = "The port for SQS over TLS, or off"},
    {"http-port", &setting_port, MEMBER(ports[PORT_HTTP]),
     .summary = "The port for HTTP and WebSocket, or off"},
    {"https-port", &setting_port, MEMBER(ports[PORT_HTTPS]),
     .summary = "The port for HTTP and WebSocket over TLS, or off"},
    {"tls-cert", &optional_file, MEMBER(tls_cert),
     .summary = "The certificate chain in PEM; it opens the ports for TLS"},
    {"tls-key", &optional_file, MEMBER(tls_key), .summary = "The certificate's private key in PEM"},
    {"tls-client-ca", &optional_file, MEMBER(tls_client_ca),
     .summary = "Clients may log in with a certificate signed by one of these"},
    {"proxy-protocol", &setting_listeners, MEMBER(proxied),
     .summary = "The listeners that expect a PROXY header, such as amqp,https, or all"},
    {"allowed-origins", &setting_origins, MEMBER(allowed_origins),
     .summary = "Other sites whose pages may open a WebSocket, such as https://example.com"},
    {"admin-user", &optional_name, MEMBER(admin_user), .summary = "An administrator that replaces guest"},
    {"admin-password", &secret, MEMBER(admin_password),
     .summary = "Its password; as a flag, other users of the machine can read it"},
    {"admin-password-file", &optional_file, MEMBER(admin_password_file),
     .summary = "A file that holds its password"},
    {"allow-remote-guest", &toggle, MEMBER(allow_remote_guest),
     .summary = "Lets guest log in from other machines; the flag alone means true"},
    {"handshake-timeout", &duration, MEMBER(handshake_timeout), "How long a new connection has to log in",
     .least = 1, .most = 3600000},
    {"heartbeat", &duration, MEMBER(heartbeat), "The heartbeat interval proposed to clients; 0 for none",
     .most = 65535000, .step = 1000},
    {"max-connections", &count, MEMBER(max_connections), "Connections past this many are refused", .least = 1,
     .most = ANY_COUNT},
    {"log-level", &level, MEMBER(log_level),
     .summary = "The least that is logged: debug, info, warning or error"},
    {"log-format", &format, MEMBER(log_format), .summary = "Log lines as text or as json"},
    {"metrics-access", &audience, MEMBER(metrics_access),
     .summary = "Whether /metrics needs a monitoring user or is open"},
    {"max-message-size", &size, MEMBER(broker.max_message_size), "The largest message body", .least = 1,
     .most = GiB},
    {"memory-limit", &size, MEMBER(broker.memory_limit),
     "Publishers are blocked while messages and tables take more", .least = MiB, .most = ANY_SIZE},
    {"cache-size", &size, MEMBER(broker.cache_size), "Messages beyond this, over all queues, wait on disk",
     .least = 64 * KiB, .most = ANY_SIZE},
    {"table-limit", &size, MEMBER(broker.table_limit), "Memory for deduplication keys and other tables",
     .least = KiB, .most = ANY_SIZE},
    {"max-unsettled", &count, MEMBER(broker.max_unsettled),
     "The most messages of a queue that are delivered or await a retry", .least = 1, .most = ANY_COUNT},
    {"max-queues", &count, MEMBER(broker.max_queues), "The most queues", .least = 1, .most = ANY_COUNT},
    {"max-exchanges", &count, MEMBER(broker.max_exchanges), "The most exchanges", .least = 1,
     .most = ANY_COUNT},
    {"max-bindings", &count, MEMBER(broker.max_bindings), "The most bindings", .least = 1, .most = ANY_COUNT},
    {"xmpp-domain", &setting_domain, MEMBER(xmpp_domain),
     .summary = "What follows the @ in XMPP's addresses"},
    {"mqtt-max-in-flight", &count, MEMBER(mqtt_max_in_flight),
     "The most unacknowledged messages to one MQTT client", .least = 1, .most = SESSION_WINDOW_MAX},
    {"mqtt-offline-messages", &count, MEMBER(broker.offline_backlog.length),
     "The most messages that wait for an offline session; the oldest are dropped", .most = ANY_COUNT},
    {"mqtt-offline-size", &size, MEMBER(broker.offline_backlog.bytes), "The most that their bodies may take",
     .most = ANY_SIZE},
    {"mqtt-online-messages", &count, MEMBER(broker.online_backlog.length),
     "The most messages that wait for a connected subscriber; the oldest are dropped", .least = 1,
     .most = ANY_COUNT},
    {"mqtt-online-size", &size, MEMBER(broker.online_backlog.bytes), "The most that their bodies may take",
     .least = 1, .most = ANY_SIZE},
    {"disk-reserve", &size, MEMBER(broker.store.disk_reserve),
     "Publishers are blocked while less disk space is free; 0 fits it to the disk", .most = ANY_SIZE},
    {"log-file-size", &size, MEMBER(broker.store.log_file_size), "The size of one file of the log",
     .least = 64 * KiB, .most = GiB},
    {"segment-size", &size, MEMBER(broker.store.segment_size), "The size of one file of a queue's backlog",
     .least = 64 * KiB, .most = GiB},
    {"node", &optional_name, MEMBER(cluster.node), .summary = "This node's name in a cluster"},
    {"advertise", &optional_host, MEMBER(cluster.advertise),
     .summary = "Where other nodes reach this one; without it, the address it listens on or the host's name"},
    {"cluster-port", &count, MEMBER(cluster.port), "The port for other nodes", .least = 1,
     .most = UINT16_MAX},
    {"cluster-secret", &secret, MEMBER(cluster.secret),
     .summary = "What nodes know each other by; as a flag, other users of the machine can read it"},
    {"cluster-secret-file", &optional_file, MEMBER(cluster.secret_file),
     .summary = "A file that holds the cluster's secret"},
    {"cluster-timeout", &duration, MEMBER(cluster.timeout),
     "A node that is silent for so long counts as gone", .least = 100, .most = 600000},
    {"etcd", &optional_urls, MEMBER(cluster.etcd),
     .summary = "The cluster's etcd servers, such as http://10.0.0.1:2379, separated by commas"},
    {"etcd-prefix", &prefix, MEMBER(cluster.etcd_prefix),
     .summary = "What the cluster's keys in etcd begin with"},
    {"etcd-user", &optional_name, MEMBER(cluster.etcd_user), .summary = "The user to log in to etcd as"},
    {"etcd-password", &secret, MEMBER(cluster.etcd_password),
     .summary = "Its password; as a flag, other users of the machine can read it"},
    {"etcd-password-file", &optional_file, MEMBER(cluster.etcd_password_file),
     .summary = "A file that holds its password"},
    {"etcd-ca", &optional_file, MEMBER(cluster.etcd_ca),
     .summary = "The authority that signed etcd's certificate; without it, the system's are trusted"},
    {"etcd-cert", &optional_file, MEMBER(cluster.etcd_cert),
     .summary = "A client certificate for etcd in PEM"},
    {"etcd-key", &optional_file, MEMBER(cluster.etcd_key),
     .summary = "That certificate's private key in PEM"},
    {NULL},
};

static_assert(count_of(setting_table) <= SETTING_TABLE_MAX, "the table has outgrown its bound");
