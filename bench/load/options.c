#include "load/options.h"

#include <getopt.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "load/body.h"

enum { TABLE_CAPACITY = 4096, MAX_TEXT = 200 };
enum kind { NUMBER, TEXT, FIELD };

#define AT(member) offsetof(struct options, member)

static const struct flag {
    const char *name;
    enum kind kind;
    size_t offset;
    long most;
    const char *help;
} flags[] = {
    {"name", TEXT, AT(name), 0, "the queues are NAME-0, NAME-1 and so on"},
    {"type", TEXT, AT(type), 0, "classic, quorum or stream"},
    {"port", NUMBER, AT(port), 65535, "broker port"},
    {"mqtt", NUMBER, AT(mqtt), 1, "1: speak MQTT, at QoS 1 if there is a window"},
    {"tls", NUMBER, AT(tls), 1, "1: over TLS, trusting any certificate"},
    {"size", NUMBER, AT(size), 100000, "body bytes, 16 to 100000"},
    {"publishers", NUMBER, AT(publishers), MAX_CLIENTS, "publishing connections; 0 drains the queues"},
    {"consumers", NUMBER, AT(consumers), MAX_CLIENTS, "consuming connections; 0 fills the queues"},
    {"queues", NUMBER, AT(queues), INT_MAX, "queues, published to in turn"},
    {"fanout", NUMBER, AT(fanout), 1, "1: every queue gets every message"},
    {"persistent", NUMBER, AT(persistent), 1, "1: delivery mode 2"},
    {"window", NUMBER, AT(window), MAX_WINDOW, "unconfirmed messages per publisher; 0: no confirms"},
    {"ack", NUMBER, AT(ack), LONG_MAX, "acknowledge every N deliveries; 0: automatic"},
    {"prefetch", NUMBER, AT(prefetch), 65535, "basic.qos count"},
    {"count", NUMBER, AT(count), LONG_MAX, "stop after N messages per publisher"},
    {"seconds", NUMBER, AT(seconds), INT_MAX, "stop after N seconds"},
    {"rate", NUMBER, AT(rate), LONG_MAX, "messages a second per publisher; latency counts from when due"},
    {"ahead", NUMBER, AT(ahead), LONG_MAX, "most deliveries outstanding while there are consumers"},
    {"queue-arg", FIELD, AT(queue_arguments), 0, "NAME=VALUE for queue.declare; may be repeated"},
    {"consumer-arg", FIELD, AT(consumer_arguments), 0, "NAME=VALUE for basic.consume; may be repeated"},
    {"header", FIELD, AT(headers), 0, "NAME=VALUE on every message; may be repeated"},
    {"priorities", NUMBER, AT(priorities), 256, "random priorities from 0 to N - 1"},
    {"expiration", NUMBER, AT(expiration), LONG_MAX, "each message expires after N ms"},
    {"delay", NUMBER, AT(delay), LONG_MAX / 2, "x-delay of N ms"},
    {"delay-spread", NUMBER, AT(delay_spread), LONG_MAX / 2, "x-delay is longer by a random 0 to N ms"},
    {"groups", NUMBER, AT(groups), INT_MAX, "x-group-id takes N values in turn; their order is checked"},
    {"message-ids", NUMBER, AT(message_ids), 1, "1: a unique message_id on every message"},
    {"json", NUMBER, AT(json), 1, "1: bodies are JSON, in which customer.tier is \"gold\""},
    {"requeue", NUMBER, AT(requeue), LONG_MAX, "nack every Nth first delivery back into its queue"},
    {"reject", NUMBER, AT(reject), LONG_MAX, "reject every Nth first delivery for good"},
    {"hold", NUMBER, AT(hold), 1, "1: one more connection keeps a message unacknowledged throughout"},
};
enum { FLAG_COUNT = sizeof flags / sizeof *flags };

static _Noreturn void usage(void)
{
    fputs("usage: load [--FLAG VALUE]...\n", stderr);
    for (int i = 0; i < FLAG_COUNT; i++)
        fprintf(stderr, "  --%-13s %s\n", flags[i].name, flags[i].help);
    exit(2);
}

static void require(bool holds, const char *flag, const char *complaint)
{
    if (holds)
        return;
    fprintf(stderr, "load: --%s %s\n", flag, complaint);
    usage();
}

static bool parse_number(const char *text, long *number)
{
    char *end;
    *number = strtol(text, &end, 10);
    return *text && !*end;
}

/* A value is sent as an integer or a boolean if it looks like one, and otherwise as a string. */
static void add_field(const struct flag *flag, struct bytes *table, const char *text)
{
    size_t name_size = strcspn(text, "=");
    require(text[name_size] && name_size <= UINT8_MAX, flag->name, "takes NAME=VALUE");
    require(table->length + strlen(text) + 16 <= TABLE_CAPACITY, flag->name, "takes 4 KiB in all");
    put_int(table, name_size, 1);
    put(table, text, name_size);

    const char *value = text + name_size + 1;
    long number;
    if (parse_number(value, &number)) {
        put_int(table, 'l', 1);
        put_int(table, number, 8);
    } else if (strcmp(value, "true") == 0 || strcmp(value, "false") == 0) {
        put_int(table, 't', 1);
        put_int(table, *value == 't', 1);
    } else {
        put_int(table, 'S', 1);
        put_string(table, value, 4);
    }
}

static void set(struct options *options, const struct flag *flag, const char *text)
{
    void *member = (char *)options + flag->offset;
    long number;
    switch (flag->kind) {
    case NUMBER:
        require(parse_number(text, &number), flag->name, "takes a whole number");
        require(number >= 0 && number <= flag->most, flag->name, "is out of range");
        *(long *)member = number;
        break;
    case TEXT:
        require(strlen(text) <= MAX_TEXT, flag->name, "is too long");
        *(const char **)member = text;
        break;
    case FIELD:
        add_field(flag, member, text);
        break;
    }
}

static void check(const struct options *options)
{
    long clients = options->publishers + options->consumers + options->hold;
    require(clients > options->hold && clients <= MAX_CLIENTS, "publishers", "and --consumers make 1 to 256");
    require(options->size >= body_smallest(options->json), "size", "is too small for this kind of body");
    require(options->queues >= 1, "queues", "is at least 1");
    require(options->consumers || options->window, "consumers", "0 needs a --window");
    require(!options->requeue || options->ack, "requeue", "needs --ack");
    require(!options->reject || options->ack, "reject", "needs --ack");
    require(!options->hold || !(options->mqtt || options->fanout), "hold", "excludes --mqtt and --fanout");
}

void options_parse(struct options *options, int argc, char **argv)
{
    *options = (struct options){
        .name = "load",
        .type = "classic",
        .port = 5672,
        .publishers = 1,
        .consumers = 1,
        .queues = 1,
        .size = 100,
        .ahead = 10000,
        .prefetch = 1000,
        .seconds = 5,
        .queue_arguments.data = allocate(TABLE_CAPACITY),
        .consumer_arguments.data = allocate(TABLE_CAPACITY),
        .headers.data = allocate(TABLE_CAPACITY),
    };
    struct option known[FLAG_COUNT + 1] = {0};
    for (int i = 0; i < FLAG_COUNT; i++)
        known[i] = (struct option){flags[i].name, required_argument, NULL, i};
    for (int found; (found = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        if (found >= FLAG_COUNT)
            usage();
        set(options, &flags[found], optarg);
    }
    if (optind < argc)
        usage();
    check(options);
}
