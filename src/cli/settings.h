/* The broker's settings. One table yields the flags, the keys of the configuration file, the HEADRACE_*
 * variables and the help. A flag beats a variable, which beats the file. */
#pragma once

#include <stdio.h>

#include "cli/ports.h"
#include "core/broker.h"

enum { SETTINGS_ADDRESSES_MAX = 16 };

/* Numeric IPv4 or IPv6 addresses, without brackets, and none twice. */
struct address_list {
    char items[SETTINGS_ADDRESSES_MAX][64];
    size_t count;
};

/* Texts are empty for none. Without a `node` it is a single broker. */
struct cluster_settings {
    char node[256];
    char advertise[256];
    uint32_t port;
    char secret[4096], secret_file[4096];
    int64_t timeout; /* milliseconds */
    char etcd[4096], etcd_prefix[256];
    char etcd_user[256], etcd_password[4096], etcd_password_file[4096];
    char etcd_ca[4096], etcd_cert[4096], etcd_key[4096];
};

/* Plain data: there is nothing to free. */
struct settings {
    struct broker_options broker;
    struct cluster_settings cluster;
    char data_dir[4096];
    char encryption_key_file[4096]; /* empty for none */
    char definitions[4096];         /* empty for none */
    struct address_list listen;     /* empty means loopback: 127.0.0.1, and ::1 where there is one */
    uint32_t port_offset;           /* add it to every port; the sum is known to be a valid port */
    uint32_t ports[PORT_COUNT];     /* PORT_OFF for one that is switched off */
    bool proxied[PORT_COUNT];       /* it expects the PROXY protocol */
    char tls_cert[4096], tls_key[4096], tls_client_ca[4096]; /* empty for none */
    char allowed_origins[4096];                              /* separated by spaces */
    int64_t handshake_timeout;                               /* milliseconds */
    int64_t heartbeat; /* milliseconds: whole seconds, at most 65535 of them; 0 proposes none */
    uint32_t max_connections;
    uint32_t mqtt_max_in_flight;
    char xmpp_domain[254];                                                 /* in lower case */
    char admin_user[256], admin_password[4096], admin_password_file[4096]; /* empty for none */
    enum { GUEST_ON_LOOPBACK, GUEST_ANYWHERE } allow_remote_guest;
    enum log_level log_level;
    enum { LOG_AS_TEXT, LOG_AS_JSON } log_format;
    enum { METRICS_FOR_MONITORING, METRICS_OPEN } metrics_access;
};

enum settings_request { SETTINGS_RUN, SETTINGS_CHECK, SETTINGS_HELP };

/* Fills in the defaults and then what the user gave. `arguments` and `environment` end with NULL.
 * Variables that seem to be meant for something else are reported to `logger`. */
bool settings_load(struct settings *settings, char *const *arguments, char *const *environment,
                   const struct logger *logger, enum settings_request *request, struct error *error);

/* Writes them as a configuration file. */
void settings_print(const struct settings *settings, FILE *out);

void settings_print_help(FILE *out);
