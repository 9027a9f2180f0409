#include "core/access/topic_rights.h"

#include "core/access/permission.h"
#include "core/routing/exchange_type.h"

enum { REMEMBERED_KEY_MAX = 255 };

/* One pattern of one permission. */
struct rule {
    bool has_variables;
    struct pattern *expanded; /* NULL if that does not compile, and it allows nothing */
    struct {
        bool is_set, slashed;
        uint8_t length;
        uint8_t bytes[REMEMBERED_KEY_MAX];
    } last_allowed;
};

const struct permission *topic_rights_find(const struct client *client, const struct exchange *exchange)
{
    if (!client->account || !client->account->topic_permission_count ||
        exchange->routes_as != &topic_exchange_type)
        return NULL;
    return permission_find_topic(client->account, client->vhost, exchange->name);
}

/* Takes a variable off the front of `text` and writes its value, as text and never as a pattern.
 * One that has no value stays as it is written, as in RabbitMQ. */
static bool expand_variable(const struct client *client, struct slice *text, struct buffer *out)
{
    const struct {
        struct slice name, value;
    } variables[] = {
        {SLICE("{username}"), client->user},
        {SLICE("{vhost}"), client->vhost->name},
        {SLICE("{client_id}"), client->id},
    };
    for (size_t i = 0; i < count_of(variables); i++) {
        if (variables[i].value.length && slice_starts_with(*text, variables[i].name)) {
            pattern_quote(out, variables[i].value);
            *text = slice_after(*text, variables[i].name.length);
            return true;
        }
    }
    return false;
}

static struct rule *make_rule(const struct client *client, struct slice text)
{
    struct rule *rule = memory_new(struct rule);
    struct buffer expanded = {0};
    while (text.length && expanded.length <= PATTERN_LENGTH_MAX) {
        if (expand_variable(client, &text, &expanded)) {
            rule->has_variables = true;
        } else {
            buffer_u8(&expanded, text.data[0]);
            text = slice_after(text, 1);
        }
    }
    struct error error;
    if (rule->has_variables)
        rule->expanded = pattern_compile(buffer_slice(&expanded), &error);
    buffer_free(&expanded);
    return rule;
}

static struct rule *rule_for(struct client *client, const struct permission *permission, enum right right)
{
    uint64_t number = permission->stamp * RIGHT_COUNT + right;
    struct rule *rule = map_find_number(&client->rights.topics, number);
    if (!rule) {
        rule = make_rule(client, permission->definition.patterns[right]);
        map_add_number(&client->rights.topics, number, rule);
    }
    return rule;
}

/* Dots and slashes change places, and so do the wildcards for one level. */
static void put_dotted(struct buffer *out, struct slice key, bool is_filter)
{
    for (size_t i = 0; i < key.length; i++) {
        uint8_t byte = key.data[i];
        if (byte == '/' || byte == '.')
            byte = byte == '/' ? '.' : '/';
        else if (is_filter && (byte == '+' || byte == '*'))
            byte = byte == '+' ? '*' : '+';
        buffer_u8(out, byte);
    }
}

static bool check(const struct client *client, const struct permission *permission, const struct rule *rule,
                  enum right right, struct slice key, struct error *error)
{
    if (rule->has_variables
            ? rule->expanded && pattern_matches(rule->expanded, key, &client->broker->access.matcher)
            : permission_allows(permission, right, key))
        return true;
    return error_set(error, ERROR_DENIED,
                     "%s access to topic '%.*s' in exchange '%.*s' in vhost '%.*s' refused for user '%.*s'",
                     right_names[right], SLICE_ARGS(key), SLICE_ARGS(permission->definition.exchange),
                     SLICE_ARGS(client->vhost->name), SLICE_ARGS(client->user));
}

bool topic_rights_check(struct client *client, const struct permission *permission, enum right right,
                        struct slice key, bool slashed, struct error *error)
{
    if (permission_allows_all(permission, right))
        return true;
    struct rule *rule = rule_for(client, permission, right);
    if (rule->last_allowed.is_set && rule->last_allowed.slashed == slashed &&
        slice_equal(key, slice_of(rule->last_allowed.bytes, rule->last_allowed.length)))
        return true;

    struct buffer dotted = {0};
    if (slashed)
        put_dotted(&dotted, key, right == RIGHT_READ);
    bool allowed = check(client, permission, rule, right, slashed ? buffer_slice(&dotted) : key, error);
    buffer_free(&dotted);
    if (allowed && key.length <= REMEMBERED_KEY_MAX) {
        rule->last_allowed.is_set = true;
        rule->last_allowed.slashed = slashed;
        rule->last_allowed.length = (uint8_t)key.length;
        slice_put(rule->last_allowed.bytes, key);
    }
    return allowed;
}

void topic_rights_forget(struct client *client)
{
    struct rule *rule;
    map_each (rule, &client->rights.topics) {
        pattern_free(rule->expanded);
        free(rule);
    }
    map_free(&client->rights.topics);
}
