#include "cli/listeners.h"

#include <unistd.h>

#include "net/listener.h"

static const struct served {
    const struct protocol *protocol;
    size_t service; /* the offset of its member of struct listeners */
    enum port port;
    const char *subprotocols[4]; /* its names on a WebSocket, the best first */
    const char *default_path;    /* where a WebSocket that names none speaks it */
    const char *alias;           /* what logs call it, if it only borrows that protocol */
} table[] = {
    {&amqp_protocol, offsetof(struct listeners, amqp), PORT_AMQP, .subprotocols = {"amqp"}},
    {&mqtt_protocol, offsetof(struct listeners, mqtt), PORT_MQTT, .subprotocols = {"mqtt", "mqttv3.1"},
     .default_path = "/mqtt"},
    {&stomp_protocol, offsetof(struct listeners, stomp), PORT_STOMP,
     .subprotocols = {"v12.stomp", "v11.stomp", "v10.stomp"}, .default_path = "/ws"},
    {&xmpp_protocol, offsetof(struct listeners, xmpp), .port = PORT_XMPP},
    {&http_protocol, offsetof(struct listeners, sqs.http), .port = PORT_SQS, .alias = "SQS"},
    {&http_protocol, offsetof(struct listeners, api.http), .port = PORT_HTTP},
};

static void prepare_services(struct listeners *listeners, struct broker *broker,
                             const struct settings *settings)
{
    listeners->amqp = (struct amqp_service){broker, (uint16_t)(settings->heartbeat / 1000)};
    listeners->mqtt = (struct mqtt_service){broker, (uint16_t)settings->mqtt_max_in_flight};
    sqs_init(&listeners->sqs);
    listeners->stomp.broker = broker;
    gethostname(listeners->stomp.host_name, sizeof listeners->stomp.host_name - 1);
}

static void prepare_websocket(struct listeners *listeners, const struct settings *settings)
{
    size_t count = 0;
    for (const struct served *row = table; row < table + count_of(table); row++) {
        if (row->subprotocols[0])
            listeners->offers[count++] = (struct websocket_offer){
                row->protocol, (char *)listeners + row->service, row->subprotocols, row->default_path};
    }
    listeners->websocket = (struct websocket_service){listeners->offers, count, settings->allowed_origins};
    listeners->api.http.websocket = &listeners->websocket;
}

static const struct protocol *protocol_of(struct listeners *listeners, const struct served *row)
{
    if (!row->alias)
        return row->protocol;
    struct protocol *copy = &listeners->aliased[row->port];
    *copy = *row->protocol;
    copy->name = row->alias;
    return copy;
}

static bool bind_hosts(struct loop *loop, const struct settings *settings, uint32_t port,
                       struct listener_options options, struct error *error)
{
    const struct address_list *hosts = &settings->listen;
    uint16_t number = (uint16_t)(port + settings->port_offset);
    if (hosts->count == 0)
        return listener_bind(loop, "127.0.0.1", number, &options, error) &&
               (listener_bind(loop, "::1", number, &options, error) || error->kind == ERROR_NOT_FOUND);
    for (size_t i = 0; i < hosts->count; i++) {
        if (!listener_bind(loop, hosts->items[i], number, &options, error))
            return false;
    }
    return true;
}

static bool bind_port(struct loop *loop, const struct settings *settings, enum port port,
                      struct listener_options options, struct error *error)
{
    options.name = port_descriptions[port].name;
    options.expects_proxy = settings->proxied[port];
    return settings->ports[port] == PORT_OFF ||
           bind_hosts(loop, settings, settings->ports[port], options, error);
}

/* The API meets its own clients, since it answers some requests on any node. */
static struct usher *add_door(struct listeners *listeners, struct cluster *cluster, const struct served *row)
{
    struct door *door = row->port == PORT_HTTP ? &listeners->api.door : &listeners->doors[row->port];
    *door = (struct door){port_descriptions[row->port].name, protocol_of(listeners, row),
                          .service = (char *)listeners + row->service};
    forward_add_door(cluster, door);
    return row->port == PORT_HTTP ? NULL : &door->usher;
}

static bool bind_cluster_port(struct loop *loop, struct cluster *cluster, const struct settings *settings,
                              struct error *error)
{
    return bind_hosts(loop, settings, settings->cluster.port,
                      (struct listener_options){"cluster", &mesh_protocol, cluster, .tls = &cluster->tls},
                      error);
}

static bool load_tls(struct tls_context *tls, const struct settings *settings, struct error *error)
{
    *tls = (struct tls_context){settings->tls_cert, settings->tls_key,
                                .client_ca_file = settings->tls_client_ca};
    return !*settings->tls_cert || tls_context_load(tls, error);
}

bool listeners_check(const struct settings *settings, struct error *error)
{
    struct tls_context tls;
    bool usable = load_tls(&tls, settings, error);
    tls_context_free(&tls);
    return usable;
}

bool listeners_open(struct listeners *listeners, struct loop *loop, struct broker *broker,
                    struct cluster *cluster, const struct settings *settings, struct error *error)
{
    prepare_services(listeners, broker, settings);
    api_init(&listeners->api, broker, cluster, loop);
    listeners->api.has_open_metrics = settings->metrics_access == METRICS_OPEN;
    prepare_websocket(listeners, settings);
    if (!load_tls(&listeners->tls, settings, error))
        return false;
    listeners->xmpp.tls = listeners->tls.openssl ? &listeners->tls : NULL;
    for (const struct served *row = table; row < table + count_of(table); row++) {
        struct listener_options plain = {.protocol = protocol_of(listeners, row),
                                         .service = (char *)listeners + row->service,
                                         .usher = cluster ? add_door(listeners, cluster, row) : NULL};
        struct listener_options secure = plain;
        secure.tls = &listeners->tls;
        if (!bind_port(loop, settings, row->port, plain, error) ||
            (listeners->tls.openssl && !bind_port(loop, settings, port_with_tls(row->port), secure, error)))
            return false;
    }
    return (!cluster || bind_cluster_port(loop, cluster, settings, error)) && listener_start_all(loop, error);
}

void listeners_begin_serving(struct listeners *listeners, struct broker *broker,
                             const struct settings *settings)
{
    sqs_start(&listeners->sqs, broker);
    xmpp_open(&listeners->xmpp, broker, settings->xmpp_domain);
}

void listeners_end_serving(struct listeners *listeners)
{
    xmpp_close(&listeners->xmpp);
    sqs_stop(&listeners->sqs);
}

void listeners_reload(struct listeners *listeners, const struct logger *logger)
{
    struct error error;
    if (!listeners->tls.openssl)
        logger_say(logger, LOG_INFO, "SIGHUP reloads certificates, and there are none");
    else if (tls_context_load(&listeners->tls, &error))
        logger_say(logger, LOG_INFO, "reloaded the certificate from %s", listeners->tls.certificate_file);
    else
        logger_say(logger, LOG_ERROR, "the old certificate stays in use: %s", error.text);
}

void listeners_close(struct listeners *listeners)
{
    sqs_free(&listeners->sqs);
    tls_context_free(&listeners->tls);
}
