/* Wires a broker to the loop, alone or as a node of a cluster. A node's broker is opened afresh whenever it
 * has led or been copied, and serves only while it leads; the loop and the listeners outlast all that. */
#include "cli/serve.h"

#include <signal.h>

#include "api/definitions.h"
#include "bus/bus.h"
#include "cli/admin.h"
#include "cli/cluster_settings.h"
#include "cli/definitions_file.h"
#include "cli/key_file.h"
#include "cli/listeners.h"
#include "cli/supervisor.h"
#include "store/directory.h"

enum { SECRET_ADVISED = 16 };

struct server {
    const struct settings *settings;
    struct logger logger;
    struct random random;
    struct directory directory;
    struct broker broker;
    struct loop loop;
    struct bus bus;
    struct watcher mailbox;
    struct worker hasher; /* of passwords */
    struct listeners listeners;
    bool alarmed;

    bool is_node;
    bool has_led;
    struct cluster_setup setup;
    struct cluster cluster;
};

/* The broker's life */

static struct server *server_of_cluster(struct cluster *cluster)
{
    return container_of(cluster, struct server, cluster);
}

static void equip_broker(struct server *server)
{
    server->broker.access.worker = &server->hasher;
    server->broker.access.allow_remote_guest = server->settings->allow_remote_guest == GUEST_ANYWHERE;
}

/* With no broker, it only reads them. */
static bool apply_definitions(struct broker *broker, const char *path, struct error *error)
{
    if (!*path)
        return true;
    struct definitions_file file;
    bool ok = definitions_file_read(&file, path, error) &&
              (!broker || definitions_apply_at_start(broker, file.json, error) ||
               definitions_file_blame(&file, error));
    definitions_file_free(&file);
    return ok;
}

static bool furnish_broker(struct server *server, struct error *error)
{
    if (!admin_install(&server->broker, server->settings, error) ||
        !apply_definitions(&server->broker, server->settings->definitions, error))
        return false;
    admin_warn(&server->broker, server->settings);
    return true;
}

static void begin_services(struct server *server)
{
    bus_open(&server->bus, &server->broker, &server->loop);
    listeners_begin_serving(&server->listeners, &server->broker, server->settings);
}

static void end_services(struct server *server)
{
    listeners_end_serving(&server->listeners);
    bus_close(&server->bus);
}

static void opened_broker(struct cluster *cluster)
{
    equip_broker(server_of_cluster(cluster));
}

/* A cluster that runs is worth more than one node's definitions, so their fault does not stop it. */
static void begin_serving(struct cluster *cluster)
{
    struct server *server = server_of_cluster(cluster);
    struct error error;
    begin_services(server);
    if (!server->has_led && !furnish_broker(server, &error))
        logger_say(&server->logger, LOG_ERROR, "%s", error.text);
    server->has_led = true;
}

static void end_serving(struct cluster *cluster)
{
    end_services(server_of_cluster(cluster));
}

static void closing_broker(struct cluster *cluster)
{
    mailbox_drain(&server_of_cluster(cluster)->directory.mailbox);
}

static const struct cluster_owner cluster_owner = {opened_broker, begin_serving, end_serving, closing_broker};

/* Turns */

static struct server *server_of(struct loop *loop)
{
    return container_of(loop, struct server, loop);
}

static void begin_turn(struct loop *loop)
{
    struct server *server = server_of(loop);
    broker_set_time(&server->broker, loop->wall_time);
    if (server->is_node)
        cluster_begin_turn(&server->cluster);
}

/* A publisher that was only waiting for the disk would sit out the whole alarm, untold and with its
 * acknowledgements unread. So it is read again, and meets the alarm at its next publish. */
static void watch_alarm(struct server *server)
{
    bool alarmed = broker_alarm(&server->broker) != NULL;
    if (alarmed && !server->alarmed) {
        list_each (connection, &server->loop.connections, struct connection, link)
            connection_resume(connection, PAUSE_FOR_BROKER);
    }
    server->alarmed = alarmed;
}

static bool has_failed(const struct server *server)
{
    return server->cluster.node.failure.kind || broker_failure(&server->broker);
}

static void end_turn(struct loop *loop)
{
    struct server *server = server_of(loop);
    struct broker *broker = &server->broker;
    if (server->is_node)
        cluster_end_turn(&server->cluster);
    else if (!has_failed(server))
        broker_end_turn(broker);
    if (!has_failed(server) && bus_of(broker))
        bus_end_turn(&server->bus);
    if (has_failed(server)) {
        loop_halt(loop);
        return;
    }
    watch_alarm(server);
    loop_set_durable(loop, broker_durable(broker));
}

static int64_t next_turn(struct loop *loop)
{
    struct server *server = server_of(loop);
    struct broker *broker = &server->broker;
    broker->output_bytes = loop->output_bytes;
    if (bus_of(broker) && bus_has_work(&server->bus))
        return broker_now(broker);
    return min_i64(broker_next_turn(broker), server->is_node ? cluster_next_turn(&server->cluster) : NEVER);
}

static void stopping(struct loop *loop)
{
    struct server *server = server_of(loop);
    logger_say(loop->logger, LOG_INFO, "stopping");
    if (server->is_node)
        cluster_begin_stop(&server->cluster);
    broker_begin_stop(&server->broker);
}

static void reload(struct loop *loop)
{
    listeners_reload(&server_of(loop)->listeners, loop->logger);
}

static const struct loop_owner loop_owner = {begin_turn, end_turn, next_turn, stopping, reload};

/* Running */

static void collect_mail(struct watcher *watcher)
{
    mailbox_collect(&container_of(watcher, struct server, mailbox)->directory.mailbox);
}

static void announce(const struct server *server)
{
    printf("headrace %s keeps its data in %s\n", HEADRACE_VERSION, server->settings->data_dir);
    list_each (listener, &server->loop.listeners, struct listener, link) {
        const struct listener_options *options = &listener->options;
        printf("listening for %s%s on %s%s\n", options->protocol->name, options->tls ? " over TLS" : "",
               address_format(&listener->address).text, options->expects_proxy ? ", behind a proxy" : "");
    }
    fflush(stdout);
}

static bool serve_clients(struct server *server, struct error *error)
{
    if (!worker_start(&server->hasher, &server->directory.mailbox, "passwords", error) ||
        !loop_watch(&server->loop, &server->mailbox, server->directory.mailbox.fd, collect_mail, error) ||
        !listeners_open(&server->listeners, &server->loop, &server->broker,
                        server->is_node ? &server->cluster : NULL, server->settings, error))
        return false;
    announce(server);
    supervisor_tell_ready();
    loop_run(&server->loop);
    return true;
}

/* Before the broker is closed: the connections hold its consumers, leases and messages. */
static void close_loop(struct server *server)
{
    loop_close(&server->loop);
    listeners_close(&server->listeners);
    mailbox_drain(&server->directory.mailbox);
    worker_stop(&server->hasher);
}

static bool run_alone(struct server *server, struct error *error)
{
    struct disk *disk = &server->directory.disk;
    if (!identity_check_single(disk, error) ||
        !broker_open(&server->broker, &server->settings->broker, disk, &server->random, &server->logger,
                     server->loop.wall_time, error)) {
        close_loop(server);
        return false;
    }
    loop_catch_signals(&server->loop);
    equip_broker(server);
    begin_services(server);
    bool served = furnish_broker(server, error) && serve_clients(server, error);
    broker_begin_stop(&server->broker);
    end_services(server);
    close_loop(server);
    struct error unreported;
    return broker_close(&server->broker, served ? error : &unreported) && served;
}

static bool run_node(struct server *server, struct error *error)
{
    const struct settings *settings = server->settings;
    const struct cluster_setup *setup = &server->setup;
    struct cluster_options options = {
        &cluster_owner,
        {NULL, setup->name, settings->cluster.timeout, &server->broker, settings->broker,
         &server->directory.disk, &server->random, &server->logger},
        setup->address,
        buffer_slice(&setup->secret),
        setup->etcd,
    };
    if (!admin_check(settings, error) || !apply_definitions(NULL, settings->definitions, error) ||
        !cluster_open(&server->cluster, &server->loop, &options, error)) {
        close_loop(server);
        return false;
    }
    loop_catch_signals(&server->loop);
    if (setup->secret.length < SECRET_ADVISED)
        logger_say(
            &server->logger, LOG_WARNING,
            "the cluster's secret is short enough to be guessed; use what 'openssl rand -hex 32' prints");
    bool served = serve_clients(server, error);
    if (server->cluster.node.is_open)
        broker_begin_stop(&server->broker);
    cluster_leave_loop(&server->cluster);
    close_loop(server);
    struct error unreported;
    return cluster_close(&server->cluster, served ? error : &unreported) && served;
}

static bool run(struct server *server, struct error *error)
{
    const struct settings *settings = server->settings;
    if ((server->is_node && !cluster_setup_to_serve(&server->setup, settings, error)) ||
        !key_file_open_directory(&server->directory, settings, error))
        return false;
    struct loop_options options = {settings->handshake_timeout, settings->max_connections};
    bool succeeded = loop_open(&server->loop, &loop_owner, options, &server->logger, error) &&
                     (server->is_node ? run_node(server, error) : run_alone(server, error));
    directory_close(&server->directory);
    return succeeded;
}

int serve_run(const struct settings *settings)
{
    /* A log reader that goes away must not end the broker, and a file size limit is an error like others. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    memory_keep_freed();

    struct server server = {
        .settings = settings,
        .logger = {settings->log_level,
                   settings->log_format == LOG_AS_JSON ? logger_write_json : logger_write_stderr},
        .random = random_system(),
        .is_node = cluster_is_wanted(settings),
    };
    struct error error = {0};
    bool succeeded = run(&server, &error);
    cluster_setup_free(&server.setup);
    if (!succeeded)
        logger_say(&server.logger, LOG_ERROR, "%s", error.text);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
